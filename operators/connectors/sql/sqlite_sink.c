#include "../path.h"
#include "sink.h"
#include "sqlite_table.h"

#include <sleet/sqlite.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A STRICT table's refusal of a value, which headers before 3.37 do not name. */
enum { CONSTRAINT_DATATYPE = SQLITE_CONSTRAINT | 12 << 8 };

static const char *const side_suffixes[] = {[SIDE_FILE_INDEX] = "-shm", [SIDE_FILE_LOG] = "-wal"};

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

static sleet_status run(sqlite_sink *self, const char *sql) {
    return execute(self, sql, NULL, 0, NULL);
}

static sleet_status begin(void *connection) {
    return run(connection, "BEGIN IMMEDIATE");
}

/* A file that is moved */

/* All zeros if there is no such file. */
static struct stat stat_file(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 ? about : (struct stat){0};
}

static void note_side_files(sqlite_sink *self) {
    for (size_t i = 0; i < SIDE_FILE_COUNT; i++) {
        side_file *file = &self->side_files[i];
        snprintf(file->path, sizeof file->path, "%s%s", sqlite3_db_filename(self->link.db, "main"),
                 side_suffixes[i]);
        file->inode = stat_file(file->path).st_ino;
    }
}

/* SQLite deletes a log that it finds beside an empty database, at the first read. */
static sleet_status check_for_orphaned_log(const sqlite_sink *self) {
    const char *path = sqlite3_db_filename(self->link.db, "main"),
               *log = sqlite3_filename_wal(path);
    if (!log || !stat_file(log).st_size || stat_file(path).st_size) return SLEET_OK;
    return sleet_error_set(
        self->link.err, SLEET_ERR_STATE,
        "%s is left from a database that was moved or deleted, and may hold its "
        "last rows. Rename it to go with that file, as in old.db-wal, or delete it",
        log);
}

static bool has_moved(void *connection) {
    const sqlite_sink *self = connection;
    return sqlite_link_has_moved(&self->link);
}

/* The checkpoint copies the log into the database through the open descriptors, so it needs no
 * name. A new database must not find the old side files, which readers may still be using. Another
 * sink may have replaced them already; the write lock keeps it from doing so meanwhile. */
static sleet_status leave_moved(void *connection) {
    sqlite_sink *self = connection;
    SLEET_TRY(sqlite_link_check(
        &self->link,
        sqlite3_wal_checkpoint_v2(self->link.db, "main", SQLITE_CHECKPOINT_FULL, NULL, NULL)));
    SLEET_TRY(begin(self));
    for (const side_file *file = self->side_files; file < self->side_files + SIDE_FILE_COUNT;
         file++)
        if (file->inode && stat_file(file->path).st_ino == file->inode) unlink(file->path);
    return run(self, "ROLLBACK");
}

/* Connecting */

/* A new file gets a write-ahead log, so that readers and the job never wait for each other. The log
 * is copied into the database after each commit, so that the file has its rows if it is moved. */
