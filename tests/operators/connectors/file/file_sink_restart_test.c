/* The sink in an acked cluster whose worker dies: in mid-line, or before the sink has started. This
 * program is also that cluster. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"
#include <signal.h>
#include <sleet/sleet.h>
#include <stdlib.h>
#include <sys/stat.h>

#define OUT "out.csv"
#define AS_CLUSTER "--workers=1"

/* The spout's run flag says that the worker has died once. */
static void die_once(sleet_context *ctx) {
    *sleet_run_flag(ctx) = true;
    raise(SIGKILL);
}

/* Each life of the worker sends one row: the number of restarts. */
static sleet_status send_one_row(sleet_context *ctx) {
    bool *sent = sleet_state(ctx);
    if (*sent) return SLEET_END;
    *sent = true;
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_u64(*sleet_run_flag(ctx))),
                           &(sleet_emit_options){.message_id = 1});
}

static sleet_status tear_a_line_and_die_once(sleet_context *ctx, uint64_t id) {
    (void)id;
    if (*sleet_run_flag(ctx)) return SLEET_OK;
    FILE *out = fopen(OUT, "a");
    if (!out) return SLEET_ERR_IO;
    fputs("\"torn\n", out);
    fclose(out);
    die_once(ctx);
    return SLEET_OK;
}

static sleet_status die_early_if_asked(sleet_context *ctx) {
    if (getenv("EARLY") && !*sleet_run_flag(ctx)) die_once(ctx);
    return SLEET_OK;
}

static const sleet_operator dying_spout = {
    .name = "dying",
    .open = die_early_if_asked,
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

static process *run_cluster(const char *const *env) {
    process *job = process_run(&(process_config){
        .argv = ARGS("/proc/self/exe", AS_CLUSTER), .env = env, .folder = scratch_path(".")});
    CHECK_EXIT(job, 0);
    return job;
}

static void acked_rows_stay_and_the_torn_line_goes(void) {
    const char *path = scratch_file(OUT, "an earlier job's rows\n");
    run_cluster(NULL);
    CHECK_TEXT(read_file(path, NULL), "restarts\n0\n1\n");
}

static void an_old_file_is_replaced_though_the_first_worker_dies_early(void) {
    const char *path = scratch_file(OUT, "an earlier job's rows\n");
    run_cluster(ARGS("EARLY=1"));
    CHECK_TEXT(read_file(path, NULL), "restarts\n1\n");
}

static void a_stream_gets_its_header_though_the_first_worker_dies_early(void) {
    const char *pipe = scratch_path(OUT);
    CHECK(mkfifo(pipe, 0600) == 0);
    process *reader = START("cat", pipe);
    run_cluster(ARGS("EARLY=1"));
    process_wait(reader, SLEET_MINUTES(1));
    CHECK_TEXT(process_out(reader), "restarts\n1\n");
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], AS_CLUSTER) == 0) return sleet_main(&cluster, argc, argv);
    static const test_case cases[] = {
        TEST(acked_rows_stay_and_the_torn_line_goes),
        TEST(an_old_file_is_replaced_though_the_first_worker_dies_early),
        TEST(a_stream_gets_its_header_though_the_first_worker_dies_early),
    };
    return RUN_SUITE("file_sink_restart", cases, argc, argv);
}
