/* A sink whose job changes between runs. */
#include "databases.h"

#include <stdlib.h>

static sleet_harness_config sink_with(const database *db, const sleet_fields *fields) {
    sleet_database_sink_config *settings = scratch_alloc(sizeof *settings);
    *settings = (sleet_database_sink_config){.url = db->address, .table = "t"};
    sleet_harness_input *input = scratch_alloc(sizeof *input);
    *input = (sleet_harness_input){.fields = fields};
    return (sleet_harness_config){
        .bolt = {.type = db->sink, .config = settings},
        .inputs = {input, 1},
        .options = {.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR}};
}

/* The sink empties a spool once it has heard that the database has it. */
static bool has_committed(const database *db, long number) {
    size_t size;
    read_file(scratch_path(scratch_printf("state/files-bolt/spool-%ld", number % 2)), &size);
    return !size && strtol(sql(db, "select max(spool) from sleet_positions"), NULL, 10) == number;
}

/* Runs the job for one row and a checkpoint, until the database counts `number` commits. */
static sleet_status run(const database *db, long number, const sleet_fields *fields,
                        sleet_values row) {
    const sleet_harness_config config = sink_with(db, fields);
    sleet_harness *sink = NULL;
    sleet_status status = sleet_harness_new(&config, &sink, &test_error);
    if (status == SLEET_OK) status = sleet_harness_push(sink, 0, row, &test_error);
    if (status == SLEET_OK) status = sleet_harness_checkpoint(sink, &test_error);
    WAIT_UNTIL(status != SLEET_OK ||
                   (status = sleet_harness_advance(sink, 0, &test_error)) != SLEET_OK ||
                   has_committed(db, number),
               SLEET_SECONDS(30));
    sleet_harness_free(sink);
    return status;
}
#define ROW2(a, b) SLEET_VALUES(sleet_i64(a), sleet_i64(b))
#define ROW3(a, b, c) SLEET_VALUES(sleet_i64(a), sleet_i64(b), sleet_i64(c))

/* Leaves this row in the spool of a complete checkpoint, and not in the table. */
static void spool(const database *db, const sleet_fields *fields, sleet_values row) {
    sql(db, db->server.url
                ? "alter table sleet_positions add constraint stuck check (spool < 2) not valid"
                : "create trigger stuck before update on sleet_positions when new.spool > 1 "
                  "begin select raise(abort, 'stuck'); end");
    CHECK_STATUS(run(db, 2, fields, row), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "stuck");
    sql(db, db->server.url ? "alter table sleet_positions drop constraint stuck"
                           : "drop trigger stuck");
}

static void spooled_rows_keep_their_fields_when_the_stream_changes(database *db) {
    CHECK_OK(run(db, 1, SLEET_FIELDS("id", "old"), ROW2(1, 10)));
    spool(db, SLEET_FIELDS("id", "old"), ROW2(2, 20));
    CHECK_OK(run(db, 3, SLEET_FIELDS("new", "id"), ROW2(31, 3)));
    CHECK_OK(run(db, 4, SLEET_FIELDS("id", "new", "third"), ROW3(4, 41, 42)));
    CHECK_TEXT(sql(db, "select * from t order by id"), "1|10||\n2|20||\n3||31|\n4||41|42\n");
}

static void a_users_table_is_mended_by_the_statements_in_the_message(database *db) {
    sql(db, "create table t (id integer, v integer)");
    CHECK_OK(run(db, 1, SLEET_FIELDS("id", "v"), ROW2(1, 10)));
    spool(db, SLEET_FIELDS("id", "v"), ROW2(2, 20));
    const sleet_fields *wider = SLEET_FIELDS("id", "a\"b", "c");
    CHECK_STATUS(run(db, 3, wider, ROW3(3, 31, 32)), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message,
                   " ALTER TABLE \"t\" ADD COLUMN \"a\"\"b\" double precision;");
    sql(db, strstr(test_error.message, "ALTER TABLE"));
    CHECK_OK(run(db, 3, wider, ROW3(3, 31, 32)));
    CHECK_TEXT(sql(db, "select id, v, cast(c as integer) from t order by id"),
               "1|10|\n2|20|\n3||32\n");
}

static database beside(const database *db, const char *name) {
    database other = *db;
    other.address = scratch_path(name);
    if (db->server.url) {
        sql(db, scratch_printf("create database %s", name));
        other.address = other.server.url = scratch_printf(
            "%s%cdbname=%s", db->address, strchr(db->address, '?') ? '&' : '?', name);
    }
    return other;
}

static void another_database_takes_over_with_the_rows_that_still_wait(database *db) {
    const sleet_fields *fields = SLEET_FIELDS("id", "v");
    const database other = beside(db, "other");
    sql(&other, "create table sleet_positions (job text, sink text, spool bigint, primary key "
                "(job, sink))");
    CHECK_OK(run(db, 1, fields, ROW2(1, 0)));
    spool(db, fields, ROW2(2, 0));
    CHECK_OK(run(&other, 3, fields, ROW2(3, 0)));
    CHECK_OK(run(db, 4, fields, ROW2(4, 0)));
    CHECK_TEXT(sql(db, "select id from t order by id"), "1\n4\n");
    CHECK_TEXT(sql(&other, "select id from t order by id"), "2\n3\n");
}

ON_BOTH(another_database_takes_over_with_the_rows_that_still_wait)
ON_BOTH(spooled_rows_keep_their_fields_when_the_stream_changes)
ON_BOTH(a_users_table_is_mended_by_the_statements_in_the_message)

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST_BOTH(spooled_rows_keep_their_fields_when_the_stream_changes),
        TEST_BOTH(another_database_takes_over_with_the_rows_that_still_wait),
        TEST_BOTH(a_users_table_is_mended_by_the_statements_in_the_message),
    };
    return RUN_SUITE("database_changes", cases, argc, argv);
}
