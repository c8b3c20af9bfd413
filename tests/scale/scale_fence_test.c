/* What a process can still do once it has been replaced. A worker is frozen along with its agent,
 * and only the worker is woken, so that nothing stops it but the fence. */
#include "fleet.h"

#include "operators/connectors/journal/segment_log.h"
#include "runtime/storage/epoch.h"
#include "runtime/storage/folder.h"
#include <fcntl.h>
#include <signal.h>
#include <sleet/sleet.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER "device,ts,value\n"
#define LIVE " --lateness 0s --idle-after forever --out-time s"

/* A topology of the test's own. With SLEEPER set, its worker freezes before it has opened a file.
 */

static sleet_status claim_and_write(sleet_context *ctx) {
    if (getenv("SLEEPER")) kill(0, SIGSTOP);
    int fd;
    const sleet_status status = sleet_file_claim(ctx, "claimed", O_CREAT, 0666, &fd);
    if (status == SLEET_OK) {
        dprintf(fd, getenv("SLEEPER") ? "stale" : "fresh");
        close(fd);
    }
    fprintf(stderr, "claim: %s\n",
            status == SLEET_OK ? "granted" : sleet_context_error(ctx)->message);
    return status;
}

static sleet_status end_at_once(sleet_context *ctx) {
    (void)ctx;
    return SLEET_END;
}

static const sleet_topology claimant = {
    .components = SLEET_COMPONENTS(
        {.name = "claimant",
         .type = &(const sleet_operator){.start = claim_and_write, .next = end_at_once},
         .fields = SLEET_FIELDS("nothing")}),
};

static bool is_stopped(const process *child) {
    const process *state = RUN("cat", scratch_printf("/proc/%d/stat", child->pid));
    return strstr(process_out(state), ") T ");
}

static void a_worker_that_wakes_before_its_claim_is_refused_it(void) {
    fleet f = fleet_of("");
    f.program = "/proc/self/exe";
    process *coordinator = fleet_coordinator(&f, NULL);
    setenv("SLEEPER", "1", true);
    process *sleeper = fleet_agent(&f, NULL, "");
    unsetenv("SLEEPER");
    WAIT_UNTIL(is_stopped(sleeper), PATIENCE);
    const pid_t stale = fleet_freeze(sleeper);

    fleet_await_exit(fleet_agent(&f, NULL, ""), 0);
    fleet_await_exit(coordinator, 0);
    CHECK(kill(stale, SIGCONT) == 0);
    AWAIT_LOG(sleeper, "claim: ");
    CHECK_CONTAINS(process_err(sleeper), "claim: the job in state has been taken over");
    CHECK_TEXT(contents("claimed"), "fresh");
}

static void a_replaced_coordinator_neither_publishes_nor_sweeps(void) {
    plan *p;
    const sleet_options options = {.state = scratch_path("state"), .listen = "127.0.0.1"};
    CHECK_OK(plan_new(&claimant, &options, &p, &test_error));
    state_folder idle, busy, successor;
    CHECK_OK(state_folder_open(&idle, p, &test_error));
    CHECK_OK(state_folder_open(&busy, p, &test_error));
    CHECK_OK(state_folder_open(&successor, p, &test_error));
    scratch_file("state/part-1-0-2", "stale");
    scratch_file("state/part-1-0-3", "fresh");
    CHECK_OK(state_folder_advance(&successor, 1, &(worker_parts){{{.name = "part-1-0-3"}}, 1},
                                  &test_error));
    CHECK(!file_size("state/part-1-0-2"));

    CHECK_STATUS(
        state_folder_advance(&busy, 1, &(worker_parts){{{.name = "part-1-0-2"}}, 1}, &test_error),
        SLEET_ERR_STATE);
    state_folder_close(&idle);
    state_folder_close(&busy);
    manifest current;
    CHECK_OK(manifest_read(options.state, &current, &test_error));
    CHECK_TEXT(current.parts[0].name, "part-1-0-3");
    CHECK_TEXT(contents("state/part-1-0-3"), "fresh");
    manifest_release(&current);
    state_folder_close(&successor);
    plan_free(p);
}

static void no_epoch_is_given_twice(void) {
    const char *state = scratch_path(".");
    uint32_t first = 0, second = 0, restored = 0;
    CHECK_OK(epoch_advance(state, &first, &test_error));
    CHECK_OK(epoch_advance(state, &second, &test_error));
    CHECK_STATUS(epoch_advance(state, &first, &test_error), SLEET_ERR_STATE);
    scratch_file("epoch-2/fence/draft", "");
    CHECK_OK(epoch_advance(state, &second, &test_error));
    CHECK_INT(second, 3);
    CHECK_STATUS(epoch_check(state, 2, &test_error), SLEET_ERR_STATE);
    CHECK_STATUS(epoch_advance(state, &first, &test_error), SLEET_ERR_STATE);

    /* A newcomer has made its folder, and has yet to remove the others. */
    CHECK(mkdir(scratch_path("epoch-7"), 0777) == 0);
    CHECK_STATUS(epoch_advance(state, &second, &test_error), SLEET_ERR_STATE);

    remove_tree(scratch_path("epoch-7"));
    scratch_file("part-40-1-7", "");
    CHECK_OK(epoch_advance(state, &restored, &test_error));
    CHECK_INT(restored, 8);
}

