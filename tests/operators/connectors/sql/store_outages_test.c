/* BatchQuery while a real server is down, restarts or freezes. */
#include "databases.h"

#include <sleet/batch_query.h>
#include <sleet/redis.h>

#define PATIENCE SLEET_SECONDS(30)

typedef struct served {
    test_server *server;
    const sleet_store *store;
} served;

static sleet_harness_config *query_config(served by, sleet_batch_query_config settings) {
    static sleet_batch_query_config query;
    static sleet_harness_config config;
    static const char *const id[] = {"id"}, *const site[] = {"site"};
    static const sleet_fields key = {id, 1}, columns = {site, 1};
    static const sleet_harness_input input = {.fields = &key};
    query = settings;
    query.store = by.store;
    query.key = &key;
    query.columns = &columns;
    query.delay = SLEET_NO_TIME;
    query.cache_bytes_max = SLEET_NO_CACHE;
    config = (sleet_harness_config){.bolt = {.type = &sleet_batch_query_operator, .config = &query},
                                    .inputs = {&input, 1},
                                    .options.log_level = SLEET_LOG_ERROR};
    return &config;
}

static void push_both(sleet_harness *query) {
    CHECK_OK(sleet_harness_queue(query, 0, SLEET_VALUES(sleet_text("o'x")), &test_error));
    CHECK_OK(sleet_harness_push(query, 0, SLEET_VALUES(sleet_text("gone")), &test_error));
}

static void check_silence(sleet_harness *query) {
    const size_t next = sleet_harness_count(query, NULL) + 1;
    CHECK_STATUS(sleet_harness_await(query, NULL, next, SLEET_MILLIS(400), &test_error),
                 SLEET_ERR_TIMEOUT);
}

static void check_both(sleet_harness *query, size_t total) {
    CHECK_OK(sleet_harness_await(query, NULL, total, PATIENCE, &test_error));
    CHECK_TEXT(sleet_harness_take(query, NULL), "o'x,north\ngone,null\n");
}

static void rides_out_a_late_start_a_restart_and_a_freeze(served by) {
    server_stop(by.server);
    sleet_harness *query = bolt_start(query_config(
        by, (sleet_batch_query_config){.timeout = SLEET_MILLIS(300), .connections = 2}));
    push_both(query);
    check_silence(query);
    server_restart(by.server);
    check_both(query, 2);

    server_restart(by.server);
    push_both(query);
    check_both(query, 4);

    server_freeze(by.server);
    push_both(query);
    check_silence(query);
    server_thaw(by.server);
    check_both(query, 6);
    CHECK(sleet_harness_counter(query, "retries") >= 3);
}

static void a_lasting_freeze_fails_the_job(served by) {
    sleet_harness *query =
        bolt_start(query_config(by, (sleet_batch_query_config){.timeout = SLEET_MILLIS(200),
                                                               .retry_for = SLEET_MILLIS(50)}));
    server_freeze(by.server);
    push_both(query);
    CHECK_STATUS(sleet_harness_finish(query, &test_error), SLEET_ERR_TIMEOUT);
    CHECK_CONTAINS(test_error.message,
                   scratch_printf("at 127.0.0.1:%d: no answer within `timeout`", by.server->port));
    CHECK_INT(sleet_harness_count(query, NULL), 0);
    server_thaw(by.server);
}

/* The key is too large for the socket, so the thread is in mid-send. */
static void closing_does_not_wait_for_a_frozen_server(served by) {
    enum { SIZE = 15 << 20 };
    sleet_harness *query;
    CHECK_OK(
        sleet_harness_new(query_config(by, (sleet_batch_query_config){.timeout = SLEET_FOREVER}),
                          &query, &test_error));
    push_both(query);
    check_both(query, 2);
    server_freeze(by.server);
    const sleet_value large = sleet_string(memset(scratch_alloc(SIZE), 'k', SIZE), SIZE);
    CHECK_OK(sleet_harness_push(query, 0, SLEET_VALUES(large), &test_error));
    check_silence(query);
    sleet_harness_free(query);
    server_thaw(by.server);
}

static void without_columns_it_needs_the_server_to_start(served by) {
    server_stop(by.server);
    const sleet_lookup_config config = {
        .store = by.store, .key = SLEET_FIELDS("id"), .timeout = SLEET_MILLIS(300)};
    const char *message = lookup_error(&config, sleet_null(), SLEET_ERR_IO);
    CHECK_CONTAINS(message, "did not list its columns within 300ms");
    CHECK_CONTAINS(message, "Connection refused");
}

static void go_through_all(served by) {
    rides_out_a_late_start_a_restart_and_a_freeze(by);
    a_lasting_freeze_fails_the_job(by);
    closing_does_not_wait_for_a_frozen_server(by);
    without_columns_it_needs_the_server_to_start(by);
}

static void postgres_outages_lose_no_row(void) {
    database *db = postgres_database();
    sql(db, "create table t (id text, site text); insert into t values ('o''x', 'north')");
    go_through_all((served){&db->server, STORE(db, .table = "t")});
}

static void redis_outages_lose_no_row(void) {
    test_server redis;
    server_start_redis(&redis);
    server_ask(&redis, "HSET \"o'x\" site north\n");
    go_through_all((served){&redis, SLEET_REDIS(.url = redis.url)});
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(postgres_outages_lose_no_row),
        TEST(redis_outages_lose_no_row),
    };
    return RUN_SUITE("store_outages", cases, argc, argv);
}
