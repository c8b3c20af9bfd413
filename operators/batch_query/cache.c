#include "cache.h"

#include <stdlib.h>

/* What the table and the allocator spend on each key, besides the key and its rows. The table's
 * own figure would not do: it does not fall when a key is removed. */
enum { ENTRY_OVERHEAD = sizeof(cache_entry) + 64 };

sleet_status cache_init(lookup_cache *cache, size_t limit) {
    *cache = (lookup_cache){.limit = limit};
    return sleet_table_new(sizeof(cache_entry), &cache->table);
}

void cache_unshare(cached_rows *rows) {
    if (rows && --rows->shares == 0) free(rows);
}

static void drop_rows(lookup_cache *cache, cache_entry *entry) {
    cache->bytes -= entry->bytes;
    cache_unshare(entry->rows);
}

static void evict_one(lookup_cache *cache) {
    for (; cache->newest->next->used; cache->newest = cache->newest->next)
        cache->newest->next->used = false;

    cache_entry *oldest = cache->newest->next;
    cache->newest->next = oldest->next;
    if (oldest == cache->newest) cache->newest = NULL;
    drop_rows(cache, oldest);
    sleet_table_remove(cache->table, oldest);
}

void cache_release(lookup_cache *cache) {
    while (cache->newest) evict_one(cache);
    sleet_table_free(cache->table);
}

sleet_status cache_put(lookup_cache *cache, sleet_values key, uint64_t hash,
                       const sleet_answer *answer, size_t width, sleet_time expires) {
    const sleet_values cells = {answer->rows, answer->row_count * width};
    const size_t row_bytes = sizeof(cached_rows) + sleet_values_footprint(cells);
    const size_t bytes = row_bytes + sleet_values_footprint(key) + ENTRY_OVERHEAD;
    if (bytes > cache->limit / 2) return SLEET_OK;

    cached_rows *rows = malloc(row_bytes);
    cache_entry *entry = rows ? sleet_table_insert(cache->table, key, hash) : NULL;
    if (!entry) {
        free(rows);
        return SLEET_ERR_MEMORY;
    }
    *rows = (cached_rows){.shares = 1, .row_count = (uint32_t)answer->row_count};
    sleet_values_copy_to(cells, rows->cells);

    if (entry->rows) {
        drop_rows(cache, entry);
    } else {
        entry->next = cache->newest ? cache->newest->next : entry;
        if (cache->newest) cache->newest->next = entry;
        cache->newest = entry;
    }
    entry->rows = rows;
    entry->expires = expires;
    entry->bytes = (uint32_t)bytes;
    cache->bytes += bytes;

    while (cache->newest && cache->bytes > cache->limit) evict_one(cache);
    return SLEET_OK;
}
