/* Writes one worker's checkpoints into its parts.
 *
 * A checkpoint is held in memory until it is known to differ from the one before, so that of an
 * idle worker never reaches the disk. One that differs is appended to the current part. A worker
 * that has begun a new part still needs the one before, until it has written every key again. */
#ifndef RUNTIME_PART_WRITER_H
#define RUNTIME_PART_WRITER_H

#include "runtime/storage/part.h"
#include "runtime/waker.h"

typedef struct part_writer part_writer;

/* The plan is borrowed. NULL when memory is out. */
part_writer *part_writer_new(const plan *p);

/* Waits for a sync that is under way. */
void part_writer_free(part_writer *w);

/* Begins a checkpoint. If it needs a new file, that gets this name. */
void part_begin(part_writer *w, const char *name);

/* The checkpoint differs from the one before, and is to be written. */
void part_keep(part_writer *w);
bool part_is_kept(const part_writer *w);

/* Records are appended to the body, and belong to the label that was last set. */
sleet_status part_set_label(part_writer *w, chunk_label label, sleet_error *err);
sleet_buffer *part_body(part_writer *w);

/* Call these between two records or entries. The first ends the chunk only if it is large. */
sleet_status part_end_large_chunk(part_writer *w, sleet_error *err);
sleet_status part_end_chunk(part_writer *w, sleet_error *err);

/* A hash of what has been added to the body since part_begin_digest, in chunks that have ended. */
void part_begin_digest(part_writer *w, uint64_t seed);
uint64_t part_digest(const part_writer *w);

/* The bytes of this checkpoint so far. */
uint64_t part_checkpoint_size(const part_writer *w);

/* Has a duplicate of `fd` synced along with the checkpoint, if that is kept. */
sleet_status part_add_file(part_writer *w, int fd, const char *name, sleet_error *err);

/* Ends the checkpoint. It syncs on a thread of its own and returns SLEET_AGAIN; call it again after
 * each wake. */
sleet_status part_finish(part_writer *w, waker *when_synced, sleet_error *err);

/* Between checkpoints */

/* Appends the manifest's records of the parts that the last checkpoint needs, the older first. */
sleet_status part_list(const part_writer *w, sleet_buffer *out);

/* Call this once the current part has every key: it drops the earlier part. If the current one has
 * grown large, it becomes the earlier one and this returns true. Every key must then be written
 * again. */
bool part_retire_earlier(part_writer *w);

#endif
