#include "operators/batch_query/asking.h"
#include "support/check.h"
#include "support/files.h"
#include "support/servers.h"
#include <sleet/batch_query.h>
#include <sleet/redis.h>

#define KEY .key = SLEET_FIELDS("id")

static void hashes_are_rows_and_their_fields_are_the_columns(void) {
    test_server redis;
    server_start_redis(&redis);
    server_ask(&redis,
               "HSET d[1]:7 site north id 7\nHSET \"d[1]:o'x y\\r\\n\" model m1 site south\n"
               "HSET d[1]:007 other 1\nHSET d1:7 foreign 1\nSET d[1]:note text\n");
    const sleet_lookup_config config = {.store = SLEET_REDIS(.url = redis.url, .prefix = "d[1]:"),
                                        KEY};
    sleet_lookup *lookup = lookup_for_test(&config);
    CHECK(sleet_fields_equal(sleet_lookup_columns(lookup), SLEET_FIELDS("model", "other", "site")));
    CHECK_TEXT(
        ASK(lookup, sleet_text("o'x y\r\n"), sleet_i64(7), sleet_text("007"), sleet_text("8")),
        "'m1',null,'south' null,null,'north' null,'1',null missing ");
    CHECK_TEXT(lookup_error(&config, sleet_text("note"), SLEET_NACK),
               "the Redis key \"d[1]:note\" is not a hash; see `prefix` and `strings`");
    CHECK_CONTAINS(
        lookup_error(
            &(sleet_lookup_config){.store = SLEET_REDIS(.url = redis.url, .prefix = "x"), KEY},
            sleet_i64(1), SLEET_ERR_NOT_FOUND),
        "no hash whose name begins with \"x\"");
}

static void strings_fill_one_column_and_the_url_picks_user_and_database(void) {
    test_server redis;
    server_start_redis(&redis);
    server_ask(&redis,
               "ACL SETUSER ann on >p@ss/w:rd ~* +@all\nSELECT 3\nSET p1:2 north\nSET p1:3 \"\"\n");
    const char *url = scratch_printf("redis://ann:p%%40ss/w:rd@127.0.0.1:%d/3", redis.port);
    const sleet_lookup_config config = {.store = SLEET_REDIS(.url = url, .strings = true),
                                        .key = SLEET_FIELDS("a", "b")};
    const sleet_value p1 = sleet_text("p1");
    CHECK_TEXT(ask_keys(lookup_for_test(&config), 2,
                        SLEET_VALUES(p1, sleet_i64(2), p1, sleet_i64(3), p1, sleet_i64(4))),
               "'north' '' missing ");
}

static void a_key_of_another_type_is_one_reject_unless_all_are(void) {
    test_server redis;
    server_start_redis(&redis);
    server_ask(&redis, "HSET p1 site north\nSET p2 text\n");
    for (int bad = 2; bad <= 3; bad++) {
        sleet_harness *query = bolt_start(&(sleet_harness_config){
            .bolt = {SLEET_BATCH_QUERY(.store = SLEET_REDIS(.url = redis.url), KEY,
                                       .refusals_max = 2)},
            .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("id")})});
        for (int i = 0; i < bad; i++) PUSH(query, 0, sleet_text("p2"));
        PUSH(query, 0, sleet_text("p1"));
        CHECK_STATUS(sleet_harness_finish(query, &test_error),
                     bad == 2 ? SLEET_OK : SLEET_ERR_INVALID);
        CHECK_INT(sleet_harness_counter(query, "failed"), 2);
        if (bad == 2) CHECK_TAKE(query, "p1,north\n");
    }
    CHECK_CONTAINS(test_error.message, "\"p2\" is not a hash");
}

static void a_user_who_may_only_read_is_enough(void) {
    test_server redis;
    server_start_redis(&redis);
    server_ask(&redis, "ACL SETUSER ann on >word ~* +@read\nHSET p1 site north\n");
    for (int with_database = 0; with_database < 2; with_database++) {
        const char *url = scratch_printf("redis://ann:word@127.0.0.1:%d%s", redis.port,
                                         with_database ? "/0" : "");
        const sleet_lookup_config config = {.store = SLEET_REDIS(.url = url), KEY};
        CHECK_TEXT(ASK(lookup_for_test(&config), sleet_text("p1")), "'north' ");
    }
}

static void mistakes_are_named_without_the_password(void) {
    test_server redis;
    server_start_redis(&redis);
    const struct {
        const char *url, *words;
    } cases[] = {
        {scratch_printf("redis://:xyzzy@127.0.0.1:%d", redis.port), "password was refused"},
        {scratch_printf("redis://127.0.0.1:%d", redis.port), "NOAUTH"},
        {scratch_printf("%s/99", redis.url), "DB index is out of range"},
        {"rediss://:xyzzy@127.0.0.1", "TLS"},
        {"redis://ann:xyzzy", "`url` is not of the form"},
        {"redis://:xyzzy@127.0.0.1:65536", "`url` is not of the form"},
        {"redis://:xyzzy@[::1", "`url` is not of the form"},
        {NULL, "`url` is not of the form"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *message =
            lookup_error(&(sleet_lookup_config){.store = SLEET_REDIS(.url = cases[i].url), KEY},
                         sleet_i64(1), SLEET_ERR_INVALID);
        CHECK_CONTAINS(message, cases[i].words);
        CHECK(!strstr(message, "xyzzy") && !strstr(message, SERVER_PASSWORD));
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(hashes_are_rows_and_their_fields_are_the_columns),
        TEST(strings_fill_one_column_and_the_url_picks_user_and_database),
        TEST(a_key_of_another_type_is_one_reject_unless_all_are),
        TEST(a_user_who_may_only_read_is_enough),
        TEST(mistakes_are_named_without_the_password),
    };
    return RUN_SUITE("redis", cases, argc, argv);
}
