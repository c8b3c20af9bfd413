/* What SLEET_SOURCE and SLEET_SINK share. */
#ifndef LOCATION_LOCATION_H
#define LOCATION_LOCATION_H

#include <sleet/location.h>
#include <sleet/mqtt.h>

#define REFUSE(err, ...) sleet_error_set(err, SLEET_ERR_INVALID, __VA_ARGS__)
#define ZEROMQ_PREFIX "zmq+"

/* Whether the first `size` bytes of the path end in a dot and one of these, in any case. */
bool location_has_extension(const char *path, size_t size, const sleet_fields *extensions);

sleet_mqtt_broker location_broker(const char *url, const sleet_access *access);
void location_keep_access(sleet_access *access, sleet_arena *arena);

/* Makes the component an operator of `type`, with a copy of that one's config. */
sleet_status location_become(sleet_component *component, const sleet_operator *type,
                             const void *config, sleet_arena *arena, sleet_error *err);

#endif
