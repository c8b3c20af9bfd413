#include "sink.h"
#include "sqlite_link.h"

#include <sleet/sqlite.h>

typedef struct sqlite_sink {
    sqlite_link link;
    const sink_target *target;
    sqlite3_stmt *statement, *insert;
} sqlite_sink;

static sleet_status execute(void *connection, const char *sql, const char *const *parameters,
                            size_t count, int64_t *number) {
    sqlite_sink *self = connection;
    SLEET_TRY(sqlite_link_prepare(&self->link, sql, &self->statement));
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_text(self->statement, (int)i + 1, parameters[i], -1, SQLITE_STATIC);
    int code;
    while ((code = sqlite3_step(self->statement)) == SQLITE_ROW)
        if (number) *number = sqlite3_column_int64(self->statement, 0);
    return sqlite_link_check(&self->link, code);
}

/* A new file gets a write-ahead log, so that readers and the job never wait for each other. */
static sleet_status connect(void *connection, sink_target *target) {
    sqlite_sink *self = connection;
    self->target = target;
    self->link =
        (sqlite_link){.path = target->address, .deadline = &target->deadline, .err = &target->err};
    SLEET_TRY(sqlite_link_open(&self->link, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));

    int64_t pages = 0;
    SLEET_TRY(execute(self, "PRAGMA page_count", NULL, 0, &pages));
    if (!pages) SLEET_TRY(execute(self, "PRAGMA journal_mode = WAL", NULL, 0, NULL));
    return execute(self, "PRAGMA synchronous = EXTRA", NULL, 0, NULL);
}

static void disconnect(void *connection) {
    sqlite_sink *self = connection;
    sqlite3_finalize(self->statement);
    sqlite3_finalize(self->insert);
    sqlite_link_close(&self->link);
}

static void add_table_and_columns(sql_text *sql, const char *verb, const sink_target *target) {
    sql_add_name(sql, verb, target->table);
    for (size_t i = 0; i < target->fields->count; i++)
        sql_add_name(sql, i ? ", " : " (", target->fields->names[i]);
    sql_add(sql, ")");
}

/* A column with no declared type keeps every value as it is. Any type would convert some: INTEGER
 * turns "007" into 7, and TEXT rounds decimals. */
static sleet_status fit(void *connection, sink_rows rows) {
    (void)rows;
    sqlite_sink *self = connection;
    sql_text *sql = &self->link.sql;
    add_table_and_columns(sql, "CREATE TABLE IF NOT EXISTS ", self->target);
    SLEET_TRY(execute(self, sql_finish(sql), NULL, 0, NULL));

    add_table_and_columns(sql, "INSERT INTO ", self->target);
    for (size_t i = 0; i < self->target->fields->count; i++) sql_add(sql, i ? ", ?" : " VALUES (?");
    sql_add(sql, ")");
    return sqlite_link_prepare(&self->link, sql_finish(sql), &self->insert);
}

static sleet_status insert_row(sqlite_sink *self, const sleet_value *row) {
    int code = SQLITE_OK;
    for (size_t i = 0; i < self->target->fields->count && code == SQLITE_OK; i++)
        code = sqlite_link_bind(self->insert, (int)i + 1, &row[i]);
    if (code == SQLITE_OK) code = sqlite3_step(self->insert);

    const bool refused = code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH ||
                         code == SQLITE_TOOBIG || code == SQLITE_ERROR;
    const sleet_status status =
        refused ? sleet_error_set(self->link.err, SLEET_NACK, "%s", sqlite3_errmsg(self->link.db))
                : sqlite_link_check(&self->link, code);
    sqlite3_reset(self->insert);
    if (!refused || !sqlite3_get_autocommit(self->link.db)) return status;
    return sleet_error_set(self->link.err, SLEET_ERR_INVALID,
                           "%s: the table answers a bad row with ROLLBACK, which would take other "
                           "rows with it; use ABORT (%s)",
                           self->link.path, self->link.err->message);
}

static sleet_status insert(void *connection, sink_rows rows) {
    sqlite_sink *self = connection;
    for (size_t i = 0; i < rows.count; i++)
        SLEET_TRY(insert_row(self, rows.cells + i * self->target->fields->count));
    return SLEET_OK;
}

static const sink_driver driver = {
    .begin = "BEGIN IMMEDIATE",
    .linger = SLEET_MILLIS(100), /* the lock is on the whole file */
    .connection_size = sizeof(sqlite_sink),
    .connect = connect,
    .disconnect = disconnect,
    .execute = execute,
    .fit = fit,
    .insert = insert,
};

static sleet_status open_task(sleet_context *ctx) {
    return sink_open(ctx, &driver);
}

const sleet_operator sleet_sqlite_sink_operator =
    SINK_OPERATOR("sqlite_sink", sink_declare, open_task);
