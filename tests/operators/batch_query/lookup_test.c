#include "asking.h"
#include "fake_store.h"
#include "support/check.h"
#include "support/files.h"

#define KEY .key = SLEET_FIELDS("id")
#define COLUMNS .columns = SLEET_FIELDS("owner", "place")

/* Asks for the keys from 1 to `count`. */
static sleet_status run_first(sleet_lookup *lookup, size_t count, sleet_answer **answers) {
    sleet_value *values = scratch_alloc(count * sizeof *values);
    sleet_values *keys = scratch_alloc(count * sizeof *keys);
    *answers = scratch_alloc(count * sizeof **answers);
    for (size_t i = 0; i < count; i++) {
        values[i] = sleet_i64((int64_t)i + 1);
        keys[i] = (sleet_values){&values[i], 1};
    }
    return sleet_lookup_run(lookup, keys, count, *answers, &test_error);
}

static void check_answers(const sleet_answer *answers, size_t first_key, size_t last_key) {
    for (size_t key = first_key; key <= last_key; key++) {
        const sleet_answer *answer = &answers[key - 1];
        CHECK(!answer->failure);
        CHECK_INT(answer->row_count, key % 4);
        for (size_t row = 0; row < answer->row_count; row++)
            CHECK(sleet_values_equal((sleet_values){answer->rows + 2 * row, 2},
                                     SLEET_VALUES(sleet_u64(key), sleet_u64(row))));
    }
}

static void answers_follow_the_keys_though_rows_come_in_another_order(void) {
    sleet_lookup *lookup =
        lookup_for_test(&(sleet_lookup_config){.store = FAKE_STORE(fake_state_new()), KEY});
    CHECK(sleet_fields_equal(sleet_lookup_columns(lookup), SLEET_FIELDS("owner", "place")));
    CHECK_TEXT(ASK(lookup, sleet_i64(1), sleet_i64(4), sleet_i64(3), sleet_i64(1)),
               "1,0 missing 3,0|3,1|3,2 1,0 ");
    CHECK_OK(sleet_lookup_run(lookup, NULL, 0, NULL, &test_error));
}

static void partitions_hold_2000_keys_and_share_one_connection(void) {
    fake_state *store = fake_state_new();
    sleet_answer *answers;
    CHECK_OK(
        run_first(lookup_for_test(&(sleet_lookup_config){.store = FAKE_STORE(store), KEY, COLUMNS}),
                  4001, &answers));
    check_answers(answers, 1, 4001);
    CHECK_INT(store->queries, 3);
    CHECK_INT(store->largest, 2000);
    CHECK_INT(store->connects, 1);
}

static void a_store_may_take_one_key_per_call(void) {
    static sleet_store_type one_by_one;
    one_by_one = fake_store;
    one_by_one.max_keys = 1;
    fake_state *store = fake_state_new();
    const sleet_lookup_config config = {
        .store = SLEET_STORE(one_by_one, fake_config, store), KEY, COLUMNS};
    sleet_answer *answers;
    CHECK_OK(run_first(lookup_for_test(&config), 50, &answers));
    check_answers(answers, 1, 50);
    CHECK_INT(store->queries, 50);
}

static void parallel_queries_run_at_once_on_a_connection_each(void) {
    fake_state *store = fake_state_new();
    store->company = 4;
    const sleet_lookup_config config = {.store = FAKE_STORE(store),
                                        KEY,
                                        COLUMNS,
                                        .partition_size = 10,
                                        .connections = 4,
                                        .retry_for = SLEET_NO_TIME};
    sleet_answer *answers;
    CHECK_OK(run_first(lookup_for_test(&config), 1000, &answers));
    check_answers(answers, 1, 1000);
    CHECK_INT(store->connects, 4);
}

static void a_retry_reconnects_and_drops_the_rows_of_the_failed_try(void) {
    fake_state *store = fake_state_new();
    store->failures = 2;
    CHECK_TEXT(
        ASK(lookup_for_test(&(sleet_lookup_config){.store = FAKE_STORE(store), KEY, COLUMNS}),
            sleet_i64(2)),
        "2,0|2,1 ");
    CHECK_INT(store->connects, 3);
    CHECK_INT(store->disconnects, 2);
}

static void a_partition_that_never_answers_fails_alone(void) {
    for (size_t connections = 1; connections <= 3; connections += 2) {
        fake_state *store = fake_state_new();
        store->silent_key = 15;
        const sleet_lookup_config config = {.store = FAKE_STORE(store),
                                            KEY,
                                            COLUMNS,
                                            .partition_size = 10,
                                            .connections = connections,
                                            .timeout = SLEET_MILLIS(20),
                                            .retry_for = SLEET_MILLIS(30)};
        sleet_answer *answers;
        CHECK_STATUS(run_first(lookup_for_test(&config), 40, &answers), SLEET_ERR_TIMEOUT);
        check_answers(answers, 1, 10);
        for (size_t i = 10; i < 20; i++) CHECK_CONTAINS(answers[i].failure, "see `retry_for`");
        check_answers(answers, 21, 40);
    }
}

