/* The names that log rotation gives to files. A log and its rotated files share one stem. */
#ifndef FILE_STEM_H
#define FILE_STEM_H

#include <sleet/value.h>

/* Whether it ends as gzip and zstd name their files. */
bool path_is_packed(const char *path);

/* The path without what rotation adds: "log.csv" for log.csv.2.gz and for log.csv-20240301. */
sleet_str path_stem(const char *path);

/* Orders paths by their stems, and those of one stem as logrotate ages them, the oldest first. */
int path_compare(const char *a, const char *b);

#endif
