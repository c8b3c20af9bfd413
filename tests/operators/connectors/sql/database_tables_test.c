/* The rules of a sink's table: its key, merging, the types of its columns, and whose fault a
 * refusal is. The cases share one PostgreSQL server, so each has tables of its own. */
#include "databases.h"

#include <sleet/sleet.h>

#define PATIENCE SLEET_SECONDS(30)
#define READING SLEET_FIELDS("device", "ts", "a", "b")
#define BY_DEVICE .key = SLEET_FIELDS("device")

static sleet_harness_config config_for(const database *db, const sleet_fields *fields,
                                       bool checkpoints, sleet_database_sink_config settings) {
    settings.url = db->address;
    sleet_harness_input *input = scratch_alloc(sizeof *input);
    *input = (sleet_harness_input){.fields = fields,
                                   .time = sleet_fields_contains(fields, "ts") ? "ts" : NULL};
    return (sleet_harness_config){
        .bolt = {.type = db->sink,
                 .config = memcpy(scratch_alloc(sizeof settings), &settings, sizeof settings)},
        .inputs = {input, 1},
        .options = {.state = checkpoints ? scratch_path(settings.table) : NULL,
                    .log_level = SLEET_LOG_ERROR}};
}

static sleet_harness *start(sleet_harness_config config) {
    return bolt_start(&config);
}
#define CONFIG(db, fields, checkpoints, ...) \
    config_for(db, fields, checkpoints, (sleet_database_sink_config){__VA_ARGS__})
#define PLAIN(db, fields, ...) start(CONFIG(db, fields, false, __VA_ARGS__))
#define CHECKPOINTED(db, fields, ...) start(CONFIG(db, fields, true, __VA_ARGS__))

static void push(sleet_harness *sink, const char *device, int second, sleet_value a,
                 sleet_value b) {
    PUSH(sink, 0, sleet_text(device), sleet_timestamp(SLEET_SECONDS(second)), a, b);
}

static void push_to(sleet_job *job, sleet_values values) {
    sleet_inlet *inlet;
    CHECK_OK(sleet_job_inlet(job, "in", &inlet, &test_error));
    CHECK_OK(sleet_inlet_push(inlet, values, &test_error));
}
#define PUSH_TO(job, ...) push_to(job, SLEET_VALUES(__VA_ARGS__))

static void write_row(const database *db, const char *table, sleet_value a, sleet_value b,
                      int rejects) {
    sleet_harness *sink = PLAIN(db, SLEET_FIELDS("a", "b"), .table = table);
    PUSH(sink, 0, a, b);
    FINISH(sink);
    CHECK_INT(sleet_harness_counter(sink, "failed"), rejects);
}

/* Merging */

static void rows_merge_and_a_null_does_not_overwrite(database *db) {
    for (size_t batch_size = 0; batch_size < 2; batch_size++) {
        const char *table = batch_size ? "apart" : "together";
        sleet_harness *sink =
            CHECKPOINTED(db, READING, .table = table, BY_DEVICE, .batch_size = batch_size);
        push(sink, "p\"1\\", 1, sleet_f64(1.5), sleet_null());
        push(sink, "p2", 1, sleet_f64(2.5), sleet_text("NULL"));
        push(sink, "p\"1\\", 1, sleet_null(), sleet_text("{x,}"));
        bolt_restore(sink, 0);
        push(sink, "p2", 1, sleet_f64(3.5), sleet_null());
        push(sink, "p2", 1, sleet_f64(4.5), sleet_null());
        push(sink, "p2", 2, sleet_null(), sleet_null());
        FINISH(sink);
        CHECK_TEXT(sql(db, scratch_printf("select device, a, b from %s order by ts, a", table)),
                   "p\"1\\|1.5|{x,}\np2|4.5|NULL\np2||\n");
    }
}

