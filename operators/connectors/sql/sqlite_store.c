/* The keys are joined to the table as a list of VALUES, each row with its key's index.
 *
 * SQLite converts between text and numbers by a column's declared type, so '007' may find 7 while
 * '7' does not. The join therefore takes text for text and a number for a number alone, and a key
 * that is spelt like a number is asked for in both forms. */
#include "sqlite_link.h"

#include <errno.h>
#include <sleet/sqlite.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct sqlite_store {
    sqlite_link link;
    sql_source source;
    const char *select; /* the wanted columns */
    sqlite3_stmt *join;
    size_t join_rows; /* the rows of VALUES that `join` has */
    sleet_value *row;

    const char *log_path;  /* if the file was opened as one that does not change */
    struct stat unchanged; /* how it was then */
} sqlite_store;

/* The forms of one key: forms[1] for each value whose bit is set in `twofold`. */
typedef struct key_forms {
    sleet_value forms[2][SQL_KEY_FIELDS_MAX];
    char scratch[SQL_KEY_FIELDS_MAX][SLEET_NUMBER_TEXT_MAX];
    unsigned twofold;
} key_forms;

static sleet_status read_columns(sqlite_store *self, const sleet_database_store_config *config) {
    sqlite_link *link = &self->link;
    sql_add_source(&link->sql, "SELECT * FROM ", config, false);
    SLEET_TRY(sqlite_link_prepare(link, sql_finish(&link->sql), &self->join));
    if (sqlite3_bind_parameter_count(self->join))
        return sleet_error_set(link->err, SLEET_ERR_INVALID, SQL_NO_PARAMETERS);

    SLEET_TRY(sql_source_init(&self->source, (size_t)sqlite3_column_count(self->join)));
    for (size_t i = 0; i < self->source.columns.count; i++)
        self->source.names[i] =
            sleet_arena_text(&self->source.arena, sqlite3_column_name(self->join, (int)i));
    return SLEET_OK;
}

