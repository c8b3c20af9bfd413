/* The manifest is the file in a state folder that says which checkpoint is current. Renaming a new
 * one over it completes a checkpoint atomically. docs/storage.md has the format. */
#ifndef RUNTIME_MANIFEST_H
#define RUNTIME_MANIFEST_H

#include "runtime/metrics/account.h"
#include "runtime/plan/plan.h"

#define MANIFEST_FILE "checkpoint"
#define PART_PREFIX "part-"
enum { CHECKPOINT_FORMAT = 2, STATE_ID_LENGTH = 16, PART_NAME_MAX = 64 };
enum { WORKER_PARTS_MAX = 2, PARTS_MAX = WORKER_PARTS_MAX * PLAN_WORKERS_MAX };

/* A file that a checkpoint needs, of which the first `size` bytes count. */
typedef struct part_entry {
    char name[PART_NAME_MAX];
    uint64_t size, checksum;
    uint64_t tasks_at; /* where the checkpoint's own chunks begin; `size` in an earlier part */
} part_entry;

/* One worker's, the earlier first. */
typedef struct worker_parts {
    part_entry items[WORKER_PARTS_MAX];
    size_t count;
} worker_parts;

typedef struct manifest {
    char state_id[STATE_ID_LENGTH + 1];
    uint64_t format; /* of the parts */
    uint64_t number; /* 0 before the first checkpoint */
    bool finished;
    sleet_time written_at;       /* the time of its file, to the second; set by manifest_read */
    part_entry parts[PARTS_MAX]; /* those of each worker in turn */
    size_t part_count;
    const plan_setting *settings;
    account account; /* of a finished job; its arena also holds settings that were read */
} manifest;

/* Whether the checkpoint has state for the component. If not, that starts empty. */
static inline bool manifest_has(const manifest *m, const plan_node *node) {
    return m->number && setting_find(m->settings, node->name, SETTING_INPUTS);
}

/* Whether a spout may have more to read though the checkpoint has it as ended, as when a glob
 * matches a new file. */
static inline bool spout_looks_again(const manifest *m, const plan_node *node) {
    return !manifest_has(m, node) || (node->traits & SLEET_REWINDS && node->type->restore);
}

/* A part's name holds its first checkpoint, its worker and its epoch, which is 0 on one machine. */
void part_name_format(uint64_t number, uint32_t worker_index, uint32_t epoch,
                      char name[PART_NAME_MAX]);
bool part_name_parse(const char *name, uint32_t *epoch);

/* An entry is the record [name, size, checksum, tasks_at]. Decoding takes a run of them. */
sleet_status part_entry_encode(const part_entry *entry, sleet_buffer *out);
sleet_status worker_parts_decode(sleet_str bytes, worker_parts *out);

/* manifest_release is due after these two, whatever they return. Reading gives SLEET_ERR_NOT_FOUND
 * if the folder has no manifest. */
sleet_status manifest_read(const char *folder, manifest *out, sleet_error *err);
sleet_status manifest_decode(sleet_str bytes, manifest *out, sleet_error *err);
void manifest_release(manifest *m);

/* It is written in `drafts`, and then moved to the plan's state folder. */
sleet_status manifest_write(const manifest *m, const char *drafts, const plan *p, sleet_error *err);

#endif