static void a_backfill_may_be_run_twice(database *db) {
    static const struct {
        sleet_on_conflict on_conflict;
        int count, rejects;
        const char *totals;
    } runs[] = {{SLEET_CONFLICT_MERGE, 1100, 0, "1100|0\n"},
                {SLEET_CONFLICT_MERGE, 1200, 0, "1200|1200\n"},
                {SLEET_CONFLICT_REJECT, 1201, 1200, "1201|1202\n"}};
    for (int run = 0; run < 3; run++) {
        sleet_harness *sink = PLAIN(db, READING, .table = "backfill", BY_DEVICE,
                                    .on_conflict = runs[run].on_conflict);
        for (int i = 0; i < runs[run].count; i++) push(sink, "p", i, sleet_i64(run), sleet_null());
        FINISH(sink);
        CHECK_INT(sleet_harness_counter(sink, "failed"), runs[run].rejects);
        CHECK_TEXT(sql(db, "select count(*), sum(a) from backfill"), runs[run].totals);
    }
}

static void only_a_table_with_the_key_merges(database *db) {
    const char *const definitions[] = {", primary key (ts, device)", ", unique (device, ts, b)", "",
                                       ", unique (device)"};
    const char *const rows[] = {"2|1\n3|2\n", "2|1\n3|2\n", "1|1\n2|1\n3|2\n", "1|1\n"};
    for (size_t i = 0; i < 4; i++) {
        sql(db, scratch_printf("drop table if exists users; create table users (device text, ts "
                               "timestamptz, a integer, b integer%s)",
                               definitions[i]));
        const sleet_topology topology = {
            .components =
                SLEET_COMPONENTS({.name = "in", .fields = READING, .time = "ts", SLEET_INLET(0)},
                                 {.name = "keyed",
                                  .inputs = SLEET_INPUTS({.from = "in"}),
                                  SLEET_BOLT(sleet_forward),
                                  .streams = SLEET_STREAMS({.fields = READING, BY_DEVICE})},
                                 {.name = "out",
                                  .inputs = SLEET_INPUTS({.from = "keyed"}),
                                  SINK(db, .table = "users")})};
        sleet_job *job = job_for_test(&topology, &(sleet_options){.log_level = SLEET_LOG_ERROR});
        for (int64_t a = 1; a <= 3; a++)
            PUSH_TO(job, sleet_text("p"), sleet_timestamp(SLEET_SECONDS(a / 3)), sleet_i64(a),
                    sleet_i64(1 + a / 3));
        CHECK_OK(sleet_job_finish(job, &test_error));
        CHECK_TEXT(sql(db, "select a, b from users order by a"), rows[i]);
    }
}

static void without_a_key_each_tuple_is_a_row(database *db) {
    sleet_harness *sink = PLAIN(db, READING, .table = "unkeyed");
    for (int i = 0; i < 2; i++) push(sink, "p", 1, sleet_i64(i), sleet_null());
    FINISH(sink);
    CHECK_TEXT(sql(db, "select count(*) from unkeyed"), "2\n");

    sleet_harness *stated = NULL;
    const sleet_harness_config config = CONFIG(db, READING, false, .table = "unkeyed", BY_DEVICE);
    sleet_status status = sleet_harness_new(&config, &stated, &test_error);
    if (status == SLEET_OK) status = sleet_harness_finish(stated, &test_error);
    sleet_harness_free(stated);
    CHECK_STATUS(status, SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "the table unkeyed has no unique key on `key`");
}

/* Joins and looks up a reading of each device, `step` apart, and returns the count of rejects. */
static uint64_t ingest(const database *db, const char *table, const sleet_fields *devices,
                       sleet_duration step) {
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "in",
             .fields = SLEET_FIELDS("device", "ts", "v"),
             .time = "ts",
             SLEET_INLET(0)},
            {.name = "join", .inputs = SLEET_INPUTS({.from = "in"}), SLEET_TIME_JOIN(BY_DEVICE)},
            {.name = "sited",
             .inputs = SLEET_INPUTS({.from = "join"}),
             SLEET_BATCH_QUERY(BY_DEVICE, .store = STORE(db, .table = "sites"))},
            {.name = "out", .inputs = SLEET_INPUTS({.from = "sited"}), SINK(db, .table = table)})};
    sleet_job *job = job_for_test(&topology, &(sleet_options){.log_level = SLEET_LOG_ERROR});
    for (size_t i = 0; i < devices->count; i++)
        PUSH_TO(job, sleet_text(devices->names[i]), sleet_timestamp((sleet_time)i * step),
                sleet_u64(i));
    CHECK_OK(sleet_job_finish(job, &test_error));
    return job_count(job, "out", "failed");
}

