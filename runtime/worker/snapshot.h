/* A worker's side of checkpoints: saving its tasks into its parts, and restoring them from the
 * parts that have their key groups. */
#ifndef RUNTIME_SNAPSHOT_H
#define RUNTIME_SNAPSHOT_H

#include "runtime/worker/worker.h"

enum { TASK_COMPONENT, TASK_FIRST_GROUP, TASK_END_GROUP, TASK_ENDED, TASK_WATERMARK, TASK_SIZE };

sleet_status snapshot_begin(worker *w, uint64_t number, bool is_last);

/* Saves one task, as its barrier passes. */
sleet_status snapshot_save(task *t);

/* Once all are saved, syncs the part and then tells the coordinator. */
sleet_status snapshot_advance(worker *w, sleet_error *err);

/* Reads the current manifest, and takes on its number and its state id. manifest_release is due. */
sleet_status snapshot_adopt(worker *w, manifest *out, sleet_error *err);

/* Gives each record of the checkpoint to the open task of this worker that now owns it. */
sleet_status snapshot_restore(worker *w, const manifest *m, sleet_error *err);

/* For the fuzzer: the same for a run of tagged records, with no file or manifest around them. It
 * sets `err` only for an operator's own error. */
sleet_status snapshot_restore_part(worker *w, sleet_str bytes, sleet_error *err);

#endif
