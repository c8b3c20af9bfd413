/* A worker's side of checkpoints: saving its tasks into a part, and restoring them from all parts.
 */
#ifndef RUNTIME_SNAPSHOT_H
#define RUNTIME_SNAPSHOT_H

#include "runtime/worker/worker.h"

enum { TASK_COMPONENT, TASK_FIRST_GROUP, TASK_END_GROUP, TASK_ENDED, TASK_WATERMARK, TASK_SIZE };

sleet_status snapshot_begin(worker *w, uint64_t number, bool is_last, sleet_error *err);

/* Saves one task, as its barrier passes. */
sleet_status snapshot_save(task *t);

/* Once all are saved, syncs the part and then tells the coordinator. */
sleet_status snapshot_advance(worker *w, sleet_error *err);

/* Reads the current manifest, and takes on its number and its state id. manifest_release is due. */
sleet_status snapshot_adopt(worker *w, manifest *out, sleet_error *err);

/* Gives each record of the checkpoint to the open task that now owns it, if that is in this worker.
 */
sleet_status snapshot_restore(worker *w, const manifest *m, sleet_error *err);

/* The same for the bytes of one part. It sets `err` only for an operator's own error. */
sleet_status snapshot_restore_part(worker *w, sleet_str bytes, sleet_error *err);

#endif
