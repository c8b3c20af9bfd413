/* The PostgreSQL store and sink behind a pooler, which shares one session among all its clients. */
#include "databases.h"

#include "operators/batch_query/counting.h"

static database *pooled_database(const char *setup) {
    const database *direct = postgres_database();
    sql(direct, setup);
    database *pooled = scratch_alloc(sizeof *pooled);
    *pooled = *direct;
    server_start_pgbouncer(&pooled->server, &direct->server);
    pooled->address = pooled->server.url;
    return pooled;
}

/* What the next program finds in the session. */
static const char *session_state(const database *db) {
    return sql(db, "select pg_backend_pid(); select name, setting from pg_settings order by name;"
                   "select statement from pg_prepared_statements");
}

#define LOOKUP(db, select) \
    lookup_for_test( \
        &(sleet_lookup_config){.store = STORE(db, .query = (select)), .key = SLEET_FIELDS("id")})

static void a_lookup_leaves_the_session_as_it_was(void) {
    const database *db = pooled_database("create table t (id int, v text)");
    const char *before = session_state(db);
    sleet_lookup *lookup = LOOKUP(db, "select * from t");
    CHECK_TEXT(ASK(lookup, sleet_i64(1)), "missing ");
    CHECK_TEXT(session_state(db), before);
    sql(db, "insert into t values (2, 'written')");
    CHECK_TEXT(ASK(lookup, sleet_i64(2)), "'written' ");
}

static void each_lookup_brings_its_own_settings(void) {
    const database *db = pooled_database("select");
    sleet_lookup *lookup = LOOKUP(
        db, "select generate_series(1, 2) id, 0.1::float8 + 0.2 sum,"
            " current_setting('transaction_read_only') || ' ' || current_setting('bytea_output')");
    CHECK_TEXT(ASK(lookup, sleet_i64(1)), "0.30000000000000004,'on hex' ");
    sql(db, "discard all; set extra_float_digits = -5; set bytea_output = 'escape'");
    CHECK_TEXT(ASK(lookup, sleet_i64(2)), "0.30000000000000004,'on hex' ");
}

static void a_sink_has_its_settings_in_each_transaction_and_leaves_none(void) {
    const database *db = pooled_database(
        "alter database postgres set synchronous_commit = off;"
        "create table t (id int, durable text default current_setting('synchronous_commit'))");
    const char *before = session_state(db);
    const sleet_topology topology = {
        .name = "pooled",
        .components = SLEET_COMPONENTS(
            {.name = "ids", COUNTING(.count = 1000)},
            {.name = "t", .inputs = SLEET_INPUTS({.from = "ids"}), SINK(db, .table = NULL)})};
    const char *const states[] = {NULL, scratch_path("state")};
    for (size_t i = 0; i < 2; i++) {
        sleet_job *job = job_for_test(&topology, &(sleet_options){.state = states[i]});
        CHECK_OK(sleet_job_finish(job, &test_error));
        CHECK_TEXT(session_state(db), before);
    }
    CHECK_TEXT(sql(db, "select durable, count(*) from t group by durable"), "on|2000\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_lookup_leaves_the_session_as_it_was),
        TEST(each_lookup_brings_its_own_settings),
        TEST(a_sink_has_its_settings_in_each_transaction_and_leaves_none),
    };
    return RUN_SUITE("pgbouncer", cases, argc, argv);
}
