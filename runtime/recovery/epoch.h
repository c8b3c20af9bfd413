/* The epochs of a job that spans hosts. The state folder has a folder for the current epoch, and
 * whoever begins the next removes it before they read anything. A process that was given up for
 * lost may still run, but it can no longer rename a file out of that folder, or touch it. */
#ifndef RUNTIME_EPOCH_H
#define RUNTIME_EPOCH_H

#include <limits.h>
#include <sleet/options.h>

static inline bool spans_hosts(const sleet_options *options) {
    return options->listen || options->worker_of;
}

/* Returns `path`. */
const char *epoch_folder(const char *state, uint32_t epoch, char path[PATH_MAX]);

/* Moves *epoch on, and ends all earlier ones. From 0 it goes past every epoch that the folder has
 * seen. From any other it fails if that one has been ended. */
sleet_status epoch_advance(const char *state, uint32_t *epoch, sleet_error *err);

/* SLEET_ERR_STATE once the epoch has been ended. */
sleet_status epoch_check(const char *state, uint32_t epoch, sleet_error *err);

#endif
