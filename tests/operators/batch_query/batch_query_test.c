#include "asking.h"
#include "fake_store.h"
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"
#include <sleet/batch_query.h>

#define PATIENCE SLEET_SECONDS(20)
#define KEY .key = SLEET_FIELDS("id")
#define INPUT .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("id")})

/* A BatchQuery on the fake store, which sends each key at once unless `delay` is given. */
static sleet_harness *query_on(fake_state *store, sleet_batch_query_config config) {
    config.store = FAKE_STORE(store);
    config.key = SLEET_FIELDS("id");
    config.columns = SLEET_FIELDS("owner", "place");
    if (!config.delay) config.delay = SLEET_NO_TIME;
    return bolt_start(
        &(sleet_harness_config){.bolt = {.type = &sleet_batch_query_operator, .config = &config},
                                INPUT,
                                .options.log_level = SLEET_LOG_ERROR});
}

static void push(sleet_harness *query, int64_t key) {
    CHECK_OK(sleet_harness_push(query, 0, SLEET_VALUES(sleet_i64(key)), &test_error));
}

static const char *await(sleet_harness *query, const char *stream, size_t total) {
    CHECK_OK(sleet_harness_await(query, stream, total, PATIENCE, &test_error));
    return sleet_harness_take(query, stream);
}

/* For a key with at most one row. */
static const char *look_up(sleet_harness *query, int64_t key) {
    const size_t before = sleet_harness_count(query, NULL);
    push(query, key);
    return await(query, NULL, before + 1);
}

static const char *finish(sleet_harness *query) {
    CHECK_OK(sleet_harness_finish(query, &test_error));
    return sleet_harness_take(query, NULL);
}

static void each_row_gives_a_tuple_and_a_missing_key_gives_nulls(void) {
    fake_state *store = fake_state_new();
    sleet_harness *query = query_on(store, (sleet_batch_query_config){.delay = SLEET_FOREVER});
    push(query, 2);
    push(query, 4);
    CHECK_OK(sleet_harness_push(query, 0, SLEET_VALUES(sleet_null()), &test_error));
    push(query, 2);
    CHECK_TEXT(finish(query), "2,2,0\n2,2,1\n4,null,null\nnull,null,null\n2,2,0\n2,2,1\n");
    CHECK_INT(store->keys, 2);
    CHECK_INT(sleet_harness_counter(query, "queries"), 1);
    CHECK_INT(sleet_harness_counter(query, "missing"), 2);
}

static void a_missing_key_can_be_set_aside(void) {
    sleet_harness *query = query_on(
        fake_state_new(), (sleet_batch_query_config){.on_missing = SLEET_MISSING_SET_ASIDE});
    push(query, 4);
    CHECK_CONTAINS(await(query, "unmatched", 1), "the store has no row for its key");
    push(query, 4);
    push(query, 1);
    CHECK_TEXT(finish(query), "1,1,0\n");
    CHECK_INT(sleet_harness_counter(query, "unmatched"), 2);
}

static void a_lone_key_leaves_on_the_timer(void) {
    fake_state *store = fake_state_new();
    sleet_harness *query = query_on(store, (sleet_batch_query_config){.delay = SLEET_MILLIS(50)});
    push(query, 1);
    CHECK_OK(sleet_harness_advance(query, SLEET_MILLIS(49), &test_error));
    CHECK_STATUS(sleet_harness_await(query, NULL, 1, SLEET_MILLIS(50), NULL), SLEET_ERR_TIMEOUT);
    CHECK_INT(store->queries, 0);
    CHECK_OK(sleet_harness_advance(query, SLEET_MILLIS(1), &test_error));
    CHECK_TEXT(await(query, NULL, 1), "1,1,0\n");
}

static void a_full_batch_leaves_at_once(void) {
    sleet_harness *query = query_on(
        fake_state_new(), (sleet_batch_query_config){.batch_size = 2, .delay = SLEET_FOREVER});
    push(query, 1);
    push(query, 5);
    CHECK_TEXT(await(query, NULL, 2), "1,1,0\n5,5,0\n");
}

static void a_hit_passes_at_once_but_never_overtakes(void) {
    fake_state *store = fake_state_new();
    sleet_harness *query = query_on(store, (sleet_batch_query_config){.connections = 2});
    look_up(query, 1);
    push(query, 1);
    CHECK_TEXT(sleet_harness_take(query, NULL), "1,1,0\n");

    store->silent_key = 5;
    push(query, 5);
    push(query, 1);
    push(query, 9);
    WAIT_UNTIL(store->queries == 3, PATIENCE);
    CHECK_STATUS(sleet_harness_await(query, NULL, 3, SLEET_MILLIS(50), NULL), SLEET_ERR_TIMEOUT);
    store->silent_key = 0;
    CHECK_TEXT(await(query, NULL, 5), "5,5,0\n1,1,0\n9,9,0\n");
    CHECK_INT(sleet_harness_counter(query, "cache_hits"), 2);
    CHECK_INT(sleet_harness_counter(query, "cache_misses"), 3);
    CHECK(sleet_harness_gauge(query, "lookup_seconds") > 0);
}

