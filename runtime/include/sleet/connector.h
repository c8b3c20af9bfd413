/* Loading a connector while the program runs, for a program that learns from a URL or a flag which
 * one it needs. Linking them all would cost each process megabytes, for TLS libraries and the like
 * that most jobs never call. */
#ifndef SLEET_CONNECTOR_H
#define SLEET_CONNECTOR_H

#include <sleet/status.h>

SLEET_BEGIN_API

typedef struct sleet_connector {
    const char *name;    /* "postgres" stands for libsleet_postgres, in the folder of libsleet */
    const char *package; /* what building it needs, for the error: "libpq-dev" */
} sleet_connector;

/* Loads the connector, unless it is loaded already, and gives the address of what it exports as
 * `symbol`: "sleet_postgres_store". The address stays valid until the process ends.
 * Returns SLEET_ERR_INVALID if the connector, a library that it needs or the symbol is missing. */
sleet_status sleet_connector_find(const sleet_connector *connector, const char *symbol,
                                  const void **out, sleet_error *err);

SLEET_END_API
#endif
