/* A spout's path as a pattern: a glob in which {name} matches as * does, and gives a field. */
#ifndef FILE_PATTERN_H
#define FILE_PATTERN_H

#include <sleet/arena.h>
#include <sleet/tuple.h>

enum { PATTERN_NAMES_MAX = 8 };

typedef struct path_pattern {
    const char *text;
    const char *glob; /* NULL if the text is one file's name, whatever characters it has */
    sleet_fields names;
    const char *pieces[PATTERN_NAMES_MAX + 1]; /* for fnmatch: what lies around the names */
} path_pattern;

/* The pattern is kept in the arena. */
sleet_status pattern_parse(const char *text, bool is_literal, sleet_arena *arena, path_pattern *out,
                           sleet_error *err);

/* The paths of the files that match now, in order and in the arena. */
sleet_status pattern_list(const path_pattern *pattern, sleet_arena *arena, sleet_fields *out);

/* The same for all files of a folder, which is empty or ends with a slash. */
sleet_status folder_list(sleet_str folder, sleet_arena *arena, sleet_fields *out);

/* Finds the part of `path` that each name stands for. SLEET_ERR_NOT_FOUND if the path does not
 * match, and SLEET_ERR_INVALID, with a message, if it does so in two ways. */
sleet_status pattern_match(const path_pattern *pattern, const char *path,
                           sleet_str parts[PATTERN_NAMES_MAX], sleet_error *err);

#endif
