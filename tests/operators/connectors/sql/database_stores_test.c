#include "databases.h"

#include <sleet/batch_query.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY .key = SLEET_FIELDS("id")
#define TABLE(db, name) \
    lookup_for_test(&(sleet_lookup_config){.store = STORE(db, .table = (name)), KEY})

static void keys_are_bound_and_names_are_quoted(database *db) {
    sql(db,
        "create table \"the \"\"t\"\"; --\" (\"select\" text, \"ID\" text, \"a\"\"b\" text);"
        "insert into \"the \"\"t\"\"; --\" values ('quote', 'o''x', null), ('marks', "
        "'a,\"b\"\\{}', null),"
        "('word', 'NULL', 'x'), ('empty', '', null), ('accent', 'é', null), ('none', null, null)");
    sleet_lookup *lookup = TABLE(db, "the \"t\"; --");
    CHECK(sleet_fields_equal(sleet_lookup_columns(lookup), SLEET_FIELDS("select", "a\"b")));
    CHECK_TEXT(ASK(lookup, sleet_text("é"), sleet_text("o'x"), sleet_text("a,\"b\"\\{}"),
                   sleet_text("NULL"), sleet_text("")),
               "'accent',null 'quote',null 'marks',null 'word','x' 'empty',null ");
    CHECK_TEXT(ASK(lookup, sleet_text("' or ''='"), sleet_text("\xff"), sleet_string("o'x\0y", 5),
                   sleet_null(), sleet_text("o'x")),
               "missing missing missing missing 'quote',null ");
}

static void check_spelling(database *db, const char *type, const char *seven,
                           const char *expected) {
    sql(db, scratch_printf("drop table if exists t; create table t (id %s, v text); insert into t "
                           "values (%s, 'y')",
                           type, seven));
    for (int indexed = 0; indexed < 2; indexed++) {
        CHECK_TEXT(ASK(TABLE(db, "t"), sleet_text("7"), sleet_i64(7), sleet_f64(7),
                       sleet_text("007"), sleet_text("7.0"), sleet_text("x"), sleet_u64(UINT64_MAX),
                       sleet_text("99999999999")),
                   scratch_printf("%s missing missing missing missing ", expected));
        if (!indexed) sql(db, "create index by_id on t (id)");
    }
}

static void text_and_numbers_match_when_spelt_alike(database *db) {
    const char *const number_types[] = {"integer", "integer primary key", "numeric",
                                        "double precision"};
    for (size_t i = 0; i < 4; i++) check_spelling(db, number_types[i], "7", "'y' 'y' 'y' missing");
    check_spelling(db, "text", "'7'", "'y' 'y' 'y' missing");
    check_spelling(db, "varchar(9)", "'007'", "missing missing missing 'y'");
    if (db->server.url) return;
    check_spelling(db, "", "7", "'y' 'y' 'y' missing");
    check_spelling(db, "", "'7'", "'y' 'y' 'y' missing");
}

static void a_key_may_have_several_fields_and_rows(database *db) {
    sql(db,
        "create table t (site text, n integer, v integer); create index by_key on t (site, n, v);"
        "insert into t values ('1', 2, 10), ('1', 2, 11), ('2', 1, 20), ('p', 12, 30)");
    sleet_lookup *lookup = lookup_for_test(
        &(sleet_lookup_config){.store = STORE(db, .table = "t", .key = SLEET_FIELDS("site", "n")),
                               .key = SLEET_FIELDS("a", "b")});
    const char *answers = ask_keys(lookup, 2,
                                   SLEET_VALUES(sleet_i64(2), sleet_text("1"), sleet_text("p1"),
                                                sleet_i64(2), sleet_text("1"), sleet_i64(2)));
    if (strcmp(answers, "20 missing 11|10 ") != 0) CHECK_TEXT(answers, "20 missing 10|11 ");
}

static void a_users_query_stands_in_for_the_table(database *db) {
    sql(db, "create table d (n integer, site integer); create table s (n integer, name text);"
            "insert into d values (1, 5), (2, 6); insert into s values (5, 'north'), (6, 'south')");
    const char *query =
        "select d.n + 0 as id, upper(name) as site from d join s on s.n = d.site -- all\n;\n";
    sleet_lookup *lookup =
        lookup_for_test(&(sleet_lookup_config){.store = STORE(db, .query = query), KEY});
    CHECK_TEXT(ASK(lookup, sleet_text("2"), sleet_i64(1), sleet_i64(3)),
               "'SOUTH' 'NORTH' missing ");
}

