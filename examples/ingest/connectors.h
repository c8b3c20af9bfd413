/* A location is a path or a URL on the command line. These calls pick the connector that reaches
 * it. Each connector with a library of its own is loaded when a location needs it. */
#ifndef INGEST_CONNECTORS_H
#define INGEST_CONNECTORS_H

#include "arguments.h"

typedef enum connector_kind {
    CONNECTOR_FILE, /* also a glob, a pipe or "-" */
    CONNECTOR_SQLITE,
    CONNECTOR_POSTGRES,
    CONNECTOR_REDIS,
    CONNECTOR_INFLUX,
    CONNECTOR_MQTT,
    CONNECTOR_KAFKA,
    CONNECTOR_ZEROMQ,
    CONNECTOR_UNKNOWN, /* a URL of another scheme */
} connector_kind;

connector_kind connector_kind_of(const char *location);
bool location_is_url(const char *location);

/* Whether the source has no end. */
bool series_is_live(const series *source);

/* A location as messages show it: a URL ends after its scheme, since a password may follow. */
typedef struct shown_location {
    char text[256];
} shown_location;
shown_location location_shown(const char *location);

/* Each completes `component` with the operator for the location, and adds it. */
sleet_status connector_add_source(sleet_builder *builder, sleet_component component,
                                  const arguments *args, const series *source,
                                  const sleet_record_rules *rules, sleet_error *err);
sleet_status connector_add_devices(sleet_builder *builder, sleet_component component,
                                   const arguments *args, sleet_error *err);
sleet_status connector_add_out(sleet_builder *builder, sleet_component component,
                               const arguments *args, const char *target, sleet_error *err);

/* The connectors that can be loaded, for --version. */
void connectors_print(FILE *out);

#endif
