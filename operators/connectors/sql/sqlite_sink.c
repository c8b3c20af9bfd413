#include "sink.h"
#include "sqlite_link.h"

#include <limits.h>
#include <sleet/sqlite.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* In WAL mode a database has two more files, which stay behind when it is renamed. */
enum { SIDE_FILE_INDEX, SIDE_FILE_LOG, SIDE_FILE_COUNT };
static const char *const side_suffixes[] = {[SIDE_FILE_INDEX] = "-shm", [SIDE_FILE_LOG] = "-wal"};

typedef struct side_file {
    char path[PATH_MAX];
    ino_t inode; /* 0 if there is no such file */
} side_file;

typedef struct sqlite_sink {
    sqlite_link link;
    const sink_target *target;
    sqlite3_stmt *statement, *insert;
    side_file side_files[SIDE_FILE_COUNT]; /* those that this connection has open */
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

static sleet_status run(sqlite_sink *self, const char *sql) {
    return execute(self, sql, NULL, 0, NULL);
}

static sleet_status begin(void *connection) {
    return run(connection, "BEGIN IMMEDIATE");
}

/* A file that is moved */

/* All zeros if there is no such file. */
static struct stat about_file(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 ? about : (struct stat){0};
}

static void note_side_files(sqlite_sink *self) {
    for (size_t i = 0; i < SIDE_FILE_COUNT; i++) {
        side_file *file = &self->side_files[i];
        snprintf(file->path, sizeof file->path, "%s%s", sqlite3_db_filename(self->link.db, "main"),
                 side_suffixes[i]);
        file->inode = about_file(file->path).st_ino;
    }
}

/* SQLite deletes a log that it finds beside an empty database, at the first read. */
static sleet_status check_for_orphaned_log(const sqlite_sink *self) {
    const char *path = sqlite3_db_filename(self->link.db, "main"),
               *log = sqlite3_filename_wal(path);
    if (!log || !about_file(log).st_size || about_file(path).st_size) return SLEET_OK;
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
        if (file->inode && about_file(file->path).st_ino == file->inode) unlink(file->path);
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
    SLEET_TRY(sqlite_link_open(&self->link, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
    SLEET_TRY(check_for_orphaned_log(self));

    int64_t pages = 0;
    SLEET_TRY(execute(self, "PRAGMA page_count", NULL, 0, &pages));
    if (!pages) SLEET_TRY(run(self, "PRAGMA journal_mode = WAL"));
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
}

/* Rows */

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
    SLEET_TRY(run(self, sql_finish(sql)));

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
    .linger = SLEET_MILLIS(100), /* the lock is on the whole file */
    .connection_size = sizeof(sqlite_sink),
    .connect = connect,
    .disconnect = disconnect,
    .begin = begin,
    .execute = execute,
    .fit = fit,
    .insert = insert,
    .has_moved = has_moved,
    .leave_moved = leave_moved,
};

static sleet_status open_task(sleet_context *ctx) {
    return sink_open(ctx, &driver);
}

const sleet_operator sleet_sqlite_sink_operator =
    SINK_OPERATOR("sqlite_sink", sink_declare, open_task);