static void distinct_rows_are_never_merged_away(database *db) {
    sql(db, "create table sites (device text, site text);"
            "insert into sites values ('p1', 'north'), ('p2', 'east'), ('p2', 'west')");
    for (int run = 0; run < 2; run++) CHECK_INT(ingest(db, "sited", SLEET_FIELDS("p1"), 0), 0);
    CHECK_TEXT(sql(db, "select site from sited"), "north\n");
    CHECK_INT(ingest(db, "sited", SLEET_FIELDS("p2"), 0), 0);
    CHECK_TEXT(sql(db, "select site from sited order by 1"), "east\nnorth\nwest\n");

    static const char columns[] = "device text, ts timestamptz, \"in\" integer, site text";
    sql(db, scratch_printf("create table narrow (%s, primary key (device, ts));"
                           "create table wide (%s, primary key (device, ts, site))",
                           columns, columns));
    CHECK_INT(ingest(db, "narrow", SLEET_FIELDS("p2"), 0), 1);
    for (int run = 0; run < 2; run++) CHECK_INT(ingest(db, "wide", SLEET_FIELDS("p2"), 0), 0);
    CHECK_TEXT(sql(db, "select count(*) from narrow union all select count(*) from wide"),
               "1\n2\n");

    CHECK_INT(ingest(db, "nanoseconds", SLEET_FIELDS("p1", "p1", "p1"), 1), 0);
    CHECK_TEXT(sql(db, "select \"in\" from nanoseconds order by 1"), "0\n1\n2\n");
}

/* Columns */

static void a_cell_that_does_not_fit_is_null_and_one_reject(database *db) {
    sleet_harness *sink = CHECKPOINTED(db, READING, .table = "misfit", BY_DEVICE);
    push(sink, "p", 1, sleet_text("ERR"), sleet_text("x"));
    push(sink, "p", 2, sleet_f64(20.5), sleet_i64(7));
    push(sink, "p", 3, sleet_f64(100.25), sleet_text("007"));
    bolt_restore(sink, 0);
    push(sink, "p", 4, sleet_text("3.5"), sleet_null());
    FINISH(sink);
    CHECK_TEXT(sql(db, "select a, b from misfit order by ts"), "|x\n20.5|7\n100.25|007\n3.5|\n");
    CHECK_TEXT(sql(db, "select max(a) from misfit"), "100.25\n");
    CHECK_INT(sleet_harness_counter(sink, "failed"), 1);
    CHECK_INT(sleet_harness_counter(sink, "failed_cells"), 1);

    sink = PLAIN(db, READING, .table = "misfit");
    push(sink, "p", 5, sleet_text("ERR"), sleet_text("kept"));
    FINISH(sink);
    const char *reject = sleet_harness_take(sink, "failed");
    CHECK_CONTAINS(reject, "\\\"a\\\" does not fit its column, and is left null");
    CHECK_CONTAINS(reject, "ERR");
    CHECK_TEXT(sql(db, "select count(a), count(b), count(*) from misfit"), "3|4|5\n");
}

static void whole_numbers_leave_room_for_decimals_under_a_view(database *db) {
    write_row(db, "viewed", sleet_i64(40), sleet_null(), 0);
    sql(db, "create view everything as select * from viewed");
    write_row(db, "viewed", sleet_f64(40.5), sleet_text("first"), 0);
    CHECK_TEXT(sql(db, "select * from everything order by a"), "40|\n40.5|first\n");
}