static void a_journal_confirms_nothing_once_its_fence_is_gone(void) {
    segment_log files;
    uint64_t grown;
    CHECK(mkdir(scratch_path("fence"), 0777) == 0 && mkdir(scratch_path("journal"), 0777) == 0);
    CHECK_OK(segment_log_open(&files, NULL, scratch_path("journal"), 1, 0, &(segment_log_found){0},
                              &test_error));
    files.fence = scratch_path("fence");
    CHECK_OK(segment_log_append(&files, (sleet_str){"one", 3}, 1, &grown, &test_error));
    remove_tree(files.fence);
    CHECK_STATUS(segment_log_append(&files, (sleet_str){"two", 3}, 1, &grown, &test_error),
                 SLEET_ERR_IO);
    segment_log_close(&files);
    CHECK(file_size("journal/00000000000000000001.journal") &&
          !file_size("journal/00000000000000000002.journal"));
}

/* Whole jobs */

static void a_stale_journal_takes_what_nobody_reads(void) {
    fleet f = fleet_of("--series t=- --out out.csv" LIVE);
    process *coordinator = fleet_coordinator(&f, NULL);
    f.input_pipe = true;
    process *old = fleet_agent(&f, NULL, "");
    process_write(old, HEADER "a,1700000001,1\na,1700000002,2\n");
    WAIT_UNTIL(file_size("out.csv") && strstr(contents("out.csv"), "a,1700000001,1"), PATIENCE);
    const pid_t stale = fleet_freeze(old);
    const int journal = file_hold("state/files-*/*.journal");
    const off_t size = lseek(journal, 0, SEEK_END);

    process *successor = fleet_agent(&f, NULL, "");
    process_write(successor, HEADER "a,1700000003,3\n");
    WAIT_UNTIL(strstr(contents("out.csv"), "a,1700000002,2"), PATIENCE);
    process_write(old, "stale,1700000004,4\nstale,1700000005,5\n");
    CHECK(kill(stale, SIGCONT) == 0);
    WAIT_UNTIL(lseek(journal, 0, SEEK_END) > size, PATIENCE);
    CHECK(file_is_nameless(journal));

    fleet_await_exit(successor, 0);
    fleet_await_exit(coordinator, 0);
    CHECK_TEXT(contents("out.csv"),
               "device,ts,t\na,1700000001,1\na,1700000002,2\na,1700000003,3\n");
}

static const char *database_rows(void) {
    return process_out(RUN("sqlite3", "-readonly", "-cmd", ".timeout 10000", scratch_path("out.db"),
                           "SELECT count(*), count(DISTINCT ts) FROM rows"));
}

static void append_readings(int from, int to) {
    FILE *file = fopen(scratch_path("t.csv"), "ae");
    CHECK(file);
    for (int i = from; i < to; i++) fprintf(file, "a,%d,%d\n", 1700000000 + i, i);
    fclose(file);
}

static void a_stale_database_sink_spools_what_nobody_commits(void) {
    scratch_file("t.csv", HEADER);
    append_readings(0, 11);
    /* With a file of rejects, the stale worker would notice its successor before it spooled. */
    const fleet f = fleet_of(
        "--series t=t.csv --follow --out out.db --out-table rows --rejects /dev/null" LIVE);
    process *coordinator = fleet_coordinator(&f, NULL), *old = fleet_agent(&f, NULL, "");
    WAIT_UNTIL(strcmp(database_rows(), "10|10\n") == 0, PATIENCE);
    fleet_await_checkpoint();
    const pid_t stale = fleet_freeze(old);
    const int spools[] = {file_hold("state/files-out/spool-0"),
                          file_hold("state/files-out/spool-1")};

    fleet_agent(&f, NULL, "");
    append_readings(11, 6001);
    WAIT_UNTIL(strcmp(database_rows(), "6000|6000\n") == 0, PATIENCE);
    CHECK(kill(stale, SIGCONT) == 0);
    WAIT_UNTIL(lseek(spools[0], 0, SEEK_END) || lseek(spools[1], 0, SEEK_END), PATIENCE);
    CHECK(file_is_nameless(spools[0]) && file_is_nameless(spools[1]));

    append_readings(6001, 6011);
    WAIT_UNTIL(strcmp(database_rows(), "6010|6010\n") == 0, PATIENCE);
    CHECK_EXIT(fleet_ask(coordinator, NULL, "stop"), 0);
    CHECK_TEXT(database_rows(), "6010|6010\n");
}

int main(int argc, char **argv) {
    if (argc > 2) return sleet_main(&claimant, argc, argv);
    static const test_case cases[] = {
        TEST(a_worker_that_wakes_before_its_claim_is_refused_it),
        TEST(a_replaced_coordinator_neither_publishes_nor_sweeps),
        TEST(no_epoch_is_given_twice),
        TEST(a_journal_confirms_nothing_once_its_fence_is_gone),
        TEST(a_stale_journal_takes_what_nobody_reads),
        TEST(a_stale_database_sink_spools_what_nobody_commits),
    };
    return RUN_SUITE("scale_fence", cases, argc, argv);
}