/* With both forms of each key, this is more than SQLite's 250,000 variables. */
static void a_huge_partition_is_split_at_the_stores_limit(database *db) {
    enum { COUNT = 70000 };
    sql(db,
        "create table t (id integer primary key, v integer); with recursive n(i) as (select 1 "
        "union all"
        " select i + 1 from n where i < 70000) insert into t select i, -i from n where i % 50 > 0");
    sleet_value *values = scratch_alloc(COUNT * sizeof *values);
    sleet_values *keys = scratch_alloc(COUNT * sizeof *keys);
    sleet_answer *answers = scratch_alloc(COUNT * sizeof *answers);
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = sleet_u64(COUNT - i);
        keys[i] = (sleet_values){&values[i], 1};
    }
    const sleet_lookup_config config = {.store = STORE(db, .table = "t"),
                                        KEY,
                                        .partition_size = COUNT,
                                        .timeout = SLEET_MINUTES(2)};
    CHECK_OK(sleet_lookup_run(lookup_for_test(&config), keys, COUNT, answers, &test_error));
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_INT(answers[i].row_count, values[i].i64 % 50 > 0);
        if (answers[i].row_count) CHECK_INT(answers[i].rows->i64, -values[i].i64);
    }
}

static const char *refusal(const sleet_store *store, const char *column, sleet_status status) {
    return lookup_error(
        &(sleet_lookup_config){.store = store, KEY, .columns = SLEET_FIELDS(column)}, sleet_i64(1),
        status);
}

static void mistakes_are_named_at_once(database *db) {
    sql(db, "create table t (id integer, site text)");
    CHECK_TEXT(refusal(STORE(db, .table = "t"), "sight", SLEET_ERR_NOT_FOUND),
               "the table t has no column \"sight\"; the columns are \"id\", \"site\"");
    CHECK_CONTAINS(refusal(STORE(db, .query = "select site from t"), "site", SLEET_ERR_NOT_FOUND),
                   "the query has no column \"id\"");
    CHECK_CONTAINS(refusal(STORE(db, .table = "absent"), "site", SLEET_ERR_INVALID), "absent");
    CHECK_CONTAINS(refusal(STORE(db, .query = "select id, \"sight\" as site from t"), "site",
                           SLEET_ERR_INVALID),
                   "sight");
    CHECK_CONTAINS(
        refusal(STORE(db, .query = "select site from t where id = $1"), "site", SLEET_ERR_INVALID),
        "takes no parameters");
    CHECK_CONTAINS(refusal(STORE(db, .table = "t", .query = "select 1"), "site", SLEET_ERR_INVALID),
                   "either a `table` or a `query`");
    CHECK_CONTAINS(
        refusal(STORE(db, .table = "t", .key = SLEET_FIELDS("a", "b")), "site", SLEET_ERR_INVALID),
        "one column for each field");
}

static void a_query_without_end_meets_its_deadline(database *db) {
    sql(db, "create table t (id integer)");
    const char *endless = "with recursive n(i) as (select 1 union all select 1 from n) select 1 as "
                          "id, count(*) as v from n";
    const sleet_lookup_config config = {.store = STORE(db, .query = endless),
                                        KEY,
                                        .columns = SLEET_FIELDS("v"),
                                        .timeout = SLEET_MILLIS(200),
                                        .retry_for = SLEET_NO_TIME};
    CHECK_CONTAINS(lookup_error(&config, sleet_i64(1), SLEET_ERR_TIMEOUT),
                   "no answer within `timeout`");
}

static sleet_harness *query_on(const sleet_store *store, sleet_options options) {
    return bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_BATCH_QUERY(.store = store, KEY, .columns = SLEET_FIELDS("v"))},
        .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("id", "load")}),
        .options = options});
}

