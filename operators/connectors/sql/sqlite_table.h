/* The SQLite sink's connection, and its driver's calls that read and alter the table. */
#ifndef SQL_SQLITE_TABLE_H
#define SQL_SQLITE_TABLE_H

#include "driver.h"
#include "sqlite_link.h"

#include <limits.h>
#include <sleet/table.h>
#include <sys/types.h>

/* In WAL mode a database has two more files, which stay behind when it is renamed. */
enum { SIDE_FILE_INDEX, SIDE_FILE_LOG, SIDE_FILE_COUNT };

typedef struct side_file {
    char path[PATH_MAX];
    ino_t inode; /* 0 if there is no such file */
} side_file;

typedef struct sqlite_sink {
    sqlite_link link;
    const sink_target *target;
    sqlite3_stmt *statement, *insert;
    side_file side_files[SIDE_FILE_COUNT]; /* those that this connection has open */
    bool is_view, has_triggers;
    sleet_table *column_kinds; /* what each of the sink's own columns holds, by its name */
} sqlite_sink;

sleet_status sqlite_table_describe(void *connection, sink_table *table);
sleet_status sqlite_table_create(void *connection, const value_kinds *kinds);
sleet_status sqlite_table_add_column(void *connection, const char *name, value_kinds kinds);
sleet_status sqlite_table_retype(void *connection, table_column *column, value_kinds kinds);

#endif
