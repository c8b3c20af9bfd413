/* The PostgreSQL sink's connection, and its driver's calls that read and alter the table. */
#ifndef SQL_POSTGRES_TABLE_H
#define SQL_POSTGRES_TABLE_H

#include "driver.h"
#include "postgres_link.h"

typedef struct postgres_sink {
    postgres_link link;
    const sink_target *target;
    bool has_children;     /* by inheritance; a trigger may then move rows to them */
    bool may_copy;         /* COPY does not work under row-level security */
    unsigned merges_ahead; /* the large batches that are to be merged before COPY is tried again */
    sql_text data;
} postgres_sink;

sleet_status postgres_table_describe(void *connection, sink_table *table);
sleet_status postgres_table_create(void *connection, const value_kinds *kinds);
sleet_status postgres_table_add_column(void *connection, const char *name, value_kinds kinds);
sleet_status postgres_table_retype(void *connection, table_column *column, value_kinds kinds);

#endif
