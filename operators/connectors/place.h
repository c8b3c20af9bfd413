/* Words for sleet_declare_place. */
#ifndef CONNECTORS_PLACE_H
#define CONNECTORS_PLACE_H

#include <limits.h>
#include <sleet/declare.h>
#include <stdio.h>
#include <stdlib.h>

/* A name for a file that is the same from any working folder, and before the file exists. It is in
 * the context's arena, and NULL if memory is out. */
static inline const char *place_of_file(sleet_context *ctx, const char *path) {
    const char *name = basename(path);
    char folder[PATH_MAX], real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    return sleet_arena_printf(sleet_context_arena(ctx), "%s/%s",
                              realpath(folder, real) ? real : folder, name);
}

#endif
