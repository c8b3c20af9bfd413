/* Paths with strftime fields, such as rows/%Y-%m-%d.csv, which name a file for each period of time.
 * Periods are in UTC. */
#ifndef FILE_SINK_PERIOD_H
#define FILE_SINK_PERIOD_H

#include <limits.h>
#include <sleet/context.h>

/* Whether a part of the date or the hour is among its fields. Any other % is just a character. */
bool period_has_fields(const char *pattern);

/* A day, or less for a pattern that tells hours apart. Times between two multiples share a path. */
sleet_duration period_step(const char *pattern);

/* False if the path is too long. */
bool period_path(const char *pattern, sleet_time time, char path[PATH_MAX]);

/* Whether a file's period can be told from its path, as period_remove_before needs. */
bool period_is_dated(const char *pattern);

/* Removes the files of the periods that had ended by `time`, and the folders that this empties. */
void period_remove_before(sleet_context *ctx, const char *pattern, sleet_time time);

#endif
