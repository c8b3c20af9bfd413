/* Places: the files, databases and brokers that a call names, and the components that reach them.
 * Each connector with a library of its own is there only if the program was built with it. */
#ifndef INGEST_PLACES_H
#define INGEST_PLACES_H

#include "call.h"

typedef enum place_kind {
    PLACE_FILE, /* also a glob, a pipe or "-" */
    PLACE_SQLITE,
    PLACE_POSTGRES,
    PLACE_REDIS,
    PLACE_MQTT,
    PLACE_KAFKA,
    PLACE_ZEROMQ,
    PLACE_UNKNOWN, /* a URL of another scheme */
} place_kind;

place_kind place_kind_of(const char *place);
bool place_is_url(const char *place);

/* Whether the source has no end. */
bool place_is_live(const series *source);

/* A place as messages show it: a URL ends after its scheme, since a password may follow. */
typedef struct shown_place {
    char text[256];
} shown_place;
shown_place place_shown(const char *place);

/* Each completes `component` with the operator for the place, and adds it. */
sleet_status place_add_source(sleet_builder *builder, sleet_component component, const call *asked,
                              const series *source, const sleet_record_rules *rules,
                              sleet_error *err);
sleet_status place_add_devices(sleet_builder *builder, sleet_component component, const call *asked,
                               sleet_error *err);
sleet_status place_add_out(sleet_builder *builder, sleet_component component, const call *asked,
                           const char *target, sleet_error *err);
sleet_status place_add_rejects(sleet_builder *builder, sleet_component component,
                               const call *asked);

/* The connectors that are built in, for --version. */
void place_print_connectors(FILE *out);

#endif
