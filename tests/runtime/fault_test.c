/* The rule for a server's errors, and the pool that follows it. */
#include "support/check.h"
#include "support/process.h"

#include <sleet/pool.h>
#include <stdatomic.h>

static void only_a_nack_is_the_rows_fault(void) {
    for (sleet_status status = SLEET_AGAIN; status <= SLEET_ERR_WORKER + 1; status++)
        CHECK_INT(sleet_fault_of(status) == SLEET_FAULT_ROW, status == SLEET_NACK);
    CHECK_INT(sleet_fault_of(SLEET_ERR_IO), SLEET_FAULT_PASSING);
    CHECK_INT(sleet_fault_of(SLEET_ERR_TIMEOUT), SLEET_FAULT_PASSING);
    CHECK_INT(sleet_fault_of(SLEET_ERR_TYPE), SLEET_FAULT_SETUP);
}

/* Of a million rows, each `period`th is good. Returns how many pass before the sink must stop. */
static int rows_before_a_stop(uint64_t limit, int period) {
    sleet_refusals refusals = {.limit = limit};
    int row = 0;
    for (; row < 1000000; row++) {
        if (row % period == 0)
            sleet_refusals_note_taken(&refusals, 1);
        else if (sleet_refusals_note_refused(&refusals, "too hot", &test_error) != SLEET_OK)
            break;
    }
    return row;
}

static void refusals_stop_a_sink_only_when_nearly_every_row_has_one(void) {
    CHECK_INT(rows_before_a_stop(0, 10), 1000000);
    CHECK_INT(rows_before_a_stop(SLEET_REFUSALS_UNLIMITED, INT32_MAX), 1000000);
    CHECK_INT(rows_before_a_stop(0, INT32_MAX), 1001);
    CHECK_CONTAINS(test_error.message, "raise `refusals_max`): too hot");
    CHECK(rows_before_a_stop(0, 50) < 1300);
}

static void pauses_double_up_to_a_second_and_start_over(void) {
    sleet_outage outage = {0};
    static const int millis[] = {10, 20, 40, 80, 160, 320, 640, 1000, 1000};
    for (size_t i = 0; i < sizeof millis / sizeof *millis; i++)
        CHECK_INT(sleet_outage_note(&outage, NULL, "it", "down"), SLEET_MILLIS(millis[i]));
    sleet_outage_end(&outage, NULL, "it");
    CHECK_INT(sleet_outage_note(&outage, NULL, "it", "down"), SLEET_MILLIS(10));
}

typedef struct scripted {
    sleet_request request;
    sleet_status script[4]; /* for each try */
    atomic_int tries, idles, releases;
    sleet_duration last_timeout;
    sleet_status result;
} scripted;

static sleet_status follow_script(sleet_pool_call *call) {
    scripted *job = call->owner;
    const sleet_status status = job->script[job->tries++];
    job->last_timeout = call->timeout;
    call->idle_after = SLEET_MILLIS(1);
    return status == SLEET_AGAIN ? sleet_deadline_wait(&call->deadline, -1, SLEET_READABLE)
                                 : status;
}

static void keep_result(sleet_pool_call *call, sleet_status status) {
    ((scripted *)call->request)->result = status;
}

static void count_idle(sleet_pool_call *call) {
    ((scripted *)call->owner)->idles++;
}

static void count_release(sleet_pool_call *call) {
    ((scripted *)call->owner)->releases++;
}

static sleet_pool *pool_running(scripted *job) {
    const sleet_pool_config config = {.owner = job,
                                      .threads = 2,
                                      .timeout = SLEET_HOURS(1),
                                      .run = follow_script,
                                      .finish = keep_result,
                                      .idle = count_idle,
                                      .release = count_release};
    sleet_pool *pool;
    CHECK_OK(sleet_pool_new(&config, &pool, &test_error));
    sleet_pool_submit(pool, &job->request);
    return pool;
}

static void only_passing_errors_are_tried_again(void) {
    static const sleet_status endings[] = {SLEET_OK, SLEET_NACK, SLEET_ERR_INVALID};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        scripted job = {.script = {SLEET_ERR_IO, SLEET_ERR_TIMEOUT, endings[i]}};
        sleet_pool *pool = pool_running(&job);
        sleet_pool_wait(pool);
        CHECK_INT(job.result, endings[i]);
        CHECK_INT(job.last_timeout, SLEET_HOURS(2));
        CHECK_INT(sleet_pool_take_activity(pool).retries, 2);
        WAIT_UNTIL(job.idles == 1, SLEET_SECONDS(30));
        sleet_pool_free(pool);
        CHECK_INT(job.releases, 2);
    }
}

static void freeing_the_pool_cancels_a_wait(void) {
    scripted job = {.script = {SLEET_AGAIN}};
    sleet_pool *pool = pool_running(&job);
    WAIT_UNTIL(job.tries == 1, SLEET_SECONDS(30));
    sleet_pool_free(pool);
    CHECK_INT(job.result, SLEET_ERR_TIMEOUT);
    CHECK_INT(job.tries, 1);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(only_a_nack_is_the_rows_fault),
        TEST(refusals_stop_a_sink_only_when_nearly_every_row_has_one),
        TEST(pauses_double_up_to_a_second_and_start_over),
        TEST(only_passing_errors_are_tried_again),
        TEST(freeing_the_pool_cancels_a_wait),
    };
    return RUN_SUITE("fault", cases, argc, argv);
}
