/* State in checkpoints. A task saves records, each a list of Values, under key groups. On restore
 * each record goes to the task that then owns its group, so the number of tasks may change. The
 * records of one group come back in the order in which they were saved. */
#ifndef SLEET_STATE_H
#define SLEET_STATE_H

#include <sleet/context.h>

SLEET_BEGIN_API

enum { SLEET_KEY_GROUPS = 128, SLEET_RECORD_VALUES_MAX = 1 << 16 };

/* The group of a tuple's key_hash: its top 7 bits. */
static inline uint32_t sleet_key_group(uint64_t key_hash) {
    return (uint32_t)(key_hash >> 57);
}

bool sleet_owns_group(const sleet_context *ctx, uint32_t key_group);

/* A group that this task owns, for state that has no key. When the number of tasks changes, a task
 * may be given such records from several old tasks, or from none. */
uint32_t sleet_home_group(const sleet_context *ctx);

/* In `save`: writes one record under a group that this task owns. It is written through at once, so
 * large state is best saved as many records. SLEET_ERR_LIMIT past SLEET_RECORD_VALUES_MAX. */
sleet_status sleet_save(sleet_context *ctx, uint32_t key_group, sleet_values record);

/* In `save`: the checkpoint is not complete until what was written to `fd` is on disk. The runtime
 * syncs a duplicate of it, on another thread. `name` is for the message if that fails. */
sleet_status sleet_save_file(sleet_context *ctx, int fd, const char *name);

/* The checkpoint being saved, or else the last that this task saved or was restored from; 0 before
 * any. They count up by one, and the number of one that never completed is used again. */
uint64_t sleet_checkpoint_number(const sleet_context *ctx);

/* A folder inside the state folder for this component's own files, such as a journal. It is made on
 * first use, and shared by the component's tasks. The path is lent until `close`.
 * SLEET_ERR_INVALID without a state folder. */
sleet_status sleet_state_folder(sleet_context *ctx, const char **out);

/* 16 hex digits drawn when the state folder was made, the same in every run that uses it. It tells
 * this job from others at a broker or in a database. NULL without a state folder. */
const char *sleet_state_id(const sleet_context *ctx);

SLEET_END_API
#endif