/* The row of "big" is too large for any tuple, and that of "half" for the one that asks. */
static void a_row_past_the_limit_of_a_tuple_is_one_reject(database *db) {
    enum { HALF = 9 << 20 };
    const char *make = db->server.url ? "repeat('00', n)" : "hex(zeroblob(n))";
    sql(db, "create table t (id text, n integer);"
            "insert into t values ('big', 9000000), ('half', 4500000), ('small', 1)");
    sleet_harness *query = query_on(
        STORE(db, .query = scratch_printf("select id, %s as v from t", make)), (sleet_options){0});
    PUSH(query, 0, sleet_text("big"), sleet_null());
    PUSH(query, 0, sleet_text("half"), sleet_string(memset(scratch_alloc(HALF), 'x', HALF), HALF));
    PUSH(query, 0, sleet_text("small"), sleet_null());
    FINISH(query);
    CHECK_TAKE(query, "small,null,00\n");
    CHECK_INT(sleet_harness_counter(query, "failed"), 2);
}

ON_BOTH(a_row_past_the_limit_of_a_tuple_is_one_reject)
ON_BOTH(keys_are_bound_and_names_are_quoted)
ON_BOTH(text_and_numbers_match_when_spelt_alike)
ON_BOTH(a_key_may_have_several_fields_and_rows)
ON_BOTH(a_users_query_stands_in_for_the_table)
ON_BOTH(a_huge_partition_is_split_at_the_stores_limit)
ON_BOTH(mistakes_are_named_at_once)
ON_BOTH(a_query_without_end_meets_its_deadline)

static void sqlite_values_keep_their_types(void) {
    database *db = sqlite_database();
    sql(db, "create table t (id, a, b, c, d, e); insert into t values (x'00ff', "
            "-9223372036854775808, 0.1, '007', x'', null)");
    CHECK_TEXT(ASK(TABLE(db, "t"), sleet_binary("\0\xff", 2)),
               "-9223372036854775808,0.1,'007','',null ");
}

static void sqlite_names_a_file_that_is_absent_or_no_database(void) {
    database *db = sqlite_database();
    CHECK_CONTAINS(refusal(STORE(db, .table = "t"), "v", SLEET_ERR_NOT_FOUND),
                   "test.db: No such file");
    scratch_file("test.db", "device,site\np1,north\n");
    CHECK_CONTAINS(refusal(STORE(db, .table = "t"), "v", SLEET_ERR_MALFORMED),
                   "test.db: file is not a database");
}

static void sqlite_follows_a_file_that_is_replaced(void) {
    database *db = sqlite_database();
    sql(db, "create table t (id, v); insert into t values (1, 'old')");
    const sleet_lookup_config config = {.store = STORE(db, .table = "t"), KEY};
    sleet_lookup *lookup = lookup_for_test(&config);
    CHECK_TEXT(ASK(lookup, sleet_i64(1)), "'old' ");
    CHECK_INT(remove(db->address), 0);
    sql(db, "create table t (v, id); insert into t values ('new', 1)");
    CHECK_TEXT(ASK(lookup, sleet_i64(1)), "'new' ");
}

static void sqlite_gives_a_locked_file_as_a_failure(void) {
    database *db = sqlite_database();
    sql(db, "create table t (id, v)");
    process *writer =
        process_start(&(process_config){.argv = ARGS("sqlite3", db->address), .input_pipe = true});
    process_write(writer, "begin exclusive; select 'locked';\n");
    WAIT_UNTIL(strstr(process_out(writer), "locked"), SLEET_SECONDS(20));
    const sleet_lookup_config config = {.store = STORE(db, .table = "t"),
                                        KEY,
                                        .columns = SLEET_FIELDS("v"),
                                        .timeout = SLEET_MILLIS(30),
                                        .retry_for = SLEET_MILLIS(30)};
    CHECK_CONTAINS(lookup_error(&config, sleet_i64(1), SLEET_ERR_TIMEOUT), "database is locked");
}

static void sqlite_waits_for_a_file_that_is_absent_at_a_restart(void) {
    database *db = sqlite_database();
    sql(db, "create table t (id, v); insert into t values (1, 'here')");
    sleet_harness *query =
        query_on(STORE(db, .table = "t"),
                 (sleet_options){.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR});
    CHECK_OK(sleet_harness_checkpoint(query, &test_error));
    CHECK_INT(rename(db->address, scratch_path("away.db")), 0);
    CHECK_OK(sleet_harness_restart(query, 0, &test_error));
    PUSH(query, 0, sleet_i64(1), sleet_null());
    WAIT_UNTIL(sleet_harness_advance(query, 0, &test_error) == SLEET_OK &&
                   sleet_harness_gauge(query, "store_down") == 1,
               SLEET_SECONDS(20));
    CHECK_INT(rename(scratch_path("away.db"), db->address), 0);
    FINISH(query);
    CHECK_TAKE(query, "1,null,here\n");
}

