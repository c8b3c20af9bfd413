/* sink_job ADDRESS COUNT [flags]: writes the ids from 1 to COUNT to the table t, and what the
 * database refuses to the table rejects. */
#include "operators/batch_query/counting.h"

#include <sleet/cluster.h>
#include <sleet/postgres.h>
#include <sleet/sqlite.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    sleet_options options = {0};
    for (int at = 3; at < argc;)
        if (sleet_options_parse(&options, argc, argv, &at, NULL) != SLEET_OK) return 2;
    if (argc < 3) return 2;

    const sleet_operator *sink =
        strstr(argv[1], "://") ? &sleet_postgres_sink_operator : &sleet_sqlite_sink_operator;
    const sleet_database_sink_config config = {.url = argv[1], .batch_size = 150};
    const sleet_topology topology = {
        .name = "sink_job",
        .components = SLEET_COMPONENTS(
            {.name = "ids",
             COUNTING(.count = strtoull(argv[2], NULL, 10), .pause = SLEET_MILLIS(10))},
            {.name = "t", .inputs = SLEET_INPUTS({.from = "ids"}), .type = sink, .config = &config},
            {.name = "rejects",
             .inputs = SLEET_INPUTS({.from = "t", .stream = "failed"}),
             .type = sink,
             .config = &config})};

    sleet_error err;
    sleet_report *report;
    if (sleet_cluster_run(&topology, &options, argv, &report, &err) != SLEET_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    printf("%llu received, %llu failed\n",
           (unsigned long long)sleet_report_counter(report, "t", "received"),
           (unsigned long long)sleet_report_counter(report, "t", "failed"));
    sleet_report_free(report);
    return 0;
}
