/* Keyed state as keyed.c and keyed_save.c share it. */
#ifndef RUNTIME_KEYED_LAYOUT_H
#define RUNTIME_KEYED_LAYOUT_H

#include "runtime/worker/timers.h"
#include "runtime/worker/worker.h"

enum { EXPIRY_TIMER = SLEET_WALL_TIMER + 1, TIMER_COUNT };

typedef struct key_record {
    union {
        key_entry *key;
        struct key_record *next_free;
    };
    sleet_time first_timer; /* the busiest, so it lies next to the block */
    _Alignas(max_align_t) char block[];
} key_record;

/* Where a key's latest entry is among the worker's parts. */
typedef struct key_place {
    uint8_t part; /* 0 if it has none; else 1 or 2, which successive parts have by turns */
    uint8_t group;
} key_place;

/* What the checkpoints have of the keys. */
typedef struct stored_keys {
    key_place *places; /* by id */
    size_t capacity;
    uint8_t current_part;
    size_t count, earlier_count; /* of the keys that have an entry, and those in the earlier part */
    size_t cursor;               /* no smaller id is in the earlier part */
    sleet_buffer *tombstones; /* by group: the empty entries of keys removed since the last save */
} stored_keys;

struct sleet_keyed {
    sleet_keyed_config config;
    task *task;
    key_table *keys;
    sleet_key_columns *columns;  /* of the key, by input */
    sleet_key_columns in_front;  /* of a key that is written: 0, 1 and so on */
    sleet_key_columns partition; /* within the key */
    bool lacks_partition;        /* a key then does not tell its group */
    sleet_value *scratch;        /* for one key */

    key_record **records; /* by id */
    bool *changed;        /* by id */
    size_t id_capacity, count, bytes;
    bool any_changed;
    sleet_time watermark_max; /* for the batch that is being processed */

    size_t record_size, prefetched_bytes, watermarks_offset, seen_offset;
    key_record *free_records;
    stored_keys stored;
    timers timers[TIMER_COUNT]; /* one that keys do not have is all zeros */
};

static inline key_record *record_of(const void *block) {
    return (key_record *)((const char *)block - offsetof(key_record, block));
}

/* The key is about to be removed, which the next checkpoint must say if an earlier one has it. */
sleet_status stored_keys_remove(sleet_keyed *keyed, const key_record *record);
void stored_keys_release(stored_keys *stored);

#endif