/* Root may write anywhere, so it acts as another user meanwhile. */
static void set_read_only(const char *folder, bool read_only) {
    enum { NOBODY = 65534 };
    if (!read_only && getuid() == 0) CHECK_INT(seteuid(0), 0);
    CHECK_INT(chmod(folder, read_only ? 0555 : 0755), 0);
    if (read_only && getuid() == 0) CHECK_INT(seteuid(NOBODY), 0);
}

static void make_writable(void *folder) {
    set_read_only(folder, false);
}

static void sqlite_reads_a_wal_file_in_a_read_only_folder(void) {
    database *db = sqlite_database();
    db->address = scratch_path("50% ?#.db");
    sql(db, "pragma journal_mode = wal; create table t (id, v); insert into t values (1, 'old')");
    CHECK_INT(chmod(db->address, 0644), 0);
    char *folder = (char *)scratch_path(".");
    test_defer(make_writable, folder);
    set_read_only(folder, true);
    const sleet_lookup_config config = {.store = STORE(db, .table = "t"), KEY};
    sleet_lookup *lookup = lookup_for_test(&config);
    CHECK_TEXT(ASK(lookup, sleet_i64(1)), "'old' ");

    set_read_only(folder, false);
    sql(db, "update t set v = 'new'");
    set_read_only(folder, true);
    CHECK_TEXT(ASK(lookup, sleet_i64(1)), "'new' ");
}

static void postgres_refuses_only_the_key_that_its_encoding_lacks(void) {
    database *db = postgres_database();
    sql(db, "create database postgres_latin encoding 'LATIN1' locale 'C' template template0");
    db->address = scratch_printf("%s_latin", db->address);
    sleet_harness *query =
        query_on(STORE(db, .query = "select 'pumpé' as id, 'north' as v"), (sleet_options){0});
    const char *const keys[] = {"pumpé", "pump€", "other", "pump€", "pumpé"};
    for (size_t i = 0; i < 5; i++) {
        PUSH(query, 0, sleet_text(keys[i]), sleet_null());
        if (i != 2) continue;
        ADVANCE(query, SLEET_SECONDS(1));
        CHECK_OK(sleet_harness_await(query, NULL, 2, SLEET_SECONDS(20), &test_error));
    }
    FINISH(query);
    CHECK_TAKE(query, "pumpé,null,north\nother,null,null\npumpé,null,north\n");
    CHECK_INT(sleet_harness_counter(query, "failed"), 2);
    CHECK_INT(sleet_harness_counter(query, "queries"), 1);
    CHECK_CONTAINS(sleet_harness_take(query, "failed"), "LATIN1");
}

static void postgres_goes_on_to_the_second_host_if_the_first_is_silent(void) {
    database *silent = postgres_database(), *db = postgres_database();
    server_freeze(&silent->server);
    db->address = scratch_printf("postgresql://sleet:" SERVER_PASSWORD
                                 "@127.0.0.1:%d,127.0.0.1:%d/postgres?connect_timeout=1",
                                 silent->server.port, db->server.port);
    const sleet_lookup_config config = {.store = STORE(db, .query = "select 1 as id, 2 as v"),
                                        KEY,
                                        .columns = SLEET_FIELDS("v"),
                                        .retry_for = SLEET_NO_TIME};
    CHECK_TEXT(ASK(lookup_for_test(&config), sleet_i64(1)), "2 ");
    server_thaw(&silent->server);
}

static void postgres_values_keep_their_types(void) {
    database *db = postgres_database();
    sql(db, "alter database postgres set timezone = 'Asia/Tokyo'; create schema iot;"
            "create table iot.t as select 1 as id, true as a, -9223372036854775808 as b, "
            "0.1::float8 + 0.2 as c, 2.50 as d,"
            " '1969-12-31 23:59:59.25+00'::timestamptz as e, '\\x00ff'::bytea as f, "
            "'infinity'::timestamp as g, '{\"x\": 1}'::jsonb->'x' as h");
    CHECK_TEXT(ASK(TABLE(db, "iot.t"), sleet_i64(1)),
               "true,-9223372036854775808,0.30000000000000004,2.5,'1969-12-31T23:59:59.250Z','00ff'"
               ",'infinity','1' ");
}

