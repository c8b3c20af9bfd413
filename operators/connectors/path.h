/* Steps over file paths that several connectors take. */
#ifndef CONNECTORS_PATH_H
#define CONNECTORS_PATH_H

#include <limits.h>
#include <sleet/declare.h>
#include <stdio.h>
#include <stdlib.h>

/* Writes a path to the folder that holds `path`, and returns it: "a/." for "a/b", "." for "b". */
static inline const char *path_folder(const char *path, char folder[PATH_MAX]) {
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
    return folder;
}

/* A name for a file that is the same from any working folder, and before the file exists. It is in
 * the context's arena, and NULL if memory is out. */
static inline const char *path_canonical(sleet_context *ctx, const char *path) {
    char folder[PATH_MAX], real[PATH_MAX];
    return sleet_arena_printf(sleet_context_arena(ctx), "%s/%s",
                              realpath(path_folder(path, folder), real) ? real : folder,
                              basename(path));
}

#endif
