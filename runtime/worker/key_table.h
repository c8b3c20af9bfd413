/* A worker's keys, each with its id. All keyed tasks of the worker share the table.
 *
 * A key stays for as long as a task has a block for it. Unused keys are then removed many at a
 * time, which begins a new epoch. The ids in a batch hold only in the epoch in which they were
 * written, so a batch that waits in a queue cannot come to name another key. */
#ifndef RUNTIME_KEY_TABLE_H
#define RUNTIME_KEY_TABLE_H

#include <sleet/batch.h>
#include <sleet/table.h>

typedef struct key_entry {
    sleet_key_id id;
    uint32_t users : 31;    /* the tasks that have a block for it */
    uint32_t is_listed : 1; /* in `unused`, though it may have found a user since */
} key_entry;

typedef struct key_table {
    sleet_table *entries;
    sleet_buffer by_id;    /* pointers to the entries; NULL for an id that is free */
    sleet_buffer free_ids; /* has room for all */
    key_entry *unused[1024];
    size_t unused_count, unused_bytes;
    uint64_t epoch;
} key_table;

sleet_status key_table_init(key_table *table);
void key_table_release(key_table *table);

/* The key's entry, which may be new; NULL when memory is out. */
key_entry *key_table_insert(key_table *table, sleet_values key, uint64_t hash);

/* Writes the batch's ids for this key, unless it has them already. `scratch` takes one key. */
sleet_status key_table_identify(key_table *table, sleet_batch *batch, sleet_key_columns key,
                                sleet_value *scratch);

/* sleet_batch_hash, without hashing if the batch has ids for this key. */
void key_table_hash(const key_table *table, const sleet_batch *batch, sleet_key_columns key,
                    uint64_t *hashes);

/* A task no longer has a block for the key. */
void key_table_drop_user(key_table *table, key_entry *entry);

static inline size_t key_table_id_count(const key_table *table) {
    return table->by_id.size / sizeof(key_entry *);
}

static inline key_entry *key_table_entry(const key_table *table, sleet_key_id id) {
    return ((key_entry *const *)table->by_id.data)[id];
}

#endif
