/* State in checkpoints. A task saves records, each a list of Values, under key groups. On restore
 * each record goes to the task that then owns its group, so the number of tasks may change. The
 * records of one group come back in the order in which they were saved. */
#ifndef SLEET_STATE_H
#define SLEET_STATE_H

#include <sleet/context.h>
#include <sys/types.h>

SLEET_BEGIN_API

enum { SLEET_KEY_GROUPS = 128, SLEET_SAVE_VALUES_MAX = 1 << 16 };

/* The group of a tuple's key_hash: its top 7 bits. */
static inline uint32_t sleet_key_group(uint64_t key_hash) {
    return (uint32_t)(key_hash >> 57);
}

bool sleet_owns_group(const sleet_context *ctx, uint32_t key_group);

/* A group that this task owns, for state that has no key. When the number of tasks changes, a task
 * may be given such records from several old tasks, or from none. */
uint32_t sleet_home_group(const sleet_context *ctx);

/* In `save`: writes one record under a group that this task owns. Large state is best saved as many
 * records, or as keyed state. A checkpoint in which no task's records or counts differ from the
 * last is dropped: it writes and syncs nothing, and gets no `commit`. SLEET_ERR_LIMIT past
 * SLEET_SAVE_VALUES_MAX. */
sleet_status sleet_save(sleet_context *ctx, uint32_t key_group, sleet_values record);

/* In `save`: the checkpoint is not complete until what was written to `fd` is on disk. The runtime
 * syncs a duplicate of it, on another thread. `name` is for the message if that fails. */
sleet_status sleet_save_file(sleet_context *ctx, int fd, const char *name);

/* The checkpoint being saved, or else the last that this task saved or was restored from; 0 before
 * any. The numbers count up by one. After a restart they go on from the last checkpoint that was
 * completed and not dropped. */
uint64_t sleet_checkpoint_number(const sleet_context *ctx);

/* A folder inside the state folder for this component's own files, such as a journal. It is made on
 * first use, and shared by the component's tasks. The path is lent until `close`.
 * SLEET_ERR_INVALID without a state folder. */
sleet_status sleet_state_folder(sleet_context *ctx, const char **out);

/* 16 hex digits drawn when the state folder was made, the same in every run that uses it. It tells
 * this job from others at a broker or in a database. NULL without a state folder. */
const char *sleet_state_id(const sleet_context *ctx);

/* Fencing. Across hosts, a worker that was given up for lost may wake and go on writing. */

/* Opens a file to read and write, as its only writer until the caller closes *out. `flags` may hold
 * O_CREAT and O_APPEND. If another has claimed the file, then on one machine this gives
 * SLEET_ERR_IO; across hosts it gives the name to a copy, so that the other writes where nobody
 * reads. SLEET_ERR_STATE if this worker has itself been replaced. A failure leaves its message in
 * the context, and -1 in *out. */
sleet_status sleet_file_claim(sleet_context *ctx, const char *path, int flags, mode_t mode,
                              int *out);

/* A folder that is removed before any worker takes this one's place; NULL on one machine. A file
 * that is renamed from it into the state folder arrives in time or not at all. A write after which
 * the folder can still be touched is seen by the next worker. It is lent until `close`, and any
 * thread may ask for it. */
const char *sleet_fence_folder(const sleet_context *ctx);

SLEET_END_API
#endif
