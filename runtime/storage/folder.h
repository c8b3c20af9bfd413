/* The state folder, as the coordinator keeps it: locked, with one current checkpoint. */
#ifndef RUNTIME_FOLDER_H
#define RUNTIME_FOLDER_H

#include "runtime/storage/manifest.h"

typedef struct state_folder {
    const plan *plan;
    int lock_fd, presence_fd;
    uint32_t epoch; /* across hosts; else 0 */
    bool sound;     /* `current` is what the folder holds, so other parts can go */
    manifest current;
} state_folder;

/* Locks the folder, making it if need be, and checks that its checkpoint is whole and fits the
 * plan. If it does not, nothing is changed. state_folder_close is due even if this fails.
 * Across hosts it takes the job over from any coordinator that has it. */
sleet_status state_folder_open(state_folder *f, const plan *p, sleet_error *err);
void state_folder_close(state_folder *f);

/* Makes a checkpoint current, given each worker's parts, and removes the parts that it does not
 * need. */
sleet_status state_folder_advance(state_folder *f, uint64_t number, const worker_parts *parts,
                                  sleet_error *err);

/* Rewrites the manifest with the same checkpoint and these settings, which must outlast `f`. */
sleet_status state_folder_restate(state_folder *f, const plan_setting *settings, sleet_error *err);

/* Notes that the job has finished, with its final account. */
sleet_status state_folder_finish(state_folder *f, const account *final, sleet_error *err);

/* The path of a component's own folder, in `arena`; NULL if that is exhausted. */
const char *state_folder_files(const char *state, const char *component, sleet_arena *arena);

/* For agents */

/* Takes the lock, which a job on one machine holds alone and one across hosts shares. *fd is to be
 * closed even after a failure, unless it is -1. */
sleet_status state_folder_lock(const sleet_options *options, int *fd, sleet_error *err);

/* Gives the folder's state id if a coordinator's lock on it can be seen from here, and else "". The
 * coordinator thus learns that the agent mounts the same folder, with locks that work. */
void state_folder_probe(const char *path, char state_id[STATE_ID_LENGTH + 1]);

bool state_folder_is_finished(const char *path);

#endif