static void stated_types_hold(database *db) {
    sleet_harness *sink =
        PLAIN(db, SLEET_FIELDS("n", "t", "b"), .table = "stated",
              .types = SLEET_COLUMN_TYPES({"n", SLEET_COLUMN_NUMBER}, {"t", SLEET_COLUMN_TEXT},
                                          {"b", SLEET_COLUMN_BOOL}));
    PUSH(sink, 0, sleet_text("ERR"), sleet_f64(1.5), sleet_text("ON"));
    PUSH(sink, 0, sleet_text("ERR"), sleet_i64(10), sleet_i64(0));
    PUSH(sink, 0, sleet_text("007"), sleet_text("1.5b"), sleet_i64(2));
    FINISH(sink);
    CHECK_TEXT(sql(db, "select n, t, cast(b as integer) from stated order by t"),
               "|1.5|1\n7|1.5b|\n|10|0\n");
    CHECK_INT(sleet_harness_counter(sink, "failed_cells"), 3);
    CHECK_CONTAINS(
        bolt_refusal(&(sleet_harness_config[]){
            CONFIG(db, READING, false, .types = SLEET_COLUMN_TYPES({"c", SLEET_COLUMN_TEXT}))}[0]),
        "`types`: no field \"c\"");
}

static void a_key_of_numbers_may_go_on_with_names(database *db) {
    sleet_harness *sink =
        PLAIN(db, SLEET_FIELDS("device"), .table = "ids", BY_DEVICE, .batch_size = 1);
    PUSH(sink, 0, sleet_i64(7));
    PUSH(sink, 0, sleet_text("pump"));
    PUSH(sink, 0, sleet_i64(7));
    FINISH(sink);
    CHECK_TEXT(sql(db, "select * from ids order by 1"), "7\npump\n");
    CHECK_INT(sleet_harness_counter(sink, "failed"), 0);
}

static void a_table_that_the_sink_made_gains_columns(database *db) {
    write_row(db, "grown", sleet_i64(1), sleet_i64(2), 0);
    sleet_harness *sink = PLAIN(db, SLEET_FIELDS("c\"", "a"), .table = "grown");
    PUSH(sink, 0, sleet_f64(0.5), sleet_i64(3));
    FINISH(sink);
    CHECK_TEXT(sql(db, "select * from grown order by a"), "1|2|\n3||0.5\n");

    const sleet_harness_config other_key =
        CONFIG(db, SLEET_FIELDS("id", "a"), false, .table = "grown", .key = SLEET_FIELDS("id"));
    sink = NULL;
    sleet_status status = sleet_harness_new(&other_key, &sink, &test_error);
    if (status == SLEET_OK) status = sleet_harness_finish(sink, &test_error);
    sleet_harness_free(sink);
    CHECK_STATUS(status, SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "no column \"id\", which is the key or the time");
}

static void a_table_keeps_the_form_of_its_times(database *db) {
    for (int in_numbers = 0; in_numbers < 2; in_numbers++) {
        const char *table = in_numbers ? "counted" : "dated";
        sleet_harness *sink = PLAIN(db, READING, .table = table, BY_DEVICE,
                                    .time_unit = in_numbers ? SLEET_UNIT_S : 0);
        push(sink, "p", 1, sleet_i64(1), sleet_i64(2));
        FINISH(sink);

        const sleet_harness_config other_form =
            CONFIG(db, READING, false, .table = table, BY_DEVICE,
                   .time_unit = in_numbers ? 0 : SLEET_UNIT_S);
        sink = NULL;
        sleet_status status = sleet_harness_new(&other_form, &sink, &test_error);
        if (status == SLEET_OK) status = sleet_harness_finish(sink, &test_error);
        sleet_harness_free(sink);
        CHECK_STATUS(status, SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, in_numbers ? "have times there" : "\"ts\" holds times");
    }
}

static void the_database_may_refuse_a_cell_of_a_users_table(database *db) {
    sql(db, db->server.url ? "create table typed (a integer, b varchar(3))"
                           : "create table typed (a integer, b blob) strict");
    write_row(db, "typed", sleet_i64(1), sleet_text("too long"), 1);
    write_row(db, "typed", sleet_f64(2.5), sleet_text("too long"), 2);
    write_row(db, "typed", sleet_text("ERR"), sleet_null(), 1);
    CHECK_TEXT(sql(db, "select count(*), sum(a), count(b) from typed"), "3|1|0\n");
}