static void found_and_missing_keys_have_their_own_lifetimes(void) {
    fake_state *store = fake_state_new();
    sleet_harness *query =
        query_on(store, (sleet_batch_query_config){.found_lifetime = SLEET_SECONDS(60),
                                                   .missing_lifetime = SLEET_SECONDS(10)});
    look_up(query, 1);
    look_up(query, 4);
    store->offset = 100;
    CHECK_OK(sleet_harness_advance(query, SLEET_SECONDS(9), &test_error));
    look_up(query, 4);
    CHECK_INT(store->keys, 2);

    CHECK_OK(sleet_harness_advance(query, SLEET_SECONDS(1), &test_error));
    look_up(query, 4);
    CHECK_TEXT(look_up(query, 1), "1,1,0\n");
    CHECK_INT(store->keys, 3);

    CHECK_OK(sleet_harness_advance(query, SLEET_SECONDS(50), &test_error));
    CHECK_TEXT(look_up(query, 1), "1,101,0\n");
}

static void the_cache_keeps_its_limit_and_the_keys_in_use(void) {
    fake_state *store = fake_state_new();
    sleet_harness *query = query_on(store, (sleet_batch_query_config){.cache_bytes_max = 2000});
    for (int64_t cold = 5; cold < 205; cold += 4) {
        look_up(query, 1);
        look_up(query, cold);
        CHECK(sleet_harness_gauge(query, "cache_bytes") <= 2000);
    }
    CHECK_INT(store->keys, 51);
    look_up(query, 5);
    CHECK_INT(store->keys, 52);
}

static void the_default_cache_holds_150000_small_rows(void) {
    sleet_harness *query = query_on(fake_state_new(), (sleet_batch_query_config){0});
    look_up(query, 1);
    const double bytes = sleet_harness_gauge(query, "cache_bytes");
    CHECK(bytes > 0 && bytes * 150000 < (32 << 20));
}

static void without_a_cache_every_tuple_asks(void) {
    fake_state *store = fake_state_new();
    sleet_harness *query =
        query_on(store, (sleet_batch_query_config){.cache_bytes_max = SLEET_NO_CACHE});
    look_up(query, 1);
    store->offset = 100;
    CHECK_TEXT(look_up(query, 1), "1,101,0\n");
}

static void a_full_line_pauses_the_input(void) {
    fake_state *store = fake_state_new();
    store->silent_key = 1;
    sleet_harness *query = query_on(store, (sleet_batch_query_config){.batch_size = 3});
    for (int64_t key = 1; key < 80; key += 4) push(query, key);
    CHECK_INT(sleet_harness_counter(query, "cache_misses"), 6);
    store->silent_key = 0;
    await(query, NULL, 20);
}

static void a_watermark_waits_for_the_tuples_before_it(void) {
    fake_state *store = fake_state_new();
    store->silent_key = 1;
    sleet_harness *query = bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_BATCH_QUERY(.store = FAKE_STORE(store), KEY, .delay = SLEET_NO_TIME)},
        .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("id", "ts"), .time = "ts"}),
        .time_unit = SLEET_UNIT_NS});
    CHECK_OK(
        sleet_harness_push(query, 0, SLEET_VALUES(sleet_i64(1), sleet_timestamp(10)), &test_error));
    CHECK_OK(sleet_harness_watermark(query, 0, 50, &test_error));
    CHECK(sleet_harness_output_watermark(query) <= 10);
    store->silent_key = 0;
    CHECK_TEXT(await(query, NULL, 1), "1,10,1,0\n");
    CHECK_OK(
        sleet_harness_push(query, 0, SLEET_VALUES(sleet_i64(1), sleet_timestamp(20)), &test_error));
    CHECK_INT(sleet_harness_output_watermark(query), 50);
    CHECK_INT(sleet_harness_tuple(query, NULL, 0)->late_by, 0);
    CHECK_INT(sleet_harness_tuple(query, NULL, 1)->late_by, 30);
}

static void with_columns_it_starts_while_the_store_is_down(void) {
    fake_state *store = fake_state_new();
    store->down = true;
    sleet_harness *query = query_on(store, (sleet_batch_query_config){0});
    push(query, 1);
    WAIT_UNTIL(store->connects > 3, PATIENCE);
    CHECK_OK(sleet_harness_advance(query, SLEET_SECONDS(1), &test_error));
    CHECK(sleet_harness_gauge(query, "store_down") == 1);
    store->down = false;
    CHECK_TEXT(finish(query), "1,1,0\n");
    CHECK(sleet_harness_counter(query, "retries") >= 2);
    CHECK(sleet_harness_gauge(query, "store_down") == 0);
}