static void postgres_takes_keys_of_its_other_types(void) {
    database *db = postgres_database();
    const struct {
        const char *stored;
        sleet_value key;
    } cases[] = {
        {"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid",
         sleet_text("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11")},
        {"'08:00:2b:01:02:03'::macaddr", sleet_text("08:00:2b:01:02:03")},
        {"'\\x005c22'::bytea", sleet_binary("\0\\\"", 3)},
        {"'ab'::char(5)", sleet_text("ab")},
        {"'1970-01-01 00:00:01.5+00'::timestamptz", sleet_timestamp(SLEET_MILLIS(1500))},
        {"'10.0.0.7'::inet", sleet_text("10.0.0.7")},
        {"'2001:db8::1/64'::inet", sleet_text("2001:DB8::1/64")},
        {"89490200001234567890::numeric(20)", sleet_text("89490200001234567890")},
        {"true", sleet_bool(true)},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const sleet_lookup_config config = {
            .store = STORE(db, .query = scratch_printf("select %s as id, 1 as v", cases[i].stored)),
            KEY};
        CHECK_TEXT(ASK(lookup_for_test(&config), sleet_text("junk"), cases[i].key, sleet_i64(3)),
                   "missing 1 missing ");
    }
}

static void postgres_never_shows_a_password(void) {
    database *db = postgres_database();
    const int port = db->server.port;
    const struct {
        const char *url, *words;
    } cases[] = {
        {scratch_printf("postgresql://sleet:xyzzy@127.0.0.1:%d/postgres", port),
         "password authentication failed"},
        {scratch_printf("host=127.0.0.1 port=%d user=sleet password=xyzzy", port),
         "password authentication failed"},
        {scratch_printf("%s_not", db->address), "database \"postgres_not\" does not exist"},
        {scratch_printf("%s?sslmode=maybe", db->address), "invalid sslmode"},
        {"postgresql://sleet:%zzxyzzy@127.0.0.1/postgres", "`url` is not of the form"},
        {"postgresql://sleet:xyzzy@[::1/postgres", "`url` is not of the form"},
        {"postgresql://sleet:a@xyzzy@127.0.0.1/postgres", "write @ as %40"},
        {"postgresql://sleet:xyzzy/a@127.0.0.1/postgres", "/ as %2F"},
        {"password=a xyzzy", "`url` is not of the form"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        db->address = cases[i].url;
        const char *message = refusal(STORE(db, .table = "t"), "v", SLEET_ERR_INVALID);
        CHECK_CONTAINS(message, cases[i].words);
        CHECK(!strstr(message, "xyzzy") && !strstr(message, SERVER_PASSWORD));
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST_BOTH(keys_are_bound_and_names_are_quoted),
        TEST_BOTH(text_and_numbers_match_when_spelt_alike),
        TEST_BOTH(a_key_may_have_several_fields_and_rows),
        TEST_BOTH(a_users_query_stands_in_for_the_table),
        TEST_BOTH(a_huge_partition_is_split_at_the_stores_limit),
        TEST_BOTH(mistakes_are_named_at_once),
        TEST_BOTH(a_query_without_end_meets_its_deadline),
        TEST(sqlite_values_keep_their_types),
        TEST(sqlite_names_a_file_that_is_absent_or_no_database),
        TEST(sqlite_follows_a_file_that_is_replaced),
        TEST(sqlite_gives_a_locked_file_as_a_failure),
        TEST_BOTH(a_row_past_the_limit_of_a_tuple_is_one_reject),
        TEST(sqlite_waits_for_a_file_that_is_absent_at_a_restart),
        TEST(sqlite_reads_a_wal_file_in_a_read_only_folder),
        TEST(postgres_refuses_only_the_key_that_its_encoding_lacks),
        TEST(postgres_goes_on_to_the_second_host_if_the_first_is_silent),
        TEST(postgres_values_keep_their_types),
        TEST(postgres_takes_keys_of_its_other_types),
        TEST(postgres_never_shows_a_password),
    };
    return RUN_SUITE("database_stores", cases, argc, argv);
}
