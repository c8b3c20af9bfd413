/* The settings that <sleet/sqlite.h> and <sleet/postgres.h> share. */
#ifndef SLEET_DATABASE_H
#define SLEET_DATABASE_H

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

/* A sink appends each tuple to a table as one row, and makes the table if there is none. A row that
 * the database refuses goes to `failed`. It counts "retries", and has the gauge "store_down". */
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
} sleet_database_sink_config;

SLEET_END_API
#endif
