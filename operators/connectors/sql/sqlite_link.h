/* A SQLite connection whose waits and queries end at a deadline. */
#ifndef SQL_SQLITE_LINK_H
#define SQL_SQLITE_LINK_H

#include "sql.h"

#include <sqlite3.h>

/* The caller fills in the first three members. */
typedef struct sqlite_link {
    const char *path;
    const sleet_deadline *deadline;
    sleet_error *err;
    sqlite3 *db;
    sql_text sql;
} sqlite_link;

/* `name` is the path, or a URI for it. sqlite_link_close follows even a failure. Statements are
 * finalized before it. */
sleet_status sqlite_link_open(sqlite_link *link, const char *name, int flags);
void sqlite_link_close(sqlite_link *link);

/* Whether the path no longer names the file that is open. */
bool sqlite_link_has_moved(const sqlite_link *link);

/* The status for a result code, with a message if it is an error. */
sleet_status sqlite_link_check(sqlite_link *link, int code);

/* Finalizes what was in `statement`. A NULL `sql` means that memory ran out. */
sleet_status sqlite_link_prepare(sqlite_link *link, const char *sql, sqlite3_stmt **statement);

/* A string or a binary is borrowed until the parameter is bound again. */
int sqlite_link_bind(sqlite3_stmt *statement, int parameter, const sleet_value *value);

#endif
