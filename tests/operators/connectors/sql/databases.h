/* One empty database of either kind, so that a test can be written once for both. */
#ifndef TESTS_DATABASES_H
#define TESTS_DATABASES_H

#include "operators/batch_query/asking.h"
#include "support/check.h"
#include "support/files.h"
#include "support/servers.h"
#include <sleet/database.h>

typedef struct database {
    const char *address;
    const sleet_store_type *store;
    const sleet_operator *sink;
    test_server server; /* PostgreSQL's */
} database;

database *sqlite_database(void);
database *postgres_database(void);

/* What the database's own shell prints: a line for each row, with | between its values. */
const char *sql(const database *db, const char *statements);

#define STORE(db, ...) \
    SLEET_STORE(*(db)->store, sleet_database_store_config, .url = (db)->address, __VA_ARGS__)
#define SINK(db, ...) \
    SLEET_USE(*(db)->sink, sleet_database_sink_config, .url = (db)->address, __VA_ARGS__)

/* Makes two test cases of a function that takes a database. */
#define ON_BOTH(function) \
    static void sqlite_##function(void) { \
        function(sqlite_database()); \
    } \
    static void postgres_##function(void) { \
        function(postgres_database()); \
    }
#define TEST_BOTH(function) TEST(sqlite_##function), TEST(postgres_##function)

#endif
