/* What a sink needs of one kind of database. Transactions end with plain SQL. */
#ifndef DATABASE_DRIVER_H
#define DATABASE_DRIVER_H

#include "sql.h"

typedef struct sink_target {
    const char *address; /* a path or a URL */
    const char *table;
    const sleet_fields *fields;
    sleet_deadline deadline; /* for the call that is under way */
    sleet_error err;
} sink_target;

/* One after another, each with a value for every field. */
typedef struct sink_rows {
    const sleet_value *cells;
    size_t count;
} sink_rows;

/* SLEET_ERR_IO and SLEET_ERR_TIMEOUT mean that the database is away. */
typedef struct sink_driver {
    bool schemas; /* see sql_add_table */

    /* How long at least tried rows may hold their locks, in the hope of a commit. */
    sleet_duration linger;

    /* The target outlives the connection. `disconnect` follows even a failure. */
    size_t connection_size;
    sleet_status (*connect)(void *connection, sink_target *target);
    void (*disconnect)(void *connection);

    /* Starts a transaction in which each statement is checked at once. */
    sleet_status (*begin)(void *connection);

    /* Runs a statement with text parameters $1, $2 and so on. The first value of its result, if
     * there is one, goes to `number`. A NULL `sql` means that memory ran out. */
    sleet_status (*execute)(void *connection, const char *sql, const char *const *parameters,
                            size_t count, int64_t *number);

    /* Makes the table if there is none, and readies it for these rows. */
    sleet_status (*fit)(void *connection, sink_rows rows);

    /* Returns SLEET_NACK, with the reason, if it refuses one of them. */
    sleet_status (*insert)(void *connection, sink_rows rows);

    /* For a database that is a file, and else NULL. Once that has been renamed or deleted,
     * `leave_moved` makes it whole where it is now, and frees its old name for a new database. */
    bool (*has_moved)(void *connection);
    sleet_status (*leave_moved)(void *connection);
} sink_driver;

#endif
