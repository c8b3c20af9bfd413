#include "runtime/log.h"

#include <errno.h>
#include <sleet/cluster.h>
#include <stdlib.h>

enum { EXIT_WRONG_CALL = 2 };

static void print_help(const sleet_topology *topology) {
    printf("Usage: %s [OPTION]...\nRuns the Sleet topology \"%s\".\n\n%s"
           "  --help, --version\n\nCtrl-C or SIGTERM stops it cleanly.\n",
           program_invocation_short_name, topology->name ? topology->name : "sleet",
           sleet_options_help());
}

int sleet_main(const sleet_topology *topology, int argc, char *const argv[]) {
    sleet_options options = {0};
    sleet_error err;
    for (int index = 1; index < argc;) {
        if (strcmp(argv[index], "--help") == 0 || strcmp(argv[index], "-h") == 0) {
            print_help(topology);
            return EXIT_SUCCESS;
        }
        if (strcmp(argv[index], "--version") == 0) {
            printf("%s (Sleet %s)\n", program_invocation_short_name, sleet_version());
            return EXIT_SUCCESS;
        }
        if (sleet_options_parse(&options, argc, argv, &index, &err) != SLEET_OK) {
            log_runtime(&options, SLEET_LOG_ERROR, "%s; see --help", err.message);
            return EXIT_WRONG_CALL;
        }
    }
    sleet_report *report;
    const sleet_status status = sleet_cluster_run(topology, &options, argv, &report, &err);
    if (status != SLEET_OK) {
        log_runtime(&options, SLEET_LOG_ERROR, "%s", err.message);
        return status == SLEET_ERR_INVALID ? EXIT_WRONG_CALL : EXIT_FAILURE;
    }
    sleet_report_print(report, stderr);
    sleet_report_free(report);
    return EXIT_SUCCESS;
}

const char *sleet_version(void) {
    return SLEET_VERSION;
}
