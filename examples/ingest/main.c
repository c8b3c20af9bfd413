/* sleet-ingest: sensor readings in, one clean row for each device and time out.
 *
 * flags.c, arguments.c, series.c and check.c read the command line, topology.c makes the job of it,
 * and account.c says where every reading went. */
#include "account.h"
#include "hints.h"
#include "topology.h"

#include <stdlib.h>

enum { EXIT_WRONG_CALL = 2 };

/* Each worker comes this far too, and stays in sleet_program_run. */
static sleet_status run(const sleet_topology *topology, arguments *args, char *const argv[],
                        sleet_report **report, sleet_error *err) {
    if (args->print_c) return topology_print_c(topology, args, stdout);
    const sleet_program_options program = {args->rejects, args->raw, args->replay};
    SLEET_TRY(sleet_program_run(topology, &args->options, &program, argv, report, err));
    return args->options.action == SLEET_PRINT_PLAN ? topology_preview(args, err) : SLEET_OK;
}

static sleet_status build_and_run(arguments *args, char *const argv[], sleet_report **report,
                                  sleet_error *err) {
    sleet_builder *builder;
    const char *rows;
    sleet_status status = sleet_builder_new(&(sleet_topology){.name = "ingest"}, &builder);
    if (status == SLEET_OK) status = topology_add_rows(builder, args, &rows, err);
    if (status == SLEET_OK) status = topology_add_outs(builder, args, rows, err);
    if (status == SLEET_OK) status = run(sleet_builder_topology(builder), args, argv, report, err);
    sleet_builder_free(builder);
    return status;
}

static int complain(const arguments *args, sleet_status status, const sleet_error *err) {
    hints_print_message("sleet-ingest: ", *err->message ? err->message : sleet_status_text(status),
                        stderr);
    if (status != SLEET_ERR_INVALID && status != SLEET_ERR_NOT_FOUND) return EXIT_FAILURE;
    if (args->trailing_flag)
        fprintf(stderr,
                "Note: %s applies to the last series alone. Before the first --series it applies "
                "to all.\n",
                args->trailing_flag);
    fputs("See sleet-ingest --help.\n", stderr);
    return EXIT_WRONG_CALL;
}

int main(int argc, char **argv) {
    static arguments args;
    sleet_error err = {0};
    sleet_report *report = NULL;
    sleet_status status = arguments_read(&args, argc, argv, &err);
    if (status == SLEET_OK && args.wants == WANTS_JOB)
        status = build_and_run(&args, argv, &report, &err);

    int exit_code = EXIT_SUCCESS;
    if (status != SLEET_OK)
        exit_code = complain(&args, status, &err);
    else if (args.wants == WANTS_HELP)
        arguments_print_help(stdout);
    else if (args.wants == WANTS_VERSION)
        arguments_print_version(stdout);
    else if (report)
        exit_code = account_close(&args, report);
    sleet_report_free(report);
    arguments_release(&args);
    return exit_code;
}
