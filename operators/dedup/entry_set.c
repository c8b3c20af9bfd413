#include "entry_set.h"

#include <limits.h>
#include <stdlib.h>

enum { SLAB_LINES = 1024, FILTER_PROBES = 8, WORD_BITS = 64 };

/* With a width of at least this, 8 bytes can be read at any entry of a chunk. */
enum { WIDTH_MIN = 2 };

typedef union line {
    bloom_block filter;
    set_chunk chunk;
} line;
_Static_assert(sizeof(line) == sizeof(set_chunk), "a chunk fills its line");

/* Lines */

void set_store_init(set_store *store, sleet_keyed *keyed, sleet_duration repeat_within) {
    *store =
        (set_store){.keyed = keyed, .probe = bloom_probe_fastest(), .repeat_within = repeat_within};
}

void set_store_release(set_store *store) {
    for (size_t i = 0; i < store->slabs.size / sizeof(line *); i++)
        free(((line **)store->slabs.data)[i]);
    sleet_buffer_release(&store->slabs);
    sleet_buffer_release(&store->free_bits);
}

static line *line_at(const set_store *store, line_number number) {
    return &((line *const *)store->slabs.data)[number / SLAB_LINES][number % SLAB_LINES];
}

static size_t line_count(const set_store *store) {
    return store->slabs.size / sizeof(line *) * SLAB_LINES;
}

static uint64_t *free_bits(const set_store *store) {
    return (uint64_t *)store->free_bits.data;
}

static bool add_slab(set_store *store) {
    const size_t first = line_count(store), size = SLAB_LINES / CHAR_BIT;
    if (first > UINT32_MAX - SLAB_LINES ||
        sleet_buffer_reserve(&store->free_bits, size) != SLEET_OK)
        return false;
    line *slab = aligned_alloc(sizeof(line), SLAB_LINES * sizeof(line));
    if (!slab || sleet_buffer_append(&store->slabs, &slab, sizeof slab) != SLEET_OK) {
        free(slab);
        return false;
    }
    store->cursor = first / WORD_BITS;
    memset(&free_bits(store)[store->cursor], UINT8_MAX, size);
    store->free_bits.size += size;
    store->free_count += SLAB_LINES;
    if (first) return true;

    *slab = (line){.chunk = {.width = 0}}; /* line 0 stands for none: a chunk without room */
    *free_bits(store) &= ~UINT64_C(1);
    store->free_count--;
    return true;
}

/* A zeroed line, or 0 when memory is out. This is next-fit allocation: a cursor goes round the
 * bitmap, so lines are taken in order of address, and the processor loads them ahead. One line in
 * 64 is kept free, which keeps the search short. */
static line_number take_line(set_store *store) {
    const size_t words = line_count(store) / WORD_BITS;
    if (store->free_count <= words && !add_slab(store)) return 0;
    uint64_t *const bits = free_bits(store);
    while (!bits[store->cursor]) store->cursor = store->cursor + 1 < words ? store->cursor + 1 : 0;
    uint64_t *const word = &bits[store->cursor];
    const line_number number =
        (line_number)(store->cursor * WORD_BITS) + (line_number)__builtin_ctzll(*word);
    *word &= *word - 1;
    store->free_count--;
    sleet_keyed_account(store->keyed, sizeof(line));
    memset(line_at(store, number), 0, sizeof(line));
    return number;
}

static void give_line(set_store *store, line_number number) {
    free_bits(store)[number / WORD_BITS] |= UINT64_C(1) << number % WORD_BITS;
    store->free_count++;
    sleet_keyed_account(store->keyed, -(ptrdiff_t)sizeof(line));
}

/* Each step along a chain waits for memory, so the chains are walked side by side. */
void set_store_collect(set_store *store) {
    while (store->dropped_count) {
        size_t unfinished = 0;
        for (size_t i = 0; i < store->dropped_count; i++) {
            const line_number older = line_at(store, store->dropped[i])->chunk.older;
            __builtin_prefetch(line_at(store, older));
            give_line(store, store->dropped[i]);
            store->dropped[unfinished] = older;
            unfinished += older != 0;
        }
        store->dropped_count = unfinished;
    }
}

static void drop_chain(set_store *store, line_number newest) {
    if (!newest) return;
    if (store->dropped_count == SET_DROPPED_MAX) set_store_collect(store);
    store->dropped[store->dropped_count++] = newest;
    __builtin_prefetch(line_at(store, newest));
}

/* Buckets */

