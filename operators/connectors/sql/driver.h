/* What a sink needs of one kind of database. Transactions end with plain SQL. */
#ifndef SQL_DRIVER_H
#define SQL_DRIVER_H

#include "rows.h"
#include "table.h"

/* Why a row was refused. */
typedef enum refusal_cause {
    REFUSED_ROW,      /* a constraint or a trigger turned it down */
    REFUSED_VALUE,    /* some value is not of its column's type */
    REFUSED_CONFLICT, /* the table has a row with its key */
} refusal_cause;

/* A status means what <sleet/fault.h> says, and the message is in the target. */
struct sink_driver {
    bool schemas; /* see sql_add_table */

    /* Times are stored as multiples of this. */
    sleet_duration time_step;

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

    /* Notes each column of the table, if there is one, and each unique key that rows can be merged
     * on, with table_note_column and table_note_key. */
    sleet_status (*describe)(void *connection, sink_table *table);

    /* `kinds` has the values that each field's column is for, which may be none yet. */
    sleet_status (*create)(void *connection, const value_kinds *kinds);
    sleet_status (*add_column)(void *connection, const char *name, value_kinds kinds);

    /* Gives a column of the sink's own its first type, or a wider type of number, so that it holds
     * `kinds` if it can. It brings `column` up to date. */
    sleet_status (*retype)(void *connection, table_column *column, value_kinds kinds);

    /* Inserts the rows, or merges them in order if the table says so. If one of them is refused or
     * dropped it returns SLEET_NACK, with the reason, and the caller rolls the others back. */
    sleet_status (*insert)(void *connection, const sink_table *table, sink_rows rows,
                           refusal_cause *cause);

    /* For a database that is a file, and else NULL. Once that has been renamed or deleted,
     * `leave_moved` makes it whole where it is now, and frees its old name for a new database. */
    bool (*has_moved)(void *connection);
    sleet_status (*leave_moved)(void *connection);
};

#endif
