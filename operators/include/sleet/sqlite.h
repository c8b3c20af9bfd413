/* SQLite as a store and as a sink. Link sleet::sqlite. */
#ifndef SLEET_SQLITE_H
#define SLEET_SQLITE_H

#include <sleet/database.h>

SLEET_BEGIN_API

/* .store = SLEET_SQLITE(.path = "plant.db", .table = "devices") */
extern const sleet_store_type sleet_sqlite_store;
#define SLEET_SQLITE(...) SLEET_STORE(sleet_sqlite_store, sleet_database_store_config, __VA_ARGS__)

extern const sleet_operator sleet_sqlite_sink_operator;
#define SLEET_SQLITE_SINK(...) \
    SLEET_USE(sleet_sqlite_sink_operator, sleet_database_sink_config, __VA_ARGS__)

SLEET_END_API
#endif
