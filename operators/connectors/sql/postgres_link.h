/* A PostgreSQL connection that waits only in poll, up to a deadline. Against a frozen server
 * neither statement_timeout nor PQcancel returns.
 *
 * Nothing that it sets outlives a transaction. A pooler such as PgBouncer may give the server's
 * session to another program after each one, and give this connection another session. */
#ifndef SQL_POSTGRES_LINK_H
#define SQL_POSTGRES_LINK_H

#include "sql.h"

#include <libpq-fe.h>

/* The object ids of built-in types, which never change. */
enum {
    POSTGRES_BOOL = 16,
    POSTGRES_BYTEA = 17,
    POSTGRES_INT8 = 20,
    POSTGRES_INT2 = 21,
    POSTGRES_INT4 = 23,
    POSTGRES_TEXT = 25,
    POSTGRES_FLOAT4 = 700,
    POSTGRES_FLOAT8 = 701,
    POSTGRES_INET = 869,
    POSTGRES_BPCHAR = 1042,
    POSTGRES_VARCHAR = 1043,
    POSTGRES_TIMESTAMP = 1114,
    POSTGRES_TIMESTAMPTZ = 1184,
    POSTGRES_NUMERIC = 1700,
    POSTGRES_UUID = 2950,
};

/* The caller fills in the first two members. */
typedef struct postgres_link {
    const sleet_deadline *deadline;
    sleet_error *err;
    PGconn *connection;
    PGresult *result; /* of the last statement */
    sql_text sql;
} postgres_link;

/* Its message quotes no part of the URL, since any part may be a password. */
sleet_status postgres_link_check_url(const char *url, sleet_error *err);

/* Of several hosts it takes the first that answers. postgres_link_close follows even a failure. */
sleet_status postgres_link_open(postgres_link *link, const char *url);
void postgres_link_close(postgres_link *link);

/* Without parameters, `sql` may hold several statements. NULL means that memory ran out. */
sleet_status postgres_link_run(postgres_link *link, const char *sql, const char *const *parameters,
                               size_t count);

typedef enum postgres_access { POSTGRES_READ_ONLY, POSTGRES_READ_WRITE } postgres_access;

/* Adds to `link->sql` the statement that opens every transaction: it sets the formats of values and
 * the timeouts, for that transaction alone. */
void postgres_link_add_settings(postgres_link *link, postgres_access access);

/* Runs one query in a read-only transaction of its own. The link can be used again
 * unless the error was a passing one. */
sleet_status postgres_link_read(postgres_link *link, const char *sql, const char *const *parameters,
                                size_t count);

/* Runs COPY ... FROM STDIN. */
sleet_status postgres_link_copy(postgres_link *link, const char *sql, sleet_str rows);

/* Takes the failure of a statement that was given rows or keys. It becomes SLEET_NACK, with the
 * server's words alone, if its SQLSTATE is known to be the fault of one of those. */
sleet_status postgres_link_blame_rows(const postgres_link *link, sleet_status status);

/* Whether the last statement failed with this SQLSTATE, or with one that begins so. */
bool postgres_link_failed_with(const postgres_link *link, const char *state);

/* Adds a bytea's text with its backslash escaped, as both COPY and array literals want it. */
void postgres_link_add_bytea(sql_text *text, sleet_str bytes);

/* Adds an element of an array literal. Text must have no NUL. */
void postgres_link_add_element(sql_text *array, sleet_str bytes, bool is_bytea);

/* Adds text in which each character of `special` becomes a backslash and its match in `escapes`.
 * A NUL becomes \000, which the server refuses with the right words. */
void postgres_link_add_escaped(sql_text *text, sleet_str plain, const char *special,
                               const char *escapes);

#endif