static sleet_status open_file(sqlite_store *self, const sleet_store_call *call, const char *name,
                              int flags) {
    const sleet_database_store_config *config = call->config;
    self->link = (sqlite_link){.path = config->path, .deadline = &call->deadline, .err = call->err};
    const sleet_status status = sqlite_link_open(&self->link, name, SQLITE_OPEN_READONLY | flags);
    if (status == SLEET_ERR_NOT_FOUND && call->is_expected &&
        sqlite3_system_errno(self->link.db) == ENOENT)
        return SLEET_ERR_IO;
    SLEET_TRY(status);
    /* Otherwise a misspelt "column" in the query is taken for a string. */
    if (config->query) sqlite3_db_config(self->link.db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return read_columns(self, config);
}

/* Whether it is a file in WAL mode that nobody has open, in a folder that we may not write to.
 * SQLite cannot make the log's files there, and so reads it only with immutable=1. */

static bool needs_immutable(const sqlite_store *self, sleet_status status) {
    const int code = sqlite3_extended_errcode(self->link.db);
    const char *path = sqlite3_db_filename(self->link.db, "main");
    return status != SLEET_OK && (code == SQLITE_READONLY_DIRECTORY || code == SQLITE_CANTOPEN) &&
           path && *path && access(sqlite3_filename_wal(path), F_OK) != 0;
}

static sleet_status open_as_immutable(sqlite_store *self, const sleet_store_call *call) {
    const char *path = sqlite3_db_filename(self->link.db, "main");
    self->log_path = sleet_arena_text(&self->source.arena, sqlite3_filename_wal(path));
    if (stat(path, &self->unchanged) != 0) self->unchanged = (struct stat){0};

    sql_text *text = &self->link.sql;
    sql_add(text, "file:");
    for (; *path; path++) sql_add(text, "%%%02x", (unsigned char)*path);
    sql_add(text, "?immutable=1");
    const char *uri = sleet_arena_text(&self->source.arena, sql_finish(text));
    if (!uri || !self->log_path) return SLEET_ERR_MEMORY;
    sqlite_link_close(&self->link);
    return open_file(self, call, uri, SQLITE_OPEN_URI);
}

static bool immutable_file_changed(const sqlite_store *self) {
    struct stat now;
    return self->log_path &&
           (access(self->log_path, F_OK) == 0 || stat(self->link.path, &now) != 0 ||
            now.st_size != self->unchanged.st_size ||
            now.st_mtim.tv_sec != self->unchanged.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != self->unchanged.st_mtim.tv_nsec);
}

static sleet_status connect(const sleet_store_call *call) {
    sqlite_store *self = call->connection;
    const sleet_database_store_config *config = call->config;
    const sleet_status status = open_file(self, call, config->path, 0);
    SLEET_TRY(needs_immutable(self, status) ? open_as_immutable(self, call) : status);
    SLEET_TRY(sql_source_resolve(&self->source, call, &self->link.sql));
    sleet_arena *arena = &self->source.arena;
    self->select = sleet_arena_text(arena, sql_finish(&self->link.sql));
    self->row = sleet_arena_alloc(arena, sleet_fields_count(call->columns), sizeof *self->row);
    return self->select && self->row ? SLEET_OK : SLEET_ERR_MEMORY;
}

static void disconnect(void *connection) {
    sqlite_store *self = connection;
    sqlite3_finalize(self->join);
    sqlite_link_close(&self->link);
    sleet_arena_release(&self->source.arena);
}

static sleet_status describe(const sleet_store_call *call, sleet_arena *arena,
                             const sleet_fields **columns) {
    return sql_source_describe(&((sqlite_store *)call->connection)->source, call, arena, columns);
}

/* Keeps the last statement if it is of about the right size: rows that stay null find nothing. */
static sleet_status prepare_join(sqlite_store *self, const sleet_store_call *call, size_t rows) {
    const size_t width = call->key->count + 1;
    const size_t most =
        (size_t)sqlite3_limit(self->link.db, SQLITE_LIMIT_VARIABLE_NUMBER, -1) / width;
    if (rows > most) rows = most;
    if (self->join_rows >= rows && self->join_rows <= 2 * rows) return SLEET_OK;

    sql_text *sql = &self->link.sql;
    sql_add(sql, "SELECT v.column1%s FROM (VALUES (?", self->select);
    for (size_t i = 1; i < rows * width; i++)
        sql_add_bytes(sql, i % width ? ",?" : "),(?", i % width ? 2 : 4);
    sql_add_source(sql, ")) AS v CROSS JOIN ", call->config, false);
    for (size_t i = 0; i < call->key->count; i++) {
        const char *column = self->source.names[self->source.key[i]];
        sql_add_name(sql, i ? " AND t." : " ON t.", column);
        sql_add(sql, " = v.column%zu AND (typeof(v.column%zu) = 'text') = (typeof(", i + 2, i + 2);
        sql_add_name(sql, "t.", column);
        sql_add(sql, ") = 'text')");
    }
    self->join_rows = rows;
    return sqlite_link_prepare(&self->link, sql_finish(sql), &self->join);
}

static void find_forms(sleet_values key, key_forms *out) {
    out->twofold = 0;
    for (size_t i = 0; i < key.count; i++) {
        const sleet_value *value = &key.items[i];
        const sleet_str spelling = sleet_store_spell(value, out->scratch[i]);
        sleet_value *number = &out->forms[1][i];
        out->forms[0][i] = *value;
        if (value->type == SLEET_BINARY || !sql_spells_number(spelling, number)) continue;
        out->forms[0][i] = sleet_string(spelling.data, spelling.size);
        if (number->type != SLEET_U64) out->twofold |= 1U << i;
    }
}

static sleet_value value_at(sqlite3_stmt *join, int column) {
    const int type = sqlite3_column_type(join, column);
    if (type == SQLITE_NULL) return sleet_null();
    if (type == SQLITE_INTEGER) return sleet_i64(sqlite3_column_int64(join, column));
    if (type == SQLITE_FLOAT) return sleet_f64(sqlite3_column_double(join, column));
    const void *data =
        type == SQLITE_TEXT ? sqlite3_column_text(join, column) : sqlite3_column_blob(join, column);
    const size_t size = (size_t)sqlite3_column_bytes(join, column);
    return type == SQLITE_TEXT ? sleet_string(data, size) : sleet_binary(size ? data : "", size);
}

static sleet_status run_join(sqlite_store *self, sleet_store_call *call) {
    int code;
    while ((code = sqlite3_step(self->join)) == SQLITE_ROW) {
        for (size_t i = 0; i < call->columns->count; i++)
            self->row[i] = value_at(self->join, (int)i + 1);
        SLEET_TRY(sleet_store_answer(call, (size_t)sqlite3_column_int64(self->join, 0), self->row));
    }
    SLEET_TRY(sqlite_link_check(&self->link, code));
    sqlite3_reset(self->join);
    sqlite3_clear_bindings(self->join);
    return SLEET_OK;
}

static sleet_status bind_row(sqlite_store *self, size_t row, size_t key_index, size_t key_width,
                             const key_forms *key, unsigned as_numbers) {
    const int first = (int)(row * (key_width + 1)) + 1;
    int code = sqlite3_bind_int64(self->join, first, (sqlite3_int64)key_index);
    for (size_t i = 0; i < key_width && code == SQLITE_OK; i++) {
        const sleet_value *form = &key->forms[as_numbers >> i & 1][i];
        const int parameter = first + 1 + (int)i;
        if (form->type == SLEET_STRING && form->data == key->scratch[i])
            code = sqlite3_bind_text(self->join, parameter, form->data, (int)form->size,
                                     SQLITE_TRANSIENT);
        else
            code = sqlite_link_bind(self->join, parameter, form);
    }
    return sqlite_link_check(&self->link, code);
}

/* Opens the file again if it was replaced, or has changed though it was opened as immutable. The
 * old connection would go on giving the old rows. */
static sleet_status follow_file(sleet_store_call *call) {
    sqlite_store *self = call->connection;
    if (!sqlite_link_has_moved(&self->link) && !immutable_file_changed(self)) return SLEET_OK;
    disconnect(self);
    *self = (sqlite_store){0};
    return connect(call);
}

static sleet_status join_keys(sleet_store_call *call, const sleet_values *keys, size_t count) {
    sqlite_store *self = call->connection;
    key_forms key = {0};
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        find_forms(keys[i], &key);
        rows += (size_t)1 << __builtin_popcount(key.twofold);
    }
    SLEET_TRY(prepare_join(self, call, rows));

    size_t bound = 0;
    for (size_t i = 0; i < count; i++) {
        find_forms(keys[i], &key);
        for (unsigned as_numbers = 0; as_numbers <= key.twofold; as_numbers++) {
            if (as_numbers & ~key.twofold) continue;
            SLEET_TRY(bind_row(self, bound++, i, keys[i].count, &key, as_numbers));
            if (bound < self->join_rows) continue;
            SLEET_TRY(run_join(self, call));
            bound = 0;
        }
    }
    return bound ? run_join(self, call) : SLEET_OK;
}

static sleet_status query(sleet_store_call *call, const sleet_values *keys, size_t count) {
    const sqlite_store *self = call->connection;
    SLEET_TRY(follow_file(call));
    const sleet_status status = join_keys(call, keys, count);
    if (!immutable_file_changed(self)) return status;
    return sleet_error_set(call->err, SLEET_ERR_IO, "%s changed while it was read",
                           self->link.path);
}

const sleet_store_type sleet_sqlite_store = {
    .name = "SQLite",
    .config_size = sizeof(sleet_database_store_config),
    .keep_config = sql_store_keep_config,
    .check = sql_store_check,
    .connection_size = sizeof(sqlite_store),
    .connect = connect,
    .disconnect = disconnect,
    .describe = describe,
    .query = query,
};
