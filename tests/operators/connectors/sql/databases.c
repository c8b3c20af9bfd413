#include "databases.h"

#include <sleet/postgres.h>
#include <sleet/sqlite.h>

database *sqlite_database(void) {
    database *db = scratch_alloc(sizeof *db);
    *db = (database){.address = scratch_path("test.db"),
                     .store = &sleet_sqlite_store,
                     .sink = &sleet_sqlite_sink_operator};
    return db;
}

database *postgres_database(void) {
    database *db = scratch_alloc(sizeof *db);
    *db = (database){.store = &sleet_postgres_store, .sink = &sleet_postgres_sink_operator};
    server_start_postgres(&db->server);
    db->address = db->server.url;
    return db;
}

const char *sql(const database *db, const char *statements) {
    if (db->server.url) return server_ask(&db->server, statements);
    const process *shell = RUN("sqlite3", "-init", "/dev/null", "-batch", "-cmd", ".timeout 20000",
                               db->address, statements);
    CHECK_EXIT(shell, 0);
    return process_out(shell);
}