/* Refusals */

static void a_row_that_is_dropped_has_failed(database *db) {
    sql(db, "create table sieve (a integer, b integer)");
    sql(db,
        db->server.url
            ? "create function sift() returns trigger language plpgsql as $$ begin if new.a < 0 "
              "then return null; end if; return new; end $$; create trigger sift before insert "
              "on sieve for each row execute function sift()"
            : "create trigger sift before insert on sieve when new.a < 0 begin select "
              "raise(ignore); end");
    sleet_harness *sink = PLAIN(db, SLEET_FIELDS("a", "b"), .table = "sieve");
    for (int64_t a = 2; a >= -1; a--) PUSH(sink, 0, sleet_i64(a), sleet_null());
    FINISH(sink);
    CHECK_TEXT(sql(db, "select count(*) from sieve"), "3\n");
    CHECK_INT(sleet_harness_counter(sink, "failed"), 1);
    CHECK_CONTAINS(sleet_harness_take(sink, "failed"), "dropped the row");
}

static void foreign_keys_are_enforced(database *db) {
    sql(db, "create table parents (id integer primary key); insert into parents values (1);"
            "create table children (a integer references parents,"
            " b integer references parents deferrable initially deferred)");
    write_row(db, "children", sleet_i64(2), sleet_i64(1), 1);
    write_row(db, "children", sleet_i64(1), sleet_i64(2), 1);
    write_row(db, "children", sleet_i64(1), sleet_i64(1), 0);
    CHECK_TEXT(sql(db, "select * from children"), "1|1\n");
}

static void a_table_that_refuses_every_row_stops_the_job(database *db) {
    sql(db, "create table picky (a integer constraint negative check (a < 0))");
    for (int64_t count = 20; count <= 21; count++) {
        sleet_harness *sink = PLAIN(db, SLEET_FIELDS("a"), .table = "picky", .refusals_max = 20);
        for (int64_t a = 0; a < count; a++) PUSH(sink, 0, sleet_i64(a));
        CHECK_STATUS(sleet_harness_finish(sink, &test_error),
                     count == 20 ? SLEET_OK : SLEET_ERR_INVALID);
    }
    CHECK_CONTAINS(test_error.message, "nearly every row is refused");
    CHECK_CONTAINS(test_error.message, "negative");
}

static void keep_the_rules(database *db) {
    rows_merge_and_a_null_does_not_overwrite(db);
    a_backfill_may_be_run_twice(db);
    only_a_table_with_the_key_merges(db);
    without_a_key_each_tuple_is_a_row(db);
    distinct_rows_are_never_merged_away(db);
    a_cell_that_does_not_fit_is_null_and_one_reject(db);
    whole_numbers_leave_room_for_decimals_under_a_view(db);
    stated_types_hold(db);
    a_key_of_numbers_may_go_on_with_names(db);
    a_table_that_the_sink_made_gains_columns(db);
    a_table_keeps_the_form_of_its_times(db);
    the_database_may_refuse_a_cell_of_a_users_table(db);
    a_row_that_is_dropped_has_failed(db);
    foreign_keys_are_enforced(db);
    a_table_that_refuses_every_row_stops_the_job(db);
}
ON_BOTH(keep_the_rules)

static void sqlite_gives_an_ignored_conflict_as_failed(void) {
    database *db = sqlite_database();
    sql(db, "create table t (a unique on conflict ignore, b);"
            "create view v as select * from t; create trigger through instead of insert on v "
            "begin insert into t values (new.a, new.b); end");
    write_row(db, "t", sleet_i64(1), sleet_null(), 0);
    write_row(db, "t", sleet_i64(1), sleet_null(), 1);
    write_row(db, "v", sleet_i64(2), sleet_null(), 0);
    write_row(db, "v", sleet_i64(2), sleet_null(), 1);
}

