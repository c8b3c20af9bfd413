/* The settings that <sleet/sqlite.h> and <sleet/postgres.h> share. */
#ifndef SLEET_DATABASE_H
#define SLEET_DATABASE_H

#include <sleet/fault.h>
#include <sleet/operator.h>
#include <sleet/store.h>

SLEET_BEGIN_API

/* A key finds the rows whose key columns are spelt the same: "7" and 7 find each other, and "007"
 * finds neither. */
typedef struct sleet_database_store_config {
    union {
        const char *path; /* SQLite */
        const char *url;  /* PostgreSQL: postgresql://user@host/database, or host=... dbname=... */
    };

    /* One of these: a table or a view, or a SELECT without parameters that stands in for one. */
    const char *table;
    const char *query;

    const sleet_fields *key; /* the key columns, where their names are not the key fields' */
} sleet_database_store_config;

/* What becomes of a row whose key and time the table has already. */
typedef enum sleet_on_conflict {
    SLEET_CONFLICT_MERGE = 0, /* its values replace the stored ones, except that a null does not */
    SLEET_CONFLICT_REJECT,    /* it goes to `failed` */
} sleet_on_conflict;

typedef enum sleet_column_type {
    SLEET_COLUMN_AUTO = 0, /* that of most of its first values */
    SLEET_COLUMN_NUMBER,
    SLEET_COLUMN_TEXT,
    SLEET_COLUMN_BOOL,
} sleet_column_type;

typedef struct sleet_typed_column {
    const char *name;
    sleet_column_type type;
} sleet_typed_column;

typedef struct sleet_typed_columns {
    const sleet_typed_column *items;
    size_t count;
} sleet_typed_columns;
#define SLEET_COLUMN_TYPES(...) SLEET_LIST(sleet_typed_column, __VA_ARGS__)

/* A sink writes each tuple to a table as one row, and makes the table if there is none. A row that
 * the database refuses goes to `failed`. So does one with a cell that does not fit its column, but
 * that is also written, with a null there. It counts those cells as "failed_cells", counts
 * "retries", and has the gauge "store_down". */
typedef struct sleet_database_sink_config {
    union {
        const char *path; /* SQLite */
        const char *url;  /* PostgreSQL */
    };
    const char *table; /* the component's name */

    /* Writes times as numbers of this unit. By default they are timestamptz in PostgreSQL and
     * ISO 8601 text in SQLite. */
    sleet_time_unit time_unit;

    /* Rows are written once this many have gathered (5,000), or the first has waited this long
     * (100 ms). Under checkpoints they are written with each checkpoint instead. */
    size_t batch_size;
    sleet_duration delay;

    sleet_duration timeout;   /* for one batch: 30 s, and twice as long after each that ran out */
    sleet_duration retry_for; /* how long to wait for a database that is away: SLEET_FOREVER */

    /* The most that may wait on disk for one checkpoint: 4 GiB. More fails the job. */
    uint64_t spool_bytes_max;

    /* The fields that, with the event time if there is one, identify a row: by default the key of
     * the input's stream. A table that the sink makes has a unique key on them. With `append_only`,
     * or with several inputs and no `key`, each tuple is a row of its own. */
    const sleet_fields *key;
    bool append_only;
    sleet_on_conflict on_conflict;

    /* .types = SLEET_COLUMN_TYPES({"firmware", SLEET_COLUMN_TEXT}) */
    sleet_typed_columns types;

    uint64_t refusals_max; /* see sleet_refusals: 1,000, or SLEET_REFUSALS_UNLIMITED */
} sleet_database_sink_config;

SLEET_END_API
#endif
