#include "cache.h"

#include <stdlib.h>

/* With the runtime's header, an entry fills one cache line for up to two columns, and else two. */
enum { NARROW_WIDTH = 2, NARROW_ENTRY_BYTES = 48, WIDE_ENTRY_BYTES = 112 };

/* What the runtime and the allocator spend on a key, besides its entry, values and answer. */
enum { KEY_OVERHEAD = 80 };

void answer_unshare(answer *shared) {
    if (!shared || --shared->shares) return;
    free(shared->packed);
    free(shared);
}

static void release_entry(sleet_context *ctx, void *block) {
    (void)ctx;
    answer_unshare(((cache_entry *)block)->answer);
}

sleet_status cache_open(lookup_cache *cache, sleet_context *ctx, const sleet_fields *key,
                        size_t width, size_t limit) {
    const size_t size = width <= NARROW_WIDTH ? NARROW_ENTRY_BYTES : WIDE_ENTRY_BYTES;
    *cache = (lookup_cache){
        .width = width, .copy_size_max = size - offsetof(cache_entry, copy), .limit = limit};
    const sleet_keyed_config config = {.key = key, .block_size = size, .release = release_entry};
    return sleet_keyed_open(ctx, &config, &cache->entries);
}

/* An entry counts towards the limit once it is filled. */
static size_t bytes_of(const lookup_cache *cache, const cache_entry *entry) {
    if (!entry->answer || !entry->answer->packed) return 0;
    return KEY_OVERHEAD + sizeof *entry + cache->copy_size_max + sizeof(answer) +
           entry->answer->size + sleet_values_footprint(sleet_keyed_key(cache->entries, entry));
}

sleet_status cache_renew(lookup_cache *cache, cache_entry *entry) {
    cache->bytes -= bytes_of(cache, entry);
    answer_unshare(entry->answer);
    *entry = (cache_entry){.used = entry->used};
    answer *open = malloc(sizeof *open);
    if (!open) return SLEET_ERR_MEMORY;
    *open = (answer){.shares = 1};
    entry->answer = open;
    return SLEET_OK;
}

/* Returns the size, and with a NULL `out` only that. The rows of a query are at most 64 MiB. */
static uint32_t pack_rows(const sleet_answer *given, size_t width, char *out) {
    uint32_t end = 0;
    for (size_t i = 0; i < (given->row_count ? given->row_count : 1) * width; i++) {
        const sleet_value cell = given->row_count ? given->rows[i] : sleet_null();
        const bool is_text = sleet_value_has_data(&cell);
        const uint32_t size = is_text ? cell.size : sizeof cell.u64;
        const uint32_t head = size << CELL_TYPE_BITS | cell.type;
        if (out)
            sleet_copy_short(mempcpy(out + end, &head, sizeof head),
                             is_text ? cell.data : (const char *)&cell.u64, size);
        end += (uint32_t)sizeof head + size;
    }
    return end;
}

sleet_status cache_fill(lookup_cache *cache, cache_entry *entry, const sleet_answer *given) {
    answer *filled = entry->answer;
    filled->failed = given->failure != NULL;
    filled->refused = given->refused;
    filled->row_count = (uint32_t)given->row_count;
    filled->size = filled->failed ? 0 : pack_rows(given, cache->width, NULL);
    filled->packed = filled->failed ? strdup(given->failure) : malloc(filled->size + 1);
    if (!filled->packed) return SLEET_ERR_MEMORY;
    if (!filled->failed) pack_rows(given, cache->width, filled->packed);
    cache->bytes += bytes_of(cache, entry);

    entry->has_copy =
        !filled->failed && filled->size <= cache->copy_size_max && filled->row_count <= 1;
    entry->copied_rows = (uint8_t)filled->row_count;
    if (entry->has_copy) memcpy(entry->copy, filled->packed, filled->size);
    return SLEET_OK;
}

static void evict(lookup_cache *cache, cache_entry *entry) {
    cache->bytes -= bytes_of(cache, entry);
    sleet_keyed_remove(cache->entries, entry);
}

void cache_keep(lookup_cache *cache, cache_entry *entry, sleet_time now, sleet_duration lifetime) {
    entry->expires = sleet_time_add(now, lifetime);
    if (!lifetime || (entry->answer->failed && !entry->answer->refused) ||
        bytes_of(cache, entry) > cache->limit / 2)
        evict(cache, entry);
}

void cache_trim(lookup_cache *cache) {
    while (cache->bytes > cache->limit) {
        cache_entry *entry = sleet_keyed_next(cache->entries, &cache->hand);
        if (!entry)
            cache->hand = 0;
        else if (entry->used)
            entry->used = false;
        else if (entry->answer->packed)
            evict(cache, entry);
    }
}
