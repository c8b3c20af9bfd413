#include "sqlite_link.h"

enum { STEPS_BETWEEN_CHECKS = 20000 };

static int has_expired(void *argument) {
    const sqlite_link *link = argument;
    return sleet_deadline_left(link->deadline) == 0;
}

static int wait_for_lock(void *argument, int waits) {
    const sqlite_link *link = argument;
    const sleet_deadline pause =
        sleet_deadline_after(SLEET_MILLIS(waits < 10 ? waits + 1 : 10), link->deadline->cancel_fd);
    sleet_deadline_wait(&pause, -1, SLEET_READABLE);
    return !has_expired(argument);
}

static sleet_status status_of(int code) {
    switch (code & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE: return SLEET_OK;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_INTERRUPT: return SLEET_ERR_TIMEOUT;
    case SQLITE_IOERR:
    case SQLITE_PROTOCOL: return SLEET_ERR_IO;
    case SQLITE_CANTOPEN: return SLEET_ERR_NOT_FOUND;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return SLEET_ERR_MALFORMED;
    case SQLITE_FULL: return SLEET_ERR_LIMIT;
    case SQLITE_NOMEM: return SLEET_ERR_MEMORY;
    default: return SLEET_ERR_INVALID;
    }
}

sleet_status sqlite_link_check(sqlite_link *link, int code) {
    const sleet_status status = status_of(code);
    if (status == SLEET_OK) return status;
    const char *cause = sqlite3_errmsg(link->db);
    if (code == SQLITE_INTERRUPT) cause = "no answer within `timeout`";
    if (code == SQLITE_CANTOPEN && sqlite3_system_errno(link->db))
        cause = strerror(sqlite3_system_errno(link->db));
    return sleet_error_set(link->err, status, "%s: %s", link->path, cause);
}

sleet_status sqlite_link_open(sqlite_link *link, const char *name, int flags) {
    const int code = sqlite3_open_v2(name, &link->db, flags | SQLITE_OPEN_NOMUTEX, NULL);
    SLEET_TRY(sqlite_link_check(link, code));
    sqlite3_busy_handler(link->db, wait_for_lock, link);
    sqlite3_progress_handler(link->db, STEPS_BETWEEN_CHECKS, has_expired, link);
    return SLEET_OK;
}

void sqlite_link_close(sqlite_link *link) {
    sqlite3_close(link->db);
    sql_release(&link->sql);
}

bool sqlite_link_has_moved(const sqlite_link *link) {
    int moved = 0;
    if (link->db) sqlite3_file_control(link->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

sleet_status sqlite_link_prepare(sqlite_link *link, const char *sql, sqlite3_stmt **statement) {
    if (!sql) return SLEET_ERR_MEMORY;
    sqlite3_finalize(*statement);
    return sqlite_link_check(link, sqlite3_prepare_v2(link->db, sql, -1, statement, NULL));
}

static int bind_spelling(sqlite3_stmt *statement, int parameter, const sleet_value *value) {
    char scratch[SLEET_NUMBER_TEXT_MAX];
    const sleet_str text = sleet_store_spell(value, scratch);
    if (value->type == SLEET_BINARY)
        return sqlite3_bind_blob(statement, parameter, text.data, (int)text.size, SQLITE_STATIC);
    return sqlite3_bind_text(statement, parameter, text.data, (int)text.size,
                             text.data == scratch ? SQLITE_TRANSIENT : SQLITE_STATIC);
}

/* Whole seconds get three decimals too, so that times sort as text down to the millisecond. */
static int bind_time(sqlite3_stmt *statement, int parameter, sleet_time time) {
    char text[SLEET_TIME_TEXT_MAX];
    const size_t length = sleet_time_format(time, text);
    if (!strchr(text, '.')) memcpy(text + length - 1, ".000Z", sizeof ".000Z");
    return sqlite3_bind_text(statement, parameter, text, -1, SQLITE_TRANSIENT);
}

int sqlite_link_bind(sqlite3_stmt *statement, int parameter, const sleet_value *value) {
    switch (value->type) {
    case SLEET_NULL: return sqlite3_bind_null(statement, parameter);
    case SLEET_F64: return sqlite3_bind_double(statement, parameter, value->f64);
    case SLEET_TIME: return bind_time(statement, parameter, value->time);
    case SLEET_STRING:
    case SLEET_BINARY: return bind_spelling(statement, parameter, value);
    default:
        if (value->type == SLEET_U64 && value->u64 > INT64_MAX)
            return bind_spelling(statement, parameter, value);
        return sqlite3_bind_int64(statement, parameter, value->i64);
    }
}
