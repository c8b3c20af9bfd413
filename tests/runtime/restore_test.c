/* Restoring in worker processes. With "--state" among its arguments this program is the job. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <inttypes.h>
#include <signal.h>
#include <sleet/keyed.h>
#include <sleet/sleet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE SLEET_MINUTES(1)
enum { KEYS = 4000, BLOCK_SIZE = 500, PAUSE_US = 250 };

/* The job. Its spout gives each key once, and then stays silent. It gives them in one call, so that
 * no barrier falls between them: keys from an older part may be copied, and then be read twice. */

static sleet_status keys_next(sleet_context *ctx) {
    int64_t *next = sleet_state(ctx);
    if (*next == KEYS) return SLEET_AGAIN;
    while (*next < KEYS) SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_i64((*next)++))));
    return SLEET_OK;
}

static sleet_status keys_save(sleet_context *ctx) {
    const int64_t next = *(int64_t *)sleet_state(ctx);
    if (next == KEYS) puts("all keys are out");
    return sleet_save(ctx, sleet_home_group(ctx), SLEET_VALUES(sleet_i64(next)));
}

static sleet_status keys_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    *(int64_t *)sleet_state(ctx) = record.items->i64;
    return SLEET_OK;
}

typedef struct keeper {
    sleet_keyed *keyed;
    uint64_t read_before;
} keeper;

static uint64_t bytes_read(void) {
    char line[64] = "";
    FILE *file = fopen("/proc/self/io", "r");
    if (!file || !fgets(line, sizeof line, file)) abort();
    fclose(file);
    return strtoull(line + strlen("rchar:"), NULL, 10);
}

static sleet_status save_key(sleet_context *ctx, void *block) {
    const keeper *k = sleet_state(ctx);
    if (getenv("SLOW")) usleep(PAUSE_US);
    return sleet_save(
        ctx, sleet_keyed_group(k->keyed, block),
        SLEET_VALUES(*sleet_keyed_key(k->keyed, block).items, sleet_binary(block, BLOCK_SIZE)));
}

static sleet_status keeper_declare(sleet_context *ctx) {
    return sleet_declare_key(ctx, SLEET_FIELDS("key"));
}

static sleet_status keeper_open(sleet_context *ctx) {
    keeper *k = sleet_state(ctx);
    k->read_before = bytes_read();
    const sleet_keyed_config config = {SLEET_FIELDS("key"), .block_size = BLOCK_SIZE,
                                       .save = save_key};
    return sleet_keyed_open(ctx, &config, &k->keyed);
}

static sleet_status keep(sleet_context *ctx, const sleet_value *key) {
    const keeper *k = sleet_state(ctx);
    return sleet_keyed_block(k->keyed, (sleet_values){key, 1}) ? SLEET_OK : SLEET_ERR_MEMORY;
}

static sleet_status keeper_process(sleet_context *ctx, const sleet_tuple *in) {
    return keep(ctx, in->values);
}

static sleet_status keeper_save(sleet_context *ctx) {
    (void)ctx;
    return SLEET_OK;
}

static sleet_status keeper_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    if (getenv("SLOW")) usleep(PAUSE_US);
    while (getenv("STUCK")) pause();
    return keep(ctx, record.items);
}

static sleet_status keeper_start(sleet_context *ctx) {
    const keeper *k = sleet_state(ctx);
    printf("restored %zu keys from %" PRIu64 " bytes\n", sleet_keyed_count(k->keyed),
           bytes_read() - k->read_before);
    return SLEET_OK;
}

static int run_job(int argc, char **argv) {
    static const sleet_operator keys = {.name = "keys",
                                        .state_size = sizeof(int64_t),
                                        .next = keys_next,
                                        .save = keys_save,
                                        .restore = keys_restore};
    static const sleet_operator keeper_operator = {.name = "keeper",
                                                   .declare = keeper_declare,
                                                   .state_size = sizeof(keeper),
                                                   .open = keeper_open,
                                                   .start = keeper_start,
                                                   .process = keeper_process,
                                                   .save = keeper_save,
                                                   .restore = keeper_restore};
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "keys", .type = &keys, .fields = SLEET_FIELDS("key")},
            {.name = "keeper", .type = &keeper_operator, .inputs = SLEET_INPUTS({.from = "keys"})}),
    };
    return sleet_main(&topology, argc, argv);
}

/* The tests */

static const char *own_path;

static process *start(const char *workers, const char *hang_timeout, const char *variable) {
    return process_start(&(process_config){.argv = ARGS(own_path, "--state", scratch_path("state"),
                                                        "--workers", workers, "--checkpoint-every",
                                                        "20ms", "--hang-timeout", hang_timeout),
                                           .env = ARGS(variable)});
}

static process *run_and_stop(const char *workers, const char *hang_timeout, const char *variable) {
    process *job = start(workers, hang_timeout, variable);
    WAIT_UNTIL(strstr(process_out(job), "all keys are out") || !process_running(job), PATIENCE);
    process_signal(job, SIGTERM);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
    return job;
}

static void check_shares(const char *workers) {
    const char *said = process_out(run_and_stop(workers, "30s", NULL));
    uint64_t total = 0;
    for (char *end; (said = strstr(said, "restored ")); said = end) {
        const uint64_t keys = strtoull(said + strlen("restored "), &end, 10);
        const uint64_t bytes = strtoull(end + strlen(" keys from "), &end, 10);
        CHECK(bytes > keys * BLOCK_SIZE && bytes < keys * BLOCK_SIZE * 5 / 4);
        total += keys;
    }
    CHECK_INT(total, KEYS);
}

static void a_worker_reads_only_its_own_share_whatever_the_count_was(void) {
    run_and_stop("1", "30s", NULL);
    check_shares("4");
    check_shares("4");
    check_shares("3");
    check_shares("1");
}

/* Each takes over a second. */
static void a_restore_and_a_save_that_outlast_the_hang_timeout_finish(void) {
    run_and_stop("1", "30s", NULL);
    const process *job = run_and_stop("1", "600ms", "SLOW=1");
    CHECK_CONTAINS(process_out(job), "restored 4000 keys");
    CHECK(!strstr(process_err(job), "hung"));
}

static void a_restore_that_hangs_is_caught(void) {
    run_and_stop("1", "30s", NULL);
    process *job = start("1", "300ms", "STUCK=1");
    WAIT_UNTIL(strstr(process_err(job), "hung for 300ms in bolt \"keeper\""), PATIENCE);
    CHECK(!strstr(process_out(job), "restored"));
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "--state") == 0) return run_job(argc, argv);
    own_path = argv[0];
    static const test_case cases[] = {
        TEST(a_worker_reads_only_its_own_share_whatever_the_count_was),
        TEST(a_restore_and_a_save_that_outlast_the_hang_timeout_finish),
        TEST(a_restore_that_hangs_is_caught),
    };
    return RUN_SUITE("restore", cases, argc, argv);
}
