/* A sink's table: what it is like now, and the changes that ready it for a batch. Other programs
 * may alter it at any time, so it is read anew for each batch. */
#ifndef SQL_TABLE_H
#define SQL_TABLE_H

#include "kinds.h"
#include "rows.h"
#include "target.h"

typedef struct sink_driver sink_driver;

typedef struct table_column {
    const char *name;
    const char *type;  /* as SQL spells it, for a driver that needs it */
    value_kinds holds; /* none while it waits for its first value to get a type */
    bool is_own;       /* the sink chose its type */
    bool not_null;
    bool in_key; /* of the table */
} table_column;

/* The owner fills in the first three members, and keeps `connection` up to date. */
typedef struct sink_table {
    sink_target *target;
    const sink_driver *driver;
    void *connection;

    table_column *columns; /* one for each field */
    const char *key_name;  /* of the unique key that holds the target's; NULL if there is none */
    bool merges;           /* on that key */

    sleet_arena arena;
    sleet_buffer noted_columns, noted_keys;
    sql_text sql;
} sink_table;

/* For a driver's `describe`. They copy the text. A key's columns are noted one after another. */
sleet_status table_note_column(sink_table *table, table_column column);
sleet_status table_note_key(sink_table *table, const char *key_name, const char *column_name);

/* Makes the table if there is none, and gives one that the sink made the columns and types that
 * these rows need. It numbers their versions, and leaves `is_distinct` set on those rows alone that
 * the table's key cannot tell from an earlier one. */
sleet_status table_fit(sink_table *table, sink_rows rows);

/* Adds `before`, the table and its list of columns. */
void table_add_into(const sink_table *table, sql_text *sql, const char *before, const char *alias);

/* Adds the clause by which an INSERT merges into the table, whose alias must be TABLE_ALIAS. */
#define TABLE_ALIAS " AS stored"
void table_add_merge(const sink_table *table, sql_text *sql);

void table_release(sink_table *table);

#endif