static sleet_status connect(void *connection, sink_target *target) {
    sqlite_sink *self = connection;
    self->target = target;
    self->link =
        (sqlite_link){.path = target->address, .deadline = &target->deadline, .err = &target->err};
    SLEET_TRY(sleet_table_new(sizeof(value_kinds), &self->column_kinds));
    SLEET_TRY(
        sqlite_link_open(&self->link, target->address, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
    SLEET_TRY(check_for_orphaned_log(self));

    int64_t pages = 0;
    SLEET_TRY(execute(self, "PRAGMA page_count", NULL, 0, &pages));
    if (!pages) SLEET_TRY(run(self, "PRAGMA journal_mode = WAL"));
    SLEET_TRY(run(self, "PRAGMA foreign_keys = ON"));
    SLEET_TRY(run(self, "PRAGMA synchronous = EXTRA"));
    SLEET_TRY(run(self, "PRAGMA wal_autocheckpoint = 1"));
    SLEET_TRY(run(self, "PRAGMA page_count")); /* a read, which opens a new file's log */
    note_side_files(self);
    return SLEET_OK;
}

static void disconnect(void *connection) {
    sqlite_sink *self = connection;
    sqlite3_finalize(self->statement);
    sqlite3_finalize(self->insert);
    sqlite_link_close(&self->link);
    sleet_table_free(self->column_kinds);
}

/* Rows */

/* Keeps the statement for as long as the table is described alike. */
static sleet_status prepare_insert(sqlite_sink *self, const sink_table *table, size_t width) {
    sql_text *sql = &self->link.sql;
    table_add_into(table, sql, "INSERT INTO ", TABLE_ALIAS);
    for (size_t i = 0; i < width; i++) sql_add(sql, i ? ", ?" : " VALUES (?");
    sql_add(sql, ")");
    if (table->merges) table_add_merge(table, sql);
    const char *text = sql_finish(sql);
    if (text && self->insert && strcmp(sqlite3_sql(self->insert), text) == 0) return SLEET_OK;
    return sqlite_link_prepare(&self->link, text, &self->insert);
}

/* SQLite has one code for all that can go wrong in an expression, so only its words tell. */
static bool is_rows_fault(sqlite3 *db, int code, refusal_cause *cause) {
    const int detail = sqlite3_extended_errcode(db);
    const char *words = sqlite3_errmsg(db);
    if (detail == SQLITE_CONSTRAINT_UNIQUE || detail == SQLITE_CONSTRAINT_PRIMARYKEY)
        *cause = REFUSED_CONFLICT;
    else if (detail == CONSTRAINT_DATATYPE)
        *cause = REFUSED_VALUE;
    if (code == SQLITE_ERROR)
        return strcmp(words, "malformed JSON") == 0 || strcmp(words, "integer overflow") == 0;
    return code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG;
}

/* A statement that has succeeded may still have dropped its row, or doomed the commit. A view's
 * triggers do its writing, and only the total counts their changes. */
static sleet_status check_written(sqlite_sink *self, int total_before, refusal_cause *cause) {
    sqlite3 *db = self->link.db;
    int broken_keys = 0, unused;
    sqlite3_db_status(db, SQLITE_DBSTATUS_DEFERRED_FKS, &broken_keys, &unused, 0);
    if (broken_keys)
        return sleet_error_set(self->link.err, SLEET_NACK, "FOREIGN KEY constraint failed");
    if (self->is_view ? sqlite3_total_changes(db) != total_before : sqlite3_changes(db) > 0)
        return SLEET_OK;
    if (!self->has_triggers) *cause = REFUSED_CONFLICT;
    return sleet_error_set(self->link.err, SLEET_NACK,
                           "a trigger or ON CONFLICT IGNORE dropped the row");
}

static sleet_status insert_row(sqlite_sink *self, const sleet_value *row, refusal_cause *cause) {
    sqlite3 *db = self->link.db;
    const int total_before = sqlite3_total_changes(db);
    int code = SQLITE_OK;
    for (size_t i = 0; i < self->target->shape.fields->count && code == SQLITE_OK; i++)
        code = sqlite_link_bind(self->insert, (int)i + 1, &row[i]);
    if (code == SQLITE_OK) code = sqlite3_step(self->insert);

    const bool refused = code != SQLITE_DONE && is_rows_fault(db, code, cause);
    const sleet_status status =
        refused ? sleet_error_set(self->link.err, SLEET_NACK, "%s", sqlite3_errmsg(db))
                : sqlite_link_check(&self->link, code);
    sqlite3_reset(self->insert);
    if (status == SLEET_OK) return check_written(self, total_before, cause);
    if (!refused || !sqlite3_get_autocommit(db)) return status;
    return sleet_error_set(self->link.err, SLEET_ERR_INVALID,
                           "%s: the table answers a bad row with ROLLBACK, which would take other "
                           "rows with it; use ABORT (%s)",
                           self->link.path, self->link.err->message);
}

static sleet_status insert(void *connection, const sink_table *table, sink_rows rows,
                           refusal_cause *cause) {
    sqlite_sink *self = connection;
    *cause = REFUSED_ROW;
    SLEET_TRY(prepare_insert(self, table, rows.width));
    for (size_t i = 0; i < rows.count; i++) SLEET_TRY(insert_row(self, rows_at(rows, i), cause));
    return SLEET_OK;
}

static const sink_driver driver = {
    .time_step = 1,
    .linger = SLEET_MILLIS(100), /* the lock is on the whole file */
    .connection_size = sizeof(sqlite_sink),
    .connect = connect,
    .disconnect = disconnect,
    .begin = begin,
    .execute = execute,
    .describe = sqlite_table_describe,
    .create = sqlite_table_create,
    .add_column = sqlite_table_add_column,
    .retype = sqlite_table_retype,
    .insert = insert,
    .has_moved = has_moved,
    .leave_moved = leave_moved,
};

static sleet_status declare(sleet_context *ctx) {
    SLEET_TRY(sink_declare(ctx));
    const sleet_database_sink_config *config = sleet_config(ctx);
    return sink_declare_place(ctx, path_canonical(ctx, config->url));
}

static sleet_status open_task(sleet_context *ctx) {
    const sleet_database_sink_config *config = sleet_config(ctx);
    return sink_open(ctx, &driver, path_canonical(ctx, config->url));
}

const sleet_operator sleet_sqlite_sink_operator = SINK_OPERATOR("sqlite_sink", declare, open_task);
