/* Kills workers and the supervisor at random moments, and requires the output of an undisturbed
 * run.
 *
 *   SLEET_KILLS                    how many (12, and 4 for each other order)
 *   SLEET_DEVICES, SLEET_SECONDS   the size of the workload (200, 300; in full 10000, 1080)
 *   SLEET_CHECKPOINT_EVERY         (20ms)
 *   SLEET_SEED                     picks the victims and the moments (1) */
#include "reference.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

/* The first flag sends all but the generated order through runs on disk. */
#define EXACT_JOB "--sort-memory 1M " REFERENCE_JOB " --dedup exact --rejects rejects.jsonl"
#define PATIENCE SLEET_MINUTES(2)

enum { WORKERS_MAX = 3 };

typedef struct result {
    uint64_t out_size, rows_hash, rejects_hash;
    const char *counts; /* the summary, up to the restarts */
} result;

typedef struct tally {
    uint64_t workers, supervisors, in_checkpoint;
} tally;

static const char *setting(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value ? value : fallback;
}

static uint64_t number_setting(const char *name, const char *fallback) {
    return strtoull(setting(name, fallback), NULL, 10);
}

static result take_result(void) {
    char *counts = read_file(scratch_path("summary.json"), NULL);
    CHECK_CONTAINS(counts, "\"finished\": true");
    *strstr(counts, "\"restarts\"") = '\0';
    return (result){file_size("out.csv"), hash_of_lines("out.csv"), hash_of_lines("rejects.jsonl"),
                    counts};
}

static process *start_job(void) {
    const char *arguments =
        scratch_printf(EXACT_JOB " --state state --checkpoint-every %s --workers %" PRIu64,
                       setting("SLEET_CHECKPOINT_EVERY", "20ms"), 1 + random_below(WORKERS_MAX));
    return ingest_start(arguments, NULL);
}

/* Returns as soon as a checkpoint's first entry appears in the state folder. */
static bool await_checkpoint(process *job) {
    struct pollfd watch = {.fd = inotify_init1(IN_CLOEXEC), .events = POLLIN};
    CHECK(inotify_add_watch(watch.fd, scratch_path("state"), IN_CREATE) >= 0);
    while (poll(&watch, 1, 10) == 0 && process_running(job)) continue;
    close(watch.fd);
    return watch.revents;
}

static bool any_alive(const pid_t *pids, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (pid_alive(pids[i])) return true;
    return false;
}

/* Makes one kill, unless the job ends first. Returns the job that then runs. */
static process *disturb(process *job, tally *killed) {
    pid_t workers[WORKERS_MAX];
    size_t count = 0;
    WAIT_UNTIL((count = process_children(job, workers, WORKERS_MAX)) || !process_running(job),
               PATIENCE);
    const bool in_checkpoint = random_below(3) == 0 && await_checkpoint(job);
    sleep_for(SLEET_MICROS(random_below(in_checkpoint ? 500 : 5000)));
    if (!process_running(job)) return job;

    if (random_below(2)) {
        const pid_t victim = workers[random_below(count)];
        if (!pid_alive(victim) || kill(victim, SIGKILL) != 0) return job;
        WAIT_UNTIL(!pid_alive(victim), PATIENCE);
        killed->workers++;
    } else {
        process_signal(job, SIGKILL);
        if (process_wait(job, PATIENCE) != 128 + SIGKILL) return job;
        WAIT_UNTIL(!any_alive(workers, count), SLEET_SECONDS(10));
        killed->supervisors++;
        job = start_job();
    }
    killed->in_checkpoint += in_checkpoint;
    return job;
}

/* Runs the job from the start, with up to `kills` kills spread evenly over its output. */
static void run_disturbed(const result *expected, uint64_t kills, tally *killed) {
    remove_tree(scratch_path("state"));
    remove_tree(scratch_path("out.csv"));
    process *job = start_job();
    for (uint64_t i = 0; i < kills && process_running(job); i++) {
        const uint64_t step = expected->out_size / (kills + 1);
        const uint64_t mark = 1 + step * i + random_below(step);
        WAIT_UNTIL(file_size("out.csv") >= mark || !process_running(job), PATIENCE);
        job = disturb(job, killed);
    }
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);

    const result got = take_result();
    CHECK_TEXT(got.counts, expected->counts);
    CHECK_INT(got.out_size, expected->out_size);
    CHECK(got.rows_hash == expected->rows_hash);
    CHECK(got.rejects_hash == expected->rejects_hash);
}

static void check_kills(reference_order order, const char *usual_kills) {
    const reference workload = reference_make(number_setting("SLEET_DEVICES", "200"),
                                              number_setting("SLEET_SECONDS", "300"));
    reference_reorder(order);
    CHECK_EXIT(ingest(EXACT_JOB), 0);
    reference_check_exact(workload);
    const result expected = take_result();

    random_seed(number_setting("SLEET_SEED", "1"));
    const uint64_t kills = number_setting("SLEET_KILLS", usual_kills);
    tally killed = {0};
    /* A fast machine may finish the job before all kills are made; the rest go to another run. */
    for (uint64_t runs = 0; killed.workers + killed.supervisors < kills; runs++) {
        CHECK(runs < 10 * kills);
        run_disturbed(&expected, kills - killed.workers - killed.supervisors, &killed);
    }
    printf("(killed %" PRIu64 " workers and %" PRIu64 " supervisors, %" PRIu64
           " as a checkpoint began) ",
           killed.workers, killed.supervisors, killed.in_checkpoint);
}

static void kills_change_no_row_reject_or_count(void) {
    check_kills(REFERENCE_AS_GENERATED, "12");
}

static void kills_change_nothing_in_files_that_are_sorted(void) {
    for (reference_order order = REFERENCE_BY_DEVICE; order < REFERENCE_ORDER_COUNT; order++)
        check_kills(order, "4");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(kills_change_no_row_reject_or_count),
        TEST(kills_change_nothing_in_files_that_are_sorted),
    };
    return RUN_SUITE("ingest_kills", cases, argc, argv);
}
