/* BatchQuery against a model that asks for each tuple by itself, and under both guarantees. */
#include "asking.h"
#include "counting.h"
#include "fake_store.h"
#include "support/check.h"
#include "support/files.h"
#include <sleet/batch_query.h>
#include <unistd.h>

enum { SEEDS = 60, STEPS = 300 };

static void model(int64_t serial, sleet_value key, bool keep_missing, sleet_buffer *expected) {
    const long long id = key.i64, rows = id % 4;
    for (long long place = 0; place < rows; place++)
        CHECK_OK(sleet_buffer_printf(expected, "%lld,%lld,%lld,%lld\n", (long long)serial, id, id,
                                     place));
    if (!rows && keep_missing)
        CHECK_OK(sleet_buffer_printf(expected, "%lld,%s,null,null\n", (long long)serial,
                                     key.type == SLEET_NULL ? "null" : scratch_printf("%lld", id)));
}

static sleet_duration random_duration(void) {
    const sleet_duration choices[] = {0, SLEET_NO_TIME, SLEET_MILLIS(3), SLEET_MILLIS(40),
                                      SLEET_FOREVER};
    return choices[random_below(5)];
}

static sleet_batch_query_config random_config(void) {
    const size_t caches[] = {0, SLEET_NO_CACHE, 500, 3000};
    return (sleet_batch_query_config){.on_missing = (sleet_on_missing)random_below(2),
                                      .batch_size = random_below(20),
                                      .delay = random_duration(),
                                      .cache_bytes_max = caches[random_below(4)],
                                      .found_lifetime = random_duration(),
                                      .missing_lifetime = random_duration(),
                                      .partition_size = random_below(8),
                                      .connections = random_below(5)};
}

/* The input fills up while the bolt waits out its delay, or for its threads. */
static void feed(sleet_harness *query, sleet_values values) {
    const bool queued = random_below(4);
    for (int waits = 0; waits < 10000; waits++) {
        const sleet_status status =
            (queued ? sleet_harness_queue : sleet_harness_push)(query, 0, values, &test_error);
        if (status == SLEET_OK) return;
        CHECK_STATUS(status, SLEET_AGAIN);
        usleep(1000);
        CHECK_OK(sleet_harness_advance(query, SLEET_MILLIS(4), &test_error));
    }
    fail_test(__FILE__, __LINE__, "the bolt stays paused");
}

static void run_seed(uint64_t seed) {
    random_seed(seed);
    fake_state *store = fake_state_new();
    sleet_batch_query_config config = random_config();
    config.store = FAKE_STORE(store);
    config.key = SLEET_FIELDS("id");
    const bool saves = seed % 4 == 0, grouped = random_below(2);
    sleet_harness *query = bolt_start(&(sleet_harness_config){
        .bolt = {.type = &sleet_batch_query_operator,
                 .config = &config,
                 .inputs = SLEET_INPUTS({.from = "in0", .fields = grouped ? config.key : NULL})},
        .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("serial", "id")}),
        .options = {.state = saves ? scratch_path(scratch_printf("state-%d", (int)seed)) : NULL,
                    .credit_bytes = random_below(2) * 256,
                    .log_level = SLEET_LOG_ERROR}});

    sleet_buffer expected = {0};
    const uint64_t keys = 1 + random_below(60);
    for (int64_t serial = 0; serial < STEPS; serial++) {
        const sleet_value key =
            random_below(30) ? sleet_i64((int64_t)random_below(keys)) : sleet_null();
        model(serial, key, config.on_missing == SLEET_MISSING_AS_NULLS, &expected);
        feed(query, SLEET_VALUES(sleet_i64(serial), key));
        if (!random_below(10)) CHECK_OK(sleet_harness_advance(query, SLEET_MILLIS(4), &test_error));
        if (!random_below(150)) store->failures = 1;
        if (!saves || random_below(100)) continue;
        CHECK_OK(sleet_harness_checkpoint(query, &test_error));
        CHECK_OK(sleet_harness_restart(query, 0, &test_error));
    }
    CHECK_OK(sleet_harness_finish(query, &test_error));
    CHECK_TEXT(sleet_harness_take(query, NULL), expected.size ? expected.data : "");
    CHECK_INT(sleet_harness_counter(query, "cache_hits") +
                  sleet_harness_counter(query, "cache_misses"),
              STEPS);
    CHECK(!config.partition_size || (size_t)store->largest <= config.partition_size);
    sleet_buffer_release(&expected);
}

static void output_equals_the_models_for_any_settings(void) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) run_seed(seed);
}

/* Fails the second row of key 2, the first time that it comes. */
static sleet_status fail_once(sleet_context *ctx, const sleet_tuple *in) {
    bool *failed = sleet_state(ctx);
    if (*failed || in->values[0].i64 != 2 || in->values[2].i64 != 1) return SLEET_OK;
    *failed = true;
    return SLEET_NACK;
}