static set_bucket *bucket_at(const entry_set *set, size_t index) {
    return set->mask ? &set->buckets[index] : (set_bucket *)&set->only;
}

/* The product draws on all bits of the hash, so a bucket's entries still differ in all of them. */
static set_bucket *bucket_for(const entry_set *set, uint64_t hash) {
    return bucket_at(set, (uint32_t)(hash * UINT64_C(0x9e3779b97f4a7c15) >> 32) & set->mask);
}

static bool chunk_holds(const set_chunk *chunk, dedup_entry entry) {
    const size_t width = chunk->width;
    const uint64_t mask = width < 8 ? (UINT64_C(1) << 8 * width) - 1 : UINT64_MAX;
    for (const char *at = chunk->entries; at < chunk->entries + chunk->count * width; at += width) {
        uint64_t low;
        memcpy(&low, at, sizeof low);
        if ((low & mask) == entry.low && (width > 8 ? entry_load(at, width).high : 0) == entry.high)
            return true;
    }
    return false;
}

__attribute__((noinline)) static bool bucket_holds(const set_store *store, const set_bucket *bucket,
                                                   dedup_entry entry) {
    for (line_number number = bucket->chunk; number;) {
        const set_chunk *chunk = &line_at(store, number)->chunk;
        number = chunk->older;
        __builtin_prefetch(line_at(store, number));
        if (chunk_holds(chunk, entry)) return true;
    }
    return false;
}

/* Whether the entry may be in the bucket. With `add`, the filter has it afterwards. */
static bool may_hold(const set_store *store, const set_bucket *bucket, uint64_t hash, bool add) {
    return !bucket->filter ||
           store->probe(&line_at(store, bucket->filter)->filter, hash, FILTER_PROBES, add);
}

static void widen(set_chunk *chunk, size_t width) {
    for (size_t i = chunk->count; i-- > 0;) {
        const dedup_entry entry = entry_load(chunk->entries + i * chunk->width, chunk->width);
        memcpy(chunk->entries + i * width, &entry, width);
    }
    chunk->width = (uint8_t)width;
}

/* Gives the bucket a newest chunk that has room for an entry of this size. */
__attribute__((noinline)) static sleet_status make_room(set_store *store, set_bucket *bucket,
                                                        size_t size) {
    set_chunk *chunk = &line_at(store, bucket->chunk)->chunk;
    if (size < WIDTH_MIN) size = WIDTH_MIN;
    if (!bucket->chunk ||
        (chunk->count + 1U) * (size > chunk->width ? size : chunk->width) > sizeof chunk->entries) {
        const line_number number = take_line(store);
        if (!number) return SLEET_ERR_MEMORY;
        chunk = &line_at(store, number)->chunk;
        chunk->older = bucket->chunk;
        bucket->chunk = number;
    }
    if (size > chunk->width) widen(chunk, size);
    return SLEET_OK;
}

static inline sleet_status bucket_append(set_store *store, set_bucket *bucket, dedup_entry entry) {
    set_chunk *chunk = &line_at(store, bucket->chunk)->chunk;
    if (entry_size(entry) > chunk->width ||
        ((size_t)chunk->count + 1) * chunk->width > sizeof chunk->entries) {
        SLEET_TRY(make_room(store, bucket, entry_size(entry)));
        chunk = &line_at(store, bucket->chunk)->chunk;
    }
    const size_t width = chunk->width;
    if (width > ENTRY_BYTES_MAX) __builtin_unreachable(); /* which leaves only the short copies */
    sleet_copy_short(chunk->entries + chunk->count++ * width, (const char *)&entry, width);
    return SLEET_OK;
}

/* Sets */

void entry_set_prefetch(const set_store *store, const entry_set *set, uint64_t hash) {
    if (!set->count) return;
    const set_bucket *bucket = bucket_for(set, hash);
    __builtin_prefetch(line_at(store, bucket->filter));
    __builtin_prefetch(line_at(store, bucket->chunk));
}

bool entry_set_contains(const set_store *store, const entry_set *set, dedup_entry entry,
                        uint64_t hash) {
    const set_bucket *bucket = bucket_for(set, hash);
    return may_hold(store, bucket, hash, false) && bucket_holds(store, bucket, entry);
}

