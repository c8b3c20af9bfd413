/* Time zones, read from the system's database. libc can only convert in the zone of the whole
 * process, which a library must leave alone. */
#ifndef FORMAT_ZONE_H
#define FORMAT_ZONE_H

#include <sleet/buffer.h>
#include <sleet/time.h>
#include <stdbool.h>

/* All zeros is UTC. */
typedef struct zone {
    sleet_buffer periods;
} zone;

/* `name` is NULL, "UTC", an offset such as "+05:30", or a name such as "Europe/Berlin". Release
 * the zone whether or not this succeeds. */
sleet_status zone_load(zone *tz, const char *name, sleet_error *err);
void zone_release(zone *tz);

/* Converts seconds since 1970 on the zone's clocks to UTC. A time that the clocks skip is read with
 * the offset from before the change. One that they show twice is the one nearer to `previous`.
 * From halfway, or from SLEET_TIME_MIN for none, it is the next in the source's direction.
 * For such a time alone, `*to_other` is set to the way from the result to the other one. */
int64_t zone_to_utc(const zone *tz, int64_t local, sleet_time previous, bool descending,
                    sleet_duration *to_other);

#endif