static sleet_job *acked_job(fake_state *store, sleet_duration retry_for) {
    static const sleet_operator picky = {
        .name = "picky", .state_size = sizeof(bool), .process = fail_once};
    const sleet_topology topology = {
        .name = "acked",
        .acked = true,
        .ack_timeout = SLEET_SECONDS(1),
        .components = SLEET_COMPONENTS(
            {.name = "ids", COUNTING(.count = 8)},
            {.name = "rows",
             .inputs = SLEET_INPUTS({.from = "ids"}),
             SLEET_BATCH_QUERY(.store = FAKE_STORE(store), .key = SLEET_FIELDS("id"),
                               .columns = SLEET_FIELDS("owner", "place"),
                               .on_failure = SLEET_FAILURE_FAILS_TUPLE, .retry_for = retry_for)},
            {.name = "picky", .inputs = SLEET_INPUTS({.from = "rows"}), .type = &picky})};
    return job_for_test(&topology, &(sleet_options){.log_level = SLEET_LOG_ERROR});
}

static void acked_rows_are_anchored_and_outlast_the_ack_timeout(void) {
    fake_state *store = fake_state_new();
    store->down = true;
    sleet_job *job = acked_job(store, SLEET_FOREVER);
    job_run_for(job, SLEET_MILLIS(2200));
    CHECK_INT(job_count(job, "ids", "acks") + job_count(job, "ids", "replays"), 0);
    store->down = false;
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_INT(job_count(job, "ids", "acks"), 8);
    CHECK_INT(job_count(job, "ids", "replays"), 1);
    CHECK_INT(job_count(job, "picky", "received"), 14 + 2);
}

static void an_acked_tuple_whose_query_fails_is_replayed(void) {
    fake_state *store = fake_state_new();
    store->failures = 1;
    sleet_job *job = acked_job(store, SLEET_NO_TIME);
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_INT(job_count(job, "ids", "acks"), 8);
    CHECK(job_count(job, "ids", "replays") > 1);
    CHECK_INT(job_count(job, "picky", "received"), 14 + 2);
}

enum { MANY_ROWS = 100000, ASKINGS = 400, ROWS_READ = 3 * MANY_ROWS };

static sleet_status answer_many_rows(sleet_store_call *call, const sleet_values *keys,
                                     size_t count) {
    (void)keys;
    for (size_t key = 0; key < count; key++)
        for (int64_t place = 0; place < MANY_ROWS; place++)
            SLEET_TRY(sleet_store_answer(call, key, SLEET_VALUES(sleet_i64(place)).items));
    return SLEET_OK;
}

/* Asks once, and when that has been answered, ASKINGS times in one batch. */
static int64_t rows_seen;
static sleet_status ask_again(sleet_context *ctx) {
    bool *has_asked = sleet_state(ctx);
    if (*has_asked && rows_seen < MANY_ROWS) return SLEET_AGAIN;
    for (int i = 0; i < (*has_asked ? ASKINGS : 1); i++)
        SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_i64(7))));
    const sleet_status status = *has_asked ? SLEET_END : SLEET_OK;
    *has_asked = true;
    return status;
}

static sleet_status read_three_answers(sleet_context *ctx, const sleet_tuple *in) {
    CHECK_INT(in->values[1].i64, rows_seen++ % MANY_ROWS);
    sleet_input_pause(ctx, rows_seen == ROWS_READ);
    return SLEET_OK;
}

static void a_cached_key_with_many_rows_waits_for_room(void) {
    static const sleet_store_type many = {.name = "many", .query = answer_many_rows};
    static const sleet_operator asker = {
        .name = "asker", .state_size = sizeof(bool), .next = ask_again};
    const sleet_topology topology = {
        .name = "many",
        .components = SLEET_COMPONENTS(
            {.name = "ids", .type = &asker, .fields = SLEET_FIELDS("id")},
            {.name = "rows",
             .inputs = SLEET_INPUTS({.from = "ids"}),
             SLEET_BATCH_QUERY(.store = &(const sleet_store){&many, NULL},
                               .key = SLEET_FIELDS("id"), .columns = SLEET_FIELDS("place"))},
            {.name = "reader",
             .inputs = SLEET_INPUTS({.from = "rows"}),
             SLEET_BOLT(read_three_answers)})};
    sleet_job *job = job_for_test(&topology, &(sleet_options){.credit_bytes = 64 << 10});
    for (int tries = 0; tries < 2000 && rows_seen < ROWS_READ; tries++)
        job_run_for(job, SLEET_MILLIS(10));
    job_run_for(job, SLEET_MILLIS(20));
    CHECK_INT(rows_seen, ROWS_READ);
    CHECK(job_count(job, "rows", "cache_hits") > 1);
    CHECK(job_count(job, "rows", "emitted") < ROWS_READ + 5000);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(output_equals_the_models_for_any_settings),
        TEST(acked_rows_are_anchored_and_outlast_the_ack_timeout),
        TEST(an_acked_tuple_whose_query_fails_is_replayed),
        TEST(a_cached_key_with_many_rows_waits_for_room),
    };
    return RUN_SUITE("batch_query_model", cases, argc, argv);
}