static bool bucket_has_between(const set_store *store, const set_bucket *bucket, uint64_t values,
                               sleet_time first, sleet_time last) {
    for (line_number number = bucket->chunk; number;) {
        const set_chunk *chunk = &line_at(store, number)->chunk;
        for (size_t i = 0; i < chunk->count; i++) {
            const dedup_entry entry = entry_load(chunk->entries + i * chunk->width, chunk->width);
            const sleet_time time = (sleet_time)entry.high;
            if (entry.low == values && time >= first && time <= last) return true;
        }
        number = chunk->older;
    }
    return false;
}

bool entry_set_has_near(const set_store *store, const entry_set *set, dedup_entry stamped) {
    const sleet_time time = (sleet_time)stamped.high,
                     first = sleet_time_sub(time, store->repeat_within),
                     last = sleet_time_add(time, store->repeat_within);
    const sleet_time spans[] = {time, first, last};
    for (size_t i = 0; i < sizeof spans / sizeof *spans; i++) {
        const uint64_t hash = entry_set_hash(store, (dedup_entry){stamped.low, (uint64_t)spans[i]});
        const set_bucket *bucket = bucket_for(set, hash);
        if (may_hold(store, bucket, hash, false) &&
            bucket_has_between(store, bucket, stamped.low, first, last))
            return true;
    }
    return false;
}

const set_chunk *entry_set_next_chunk(const set_store *store, const entry_set *set,
                                      set_cursor *cursor) {
    while (!cursor->next_chunk) {
        if (cursor->next_bucket > set->mask) return NULL;
        cursor->next_chunk = bucket_at(set, (size_t)cursor->next_bucket++)->chunk;
    }
    const set_chunk *chunk = &line_at(store, cursor->next_chunk)->chunk;
    cursor->next_chunk = chunk->older;
    return chunk;
}

static uint64_t capacity_of(const entry_set *set) {
    return ((uint64_t)set->mask + 1) * SET_BUCKET_ENTRIES;
}

static inline sleet_status insert(set_store *store, entry_set *set, dedup_entry entry,
                                  uint64_t hash, bool *seen) {
    set_bucket *bucket = bucket_for(set, hash);
    if (!bucket->chunk && !bucket->filter && !(bucket->filter = take_line(store)))
        return SLEET_ERR_MEMORY;
    *seen = may_hold(store, bucket, hash, true) && bucket_holds(store, bucket, entry);
    if (*seen) return SLEET_OK;
    SLEET_TRY(bucket_append(store, bucket, entry));
    if (!set->count++) store->capacity += capacity_of(set);
    store->entries++;
    return SLEET_OK;
}

__attribute__((noinline)) static sleet_status double_buckets(set_store *store, entry_set *set) {
    const size_t count = 2 * ((size_t)set->mask + 1), size = count * sizeof(set_bucket);
    entry_set doubled = {.mask = (uint32_t)count - 1,
                         .buckets = sleet_keyed_resize(store->keyed, NULL, 0, size)};
    if (!doubled.buckets) return SLEET_ERR_MEMORY;
    memset(doubled.buckets, 0, size);

    sleet_status status = SLEET_OK;
    set_cursor cursor = {0};
    for (const set_chunk *chunk; (chunk = entry_set_next_chunk(store, set, &cursor));)
        for (size_t i = 0; i < chunk->count && status == SLEET_OK; i++) {
            const dedup_entry entry = entry_load(chunk->entries + i * chunk->width, chunk->width);
            bool seen;
            status = insert(store, &doubled, entry, entry_set_hash(store, entry), &seen);
        }
    entry_set_clear(store, set);
    *set = doubled;
    return status;
}

sleet_status entry_set_add(set_store *store, entry_set *set, dedup_entry entry, uint64_t hash,
                           bool *seen) {
    SLEET_TRY(insert(store, set, entry, hash, seen));
    return set->count > capacity_of(set) ? double_buckets(store, set) : SLEET_OK;
}

void entry_set_shed_filters(set_store *store, entry_set *set) {
    for (size_t i = 0; i <= set->mask; i++) {
        set_bucket *bucket = bucket_at(set, i);
        if (bucket->filter) give_line(store, bucket->filter);
        bucket->filter = 0;
    }
}

void entry_set_clear(set_store *store, entry_set *set) {
    entry_set_shed_filters(store, set);
    for (size_t i = 0; i <= set->mask; i++) drop_chain(store, bucket_at(set, i)->chunk);
    if (set->count) store->capacity -= capacity_of(set);
    store->entries -= set->count;
    if (set->mask)
        sleet_keyed_resize(store->keyed, set->buckets, (set->mask + 1) * sizeof(set_bucket), 0);
    *set = (entry_set){0};
}