static void an_outage_past_retry_for_fails_the_job(void) {
    fake_state *store = fake_state_new();
    store->down = true;
    sleet_harness *query = query_on(
        store, (sleet_batch_query_config){.delay = SLEET_FOREVER, .retry_for = SLEET_MILLIS(20)});
    push(query, 1);
    CHECK_STATUS(sleet_harness_finish(query, &test_error), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "it is down (gave up after");
    CHECK_INT(sleet_harness_count(query, NULL), 0);
}

static void a_failure_is_neither_cached_nor_shown_as_a_miss(void) {
    fake_state *store = fake_state_new();
    store->down = true;
    sleet_harness *query =
        query_on(store, (sleet_batch_query_config){.on_failure = SLEET_FAILURE_FAILS_TUPLE,
                                                   .retry_for = SLEET_NO_TIME});
    push(query, 1);
    CHECK_CONTAINS(await(query, "failed", 1), "it is down");
    store->down = false;
    CHECK_TEXT(look_up(query, 1), "1,1,0\n");
    CHECK_INT(sleet_harness_counter(query, "missing"), 0);
}

static void a_wrong_table_fails_the_job_before_any_tuple(void) {
    fake_state *store = fake_state_new();
    store->broken = true;
    const sleet_harness_config config = {
        .bolt = {SLEET_BATCH_QUERY(.store = FAKE_STORE(store), KEY,
                                   .columns = SLEET_FIELDS("owner", "place"),
                                   .on_failure = SLEET_FAILURE_FAILS_TUPLE)},
        INPUT};
    sleet_harness *query = NULL;
    sleet_status status = sleet_harness_new(&config, &query, &test_error);
    if (status == SLEET_OK) status = sleet_harness_await(query, NULL, 1, PATIENCE, &test_error);
    sleet_harness_free(query);
    CHECK_STATUS(status, SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "no such table");
}

static void a_column_named_like_a_field_takes_the_components_name(void) {
    sleet_harness *query = bolt_start(&(sleet_harness_config){
        .bolt = {.name = "sited", SLEET_BATCH_QUERY(.store = FAKE_STORE(fake_state_new()), KEY)},
        .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("place", "id")})});
    CHECK_OK(
        sleet_harness_push(query, 0, SLEET_VALUES(sleet_text("here"), sleet_i64(1)), &test_error));
    CHECK_TEXT(finish(query), "here,1,1,0\n");
    CHECK(sleet_fields_equal(sleet_tuple_fields(sleet_harness_tuple(query, NULL, 0)),
                             SLEET_FIELDS("place", "id", "owner", "sited.place")));
}

static void bad_settings_are_named(void) {
    const sleet_store *store = FAKE_STORE(fake_state_new());
    const struct {
        sleet_batch_query_config config;
        const char *words;
    } cases[] = {
        {{KEY}, "`store`"},
        {{.store = store, .key = SLEET_FIELDS("di")},
         "`key`: no field \"di\"; the fields are \"id\""},
        {{.store = store, KEY, .on_missing = 7}, "SLEET_MISSING_SET_ASIDE"},
        {{.store = store, KEY, .on_failure = 7}, "SLEET_FAILURE_FAILS_TUPLE"},
        {{.store = store, KEY, .batch_size = SIZE_MAX}, "`batch_size`"},
        {{.store = store, KEY, .delay = -2}, "`delay`"},
        {{.store = store, KEY, .missing_lifetime = -2}, "`missing_lifetime`"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const sleet_harness_config config = {
            .bolt = {.type = &sleet_batch_query_operator, .config = &cases[i].config}, INPUT};
        sleet_harness *query;
        CHECK_STATUS(sleet_harness_new(&config, &query, &test_error), SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, cases[i].words);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(each_row_gives_a_tuple_and_a_missing_key_gives_nulls),
        TEST(a_missing_key_can_be_set_aside),
        TEST(a_lone_key_leaves_on_the_timer),
        TEST(a_full_batch_leaves_at_once),
        TEST(a_hit_passes_at_once_but_never_overtakes),
        TEST(found_and_missing_keys_have_their_own_lifetimes),
        TEST(the_cache_keeps_its_limit_and_the_keys_in_use),
        TEST(the_default_cache_holds_150000_small_rows),
        TEST(without_a_cache_every_tuple_asks),
        TEST(a_full_line_pauses_the_input),
        TEST(a_watermark_waits_for_the_tuples_before_it),
        TEST(with_columns_it_starts_while_the_store_is_down),
        TEST(an_outage_past_retry_for_fails_the_job),
        TEST(a_failure_is_neither_cached_nor_shown_as_a_miss),
        TEST(a_wrong_table_fails_the_job_before_any_tuple),
        TEST(a_column_named_like_a_field_takes_the_components_name),
        TEST(bad_settings_are_named),
    };
    return RUN_SUITE("batch_query", cases, argc, argv);
}