static void a_missing_partition_is_waited_for(database *db) {
    sql(db, "create table parted (device text, ts timestamptz, a float8, b float8, primary key "
            "(device, ts)) partition by range (ts); create table january partition of parted for "
            "values from ('1970-01-01Z') to ('1970-02-01Z')");
    sleet_harness *sink =
        PLAIN(db, READING, .table = "parted", BY_DEVICE, .retry_for = SLEET_NO_TIME);
    push(sink, "p", 40 * 86400, sleet_i64(1), sleet_null());
    CHECK_STATUS(sleet_harness_finish(sink, &test_error), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "no partition of relation \"parted\" found");
    CHECK_CONTAINS(test_error.message, "1970-02-10");

    sink = PLAIN(db, READING, .table = "parted", BY_DEVICE, .batch_size = 2);
    push(sink, "p", 0, sleet_i64(1), sleet_null());
    push(sink, "p", 40 * 86400, sleet_i64(1), sleet_null());
    WAIT_UNTIL(sleet_harness_advance(sink, 0, &test_error) == SLEET_OK &&
                   sleet_harness_gauge(sink, "store_down") == 1,
               PATIENCE);
    sql(db, "create table later partition of parted default");
    FINISH(sink);
    CHECK_TEXT(sql(db, "select count(*) from parted"), "2\n");
    CHECK_INT(sleet_harness_counter(sink, "failed"), 0);
}

static void numbers_widen_rather_than_round(database *db) {
    /* As an earlier release made it. */
    sql(db, "create table old (a bigint, b text); insert into old values (40, null);"
            "comment on column old.a is 'Sleet chose this type, and widens it if need be';"
            "comment on column old.b is 'Sleet chooses a type at the first value'");
    write_row(db, "old", sleet_f64(40.5), sleet_i64(1), 0);
    CHECK_TEXT(sql(db, "select pg_typeof(a), pg_typeof(b) from old limit 1"),
               "double precision|double precision\n");
    write_row(db, "old", sleet_text("ERR"), sleet_i64(9007199254740993), 1);
    CHECK_TEXT(sql(db, "select * from old order by a"), "40|\n40.5|1\n|9007199254740993\n");

    sleet_harness *sink = NULL;
    const sleet_harness_config config =
        CONFIG(db, SLEET_FIELDS("a"), false, .table = "old",
               .types = SLEET_COLUMN_TYPES({"a", SLEET_COLUMN_TEXT}));
    sleet_status status = sleet_harness_new(&config, &sink, &test_error);
    if (status == SLEET_OK) status = sleet_harness_finish(sink, &test_error);
    sleet_harness_free(sink);
    CHECK_STATUS(status, SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "\"a\" is stated to be text, but in the table old it holds");
}

static void merging_keeps_values_whole(database *db) {
    sql(db, "create domain short as varchar(3); create table whole (device text, ts timestamptz, "
            "a short, b bytea, primary key (device, ts))");
    sleet_harness *sink = PLAIN(db, READING, .table = "whole", BY_DEVICE);
    push(sink, "p", 1, sleet_text("too long"), sleet_binary("\0\"\\", 3));
    push(sink, "p", 2, sleet_string("a\0b", 3), sleet_binary("", 0));
    push(sink, "\xff", 3, sleet_text("ok"), sleet_null());
    FINISH(sink);
    CHECK_TEXT(sql(db, "select a, b from whole order by ts"), "|\\x00225c\n|\\x\n");
    CHECK_INT(sleet_harness_counter(sink, "failed"), 3);
    CHECK_INT(sleet_harness_counter(sink, "failed_cells"), 2);
}

static void postgres_has_rules_of_its_own(void) {
    database *db = postgres_database();
    a_missing_partition_is_waited_for(db);
    numbers_widen_rather_than_round(db);
    merging_keeps_values_whole(db);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST_BOTH(keep_the_rules),
        TEST(sqlite_gives_an_ignored_conflict_as_failed),
        TEST(postgres_has_rules_of_its_own),
    };
    return RUN_SUITE("database_tables", cases, argc, argv);
}
