/* PostgreSQL as a store and as a sink. Link sleet::postgres. */
#ifndef SLEET_POSTGRES_H
#define SLEET_POSTGRES_H

#include <sleet/database.h>

SLEET_BEGIN_API

/* .store = SLEET_POSTGRES(.url = "postgresql://db/plant", .table = "devices") */
extern const sleet_store_type sleet_postgres_store;
#define SLEET_POSTGRES(...) \
    SLEET_STORE(sleet_postgres_store, sleet_database_store_config, __VA_ARGS__)

extern const sleet_operator sleet_postgres_sink_operator;
#define SLEET_POSTGRES_SINK(...) \
    SLEET_USE(sleet_postgres_sink_operator, sleet_database_sink_config, __VA_ARGS__)

SLEET_END_API
#endif