static void an_outage_is_waited_out_once_and_not_for_each_partition(void) {
    fake_state *store = fake_state_new();
    store->down = true;
    const sleet_lookup_config config = {.store = FAKE_STORE(store),
                                        KEY,
                                        COLUMNS,
                                        .partition_size = 1,
                                        .retry_for = SLEET_MILLIS(50)};
    sleet_lookup *lookup = lookup_for_test(&config);
    sleet_answer *answers;
    CHECK_STATUS(run_first(lookup, 100, &answers), SLEET_ERR_IO);
    CHECK(store->connects >= 100 && store->connects <= 105);

    store->down = false;
    store->failures = 1;
    CHECK_TEXT(ASK(lookup, sleet_i64(1)), "1,0 ");
}

static void a_final_error_is_not_retried(void) {
    fake_state *store = fake_state_new();
    store->broken = true;
    const sleet_lookup_config config = {.store = FAKE_STORE(store), KEY, COLUMNS};
    CHECK_TEXT(lookup_error(&config, sleet_i64(1), SLEET_ERR_INVALID), "no such table");
    CHECK_INT(store->connects, 1);
}

static void columns_are_asked_for_until_the_timeout(void) {
    fake_state *store = fake_state_new();
    store->down = true;
    const sleet_lookup_config config = {
        .store = FAKE_STORE(store), KEY, .timeout = SLEET_MILLIS(300)};
    CHECK_TEXT(lookup_error(&config, sleet_i64(1), SLEET_ERR_IO),
               "the store did not list its columns within 300ms (with `columns` given, a job "
               "starts without it): it is down");
    CHECK(store->connects > 1);
    CHECK_INT(store->disconnects, store->connects);
}

static sleet_status answer_wrongly(sleet_store_call *call, const sleet_values *keys, size_t count) {
    static const char large[1 << 20];
    const sleet_value row = sleet_binary(large, sizeof large);
    for (;;) SLEET_TRY(sleet_store_answer(call, keys->items->u64 ? count : 0, &row));
}

static void a_store_cannot_answer_past_the_keys_or_without_end(void) {
    const sleet_store store = {&(sleet_store_type){.query = answer_wrongly}, NULL};
    const sleet_lookup_config config = {.store = &store, KEY, .columns = SLEET_FIELDS("blob")};
    CHECK_CONTAINS(lookup_error(&config, sleet_i64(1), SLEET_ERR_INVALID), "answered key 1 of 1");
    CHECK_CONTAINS(lookup_error(&config, sleet_i64(0), SLEET_ERR_LIMIT), "`partition_size`");
}

static void bad_settings_are_named(void) {
    const sleet_store *store = FAKE_STORE(fake_state_new());
    const sleet_store mute = {&(sleet_store_type){.query = answer_wrongly}, NULL};
    const struct {
        sleet_lookup_config config;
        const char *words;
    } cases[] = {
        {{KEY}, "`store`"},
        {{.store = store}, "`key`"},
        {{.store = &mute, KEY}, "name them in `columns`"},
        {{.store = store, KEY, .connections = 65}, "at most 64"},
        {{.store = store, KEY, .timeout = -1}, "`timeout`"},
        {{.store = store, KEY, .retry_for = -2}, "`retry_for`"},
        {{.store = store, KEY, .columns = SLEET_FIELDS("a", "a")}, "\"a\""},
        {{.store = store, .key = SLEET_FIELDS("a", "b")}, "key 0 has 1 values, not 2"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_CONTAINS(lookup_error(&cases[i].config, sleet_i64(1), SLEET_ERR_INVALID),
                       cases[i].words);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(answers_follow_the_keys_though_rows_come_in_another_order),
        TEST(partitions_hold_2000_keys_and_share_one_connection),
        TEST(a_store_may_take_one_key_per_call),
        TEST(parallel_queries_run_at_once_on_a_connection_each),
        TEST(a_retry_reconnects_and_drops_the_rows_of_the_failed_try),
        TEST(a_partition_that_never_answers_fails_alone),
        TEST(an_outage_is_waited_out_once_and_not_for_each_partition),
        TEST(a_final_error_is_not_retried),
        TEST(columns_are_asked_for_until_the_timeout),
        TEST(a_store_cannot_answer_past_the_keys_or_without_end),
        TEST(bad_settings_are_named),
    };
    return RUN_SUITE("lookup", cases, argc, argv);
}
