/* The epochs of a job that spans hosts. In the state folder the current epoch has a folder, its
 * fence, which whoever begins the next removes before they read anything. A process that was given
 * up for lost may still run, but it can no longer rename a file out of its fence, or touch it. */
#ifndef RUNTIME_EPOCH_H
#define RUNTIME_EPOCH_H

#include <limits.h>
#include <sleet/options.h>

static inline bool spans_hosts(const sleet_options *options) {
    return options->listen || options->worker_of;
}

/* Returns `path`. */
const char *epoch_fence(const char *state, uint32_t epoch, char path[PATH_MAX]);

/* Moves *epoch on, and ends all earlier ones. From 0 it goes past every epoch that the folder has
 * seen. From any other it fails if that one has been ended. */
sleet_status epoch_advance(const char *state, uint32_t *epoch, sleet_error *err);

/* SLEET_ERR_STATE once the epoch has been ended. */
sleet_status epoch_check(const char *state, uint32_t epoch, sleet_error *err);

#endif
