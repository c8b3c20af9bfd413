/* The answers that BatchQuery remembers or waits for: an entry for each key, in keyed state, within
 * a limit in bytes. Room is made by CLOCK eviction: a hand goes round the entries, and takes those
 * that were not used since it last passed. */
#ifndef BATCH_QUERY_CACHE_H
#define BATCH_QUERY_CACHE_H

#include <sleet/keyed.h>
#include <sleet/lookup.h>

/* What the store says of a key. It exists from when the key is asked for, and is shared by the
 * key's entry and the tuples that wait in line, so it may outlive the entry. */
typedef struct answer {
    /* The rows, packed end to end; one of nulls if there are none. After a failure, its message.
     * NULL while the store has yet to answer. */
    char *packed;
    uint32_t size, row_count, shares;
    bool failed, refused; /* the second is a failure that is the key's own */
} answer;

typedef struct cache_entry {
    sleet_time expires; /* 0 until it has an answer that may be used again */
    answer *answer;
    bool used;

    /* A small answer is repeated here, so that a hit reads only the entry. */
    bool has_copy;
    uint8_t copied_rows;
    char copy[];
} cache_entry;

typedef struct lookup_cache {
    sleet_keyed *entries;
    size_t width, copy_size_max, bytes, limit, hand;
} lookup_cache;

/* `width` is the number of columns in a row. The runtime frees the entries. */
sleet_status cache_open(lookup_cache *cache, sleet_context *ctx, const sleet_fields *key,
                        size_t width, size_t limit);

/* Gives the entry a new answer, which is open until cache_fill. It is not evicted meanwhile. */
sleet_status cache_renew(lookup_cache *cache, cache_entry *entry);
sleet_status cache_fill(lookup_cache *cache, cache_entry *entry, const sleet_answer *given);

/* Has a filled entry serve for `lifetime`. It is removed instead if that is 0, if the answer is a
 * failure that may pass, or if it takes more than half of the limit. */
void cache_keep(lookup_cache *cache, cache_entry *entry, sleet_time now, sleet_duration lifetime);

void cache_trim(lookup_cache *cache);
void answer_unshare(answer *shared); /* accepts NULL */

/* A packed cell is a 32-bit head, with its size above its type, and then its text or its word. */
enum { CELL_TYPE_BITS = 3 };

/* Reads the cell at `*at`, and moves that past it. */
static inline sleet_value unpack_cell(const char **at) {
    uint32_t head;
    memcpy(&head, *at, sizeof head);
    const char *const body = *at + sizeof head;
    const uint32_t size = head >> CELL_TYPE_BITS;
    sleet_value cell = {.type = head % (1 << CELL_TYPE_BITS)};
    if (sleet_value_has_data(&cell))
        cell.size = size, cell.data = body;
    else
        memcpy(&cell.u64, body, sizeof cell.u64);
    *at = body + size;
    return cell;
}

#endif
