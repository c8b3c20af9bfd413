/* The sink in an acked cluster whose worker dies in mid-line. This program is also that cluster. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"
#include <signal.h>
#include <sleet/sleet.h>

#define OUT "out.csv"
#define AS_CLUSTER "--workers=1"

/* Each life of the worker sends one row: the number of restarts. */
static sleet_status send_one_row(sleet_context *ctx) {
    bool *sent = sleet_state(ctx);
    if (*sent) return SLEET_END;
    *sent = true;
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_u64(sleet_restart_count(ctx))),
                           &(sleet_emit_options){.message_id = 1});
}

static sleet_status tear_a_line_and_die_once(sleet_context *ctx, uint64_t id) {
    (void)id;
    if (sleet_restart_count(ctx)) return SLEET_OK;
    FILE *out = fopen(OUT, "a");
    if (!out) return SLEET_ERR_IO;
    fputs("\"torn\n", out);
    fclose(out);
    raise(SIGKILL);
    return SLEET_OK;
}

static const sleet_operator dying_spout = {
    .name = "dying",
    .state_size = sizeof(bool),
    .next = send_one_row,
    .ack = tear_a_line_and_die_once,
    .fail = tear_a_line_and_die_once,
};

static const sleet_topology cluster = {
    .name = "restart",
    .acked = true,
    .components = SLEET_COMPONENTS(
        {.name = "rows", .type = &dying_spout, .fields = SLEET_FIELDS("restarts")},
        {.name = "out", .inputs = SLEET_INPUTS({.from = "rows"}), SLEET_FILE_SINK(.path = OUT)}),
};

static void acked_rows_stay_and_the_torn_line_goes(void) {
    const char *path = scratch_file(OUT, "an earlier job's rows\n");
    const process_config job = {.argv = ARGS("/proc/self/exe", AS_CLUSTER),
                                .folder = scratch_path(".")};
    CHECK_EXIT(process_run(&job), 0);
    CHECK_TEXT(read_file(path, NULL), "restarts\n0\n1\n");
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], AS_CLUSTER) == 0) return sleet_main(&cluster, argc, argv);
    static const test_case cases[] = {TEST(acked_rows_stay_and_the_torn_line_goes)};
    return RUN_SUITE("file_sink_restart", cases, argc, argv);
}
