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

/* How a time lies to a fold: the hour that the clocks show twice when they are set back. All zeros
 * is a time that is further from any fold than that fold is long. */
typedef struct fold_place {
    int64_t change;            /* when the clocks are set back, in seconds since 1970 */
    sleet_duration other_pass; /* within the fold: from the time to its other pass; else 0 */
    uint64_t from_previous;    /* within the fold: the seconds between the time and `previous` */
} fold_place;

static inline uint64_t time_distance(int64_t a, int64_t b) {
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

/* Converts seconds since 1970 on the zone's clocks to UTC. A time that the clocks skip is read with
 * the offset from before the change. One that they show twice is the one nearer to `previous`.
 * From halfway, or from SLEET_TIME_MIN for none, it is the next in the source's direction.
 * `*fold` is written only for a time in or near a fold. */
int64_t zone_to_utc(const zone *tz, int64_t local, sleet_time previous, bool descending,
                    fold_place *fold);

#endif
