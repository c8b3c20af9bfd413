/* Real processes, killed at random: each id is in the table or in the rejects, and once. */
#include "databases.h"

#include <signal.h>
#include <stdlib.h>

enum { KILLS = 8 };

static process *start_job(const database *db) {
    return START(SINK_JOB, db->address, "30000", "--workers", "2", "--state", scratch_path("state"),
                 "--checkpoint-every", "20ms");
}

static long rows_in(const database *db) {
    return strtol(sql(db, "select count(*) from t"), NULL, 10);
}

static process *kill_one(const database *db, process *job) {
    pid_t workers[2];
    const size_t count = process_children(job, workers, 2);
    if (count && random_below(2)) {
        kill(workers[random_below(count)], SIGKILL);
        return job;
    }
    process_signal(job, SIGKILL);
    process_wait(job, SLEET_SECONDS(10));
    for (size_t i = 0; i < count; i++) WAIT_UNTIL(!pid_alive(workers[i]), SLEET_SECONDS(10));
    return start_job(db);
}

/* The last id is refused, so there is a reject after the input has ended. */
static void rows_and_rejects_are_exact_through_kills(database *db) {
    random_seed(1);
    sql(db, "create table t (id integer check (id % 100 <> 0))");
    if (!db->server.url) sql(db, "pragma journal_mode = wal");
    process *job = start_job(db);
    int kills = 0;
    for (; kills < KILLS; kills++) {
        const long before = rows_in(db);
        WAIT_UNTIL(!process_running(job) || rows_in(db) > before, SLEET_SECONDS(60));
        sleep_for(SLEET_MILLIS(1) * (sleet_duration)random_below(60));
        if (!process_running(job)) break;
        job = kill_one(db, job);
    }
    process_wait(job, SLEET_MINUTES(2));
    CHECK_EXIT(job, 0);
    CHECK(kills >= 2);
    CHECK_TEXT(process_out(job), "30000 received, 300 failed\n");

    process_wait(start_job(db), SLEET_MINUTES(1));
    CHECK_TEXT(sql(db, "select count(*), count(distinct id) from t"), "29700|29700\n");
    CHECK_TEXT(
        sql(db,
            "select count(*), count(distinct \"text\") from rejects where \"text\" like '%00}'"),
        "300|300\n");
    CHECK_EXIT(RUN("grep", "-r", SERVER_PASSWORD, scratch_path("state")), 1);
}

ON_BOTH(rows_and_rejects_are_exact_through_kills)

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST_BOTH(rows_and_rejects_are_exact_through_kills),
    };
    return RUN_SUITE("sink_kills", cases, argc, argv);
}
