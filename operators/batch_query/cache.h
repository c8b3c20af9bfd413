/* The answers that BatchQuery remembers, within a limit in bytes. Room is made by the clock rule:
 * the oldest key goes, unless it was used since its last turn. */
#ifndef LOOKUP_CACHE_H
#define LOOKUP_CACHE_H

#include <sleet/lookup.h>
#include <sleet/table.h>

/* A key's rows, or none. They outlive their entry while tuples that wait in line share them. */
typedef struct cached_rows {
    uint32_t shares, row_count;
    sleet_value cells[];
} cached_rows;

typedef struct cache_entry {
    cached_rows *rows;
    sleet_time expires;
    struct cache_entry *next; /* in the clock's ring */
    uint32_t bytes;
    bool used;
} cache_entry;

typedef struct lookup_cache {
    sleet_table *table;
    cache_entry *newest; /* the one after it is the oldest */
    size_t bytes, limit;
} lookup_cache;

sleet_status cache_init(lookup_cache *cache, size_t limit);
void cache_release(lookup_cache *cache);

/* Lent until the next cache_put; NULL if the key is unknown or has expired. */
static inline cached_rows *cache_find(const lookup_cache *cache, sleet_values key, uint64_t hash,
                                      sleet_time now) {
    cache_entry *entry = sleet_table_find(cache->table, key, hash);
    if (!entry || entry->expires <= now) return NULL;
    entry->used = true;
    return entry->rows;
}

/* A key whose rows would take more than half of the limit is not kept. */
sleet_status cache_put(lookup_cache *cache, sleet_values key, uint64_t hash,
                       const sleet_answer *answer, size_t width, sleet_time expires);

static inline cached_rows *cache_share(cached_rows *rows) {
    rows->shares++;
    return rows;
}
void cache_unshare(cached_rows *rows); /* accepts NULL */

#endif
