/* An exact set, and each stage of a Bloom filter from the oldest on, is one record of integers:
 *     slice, began, keys, size, capacity, room
 * Its `size` bytes follow in records of one binary each. A stage has 0 for the last two, which
 * follow from its size and the settings. */
#include "saved.h"

enum { SLICE, BEGAN, KEYS, SIZE, CAPACITY, ROOM, HEAD_VALUES };
enum { PIECE_BYTES = 1 << 20 };

static sleet_status save_part(sleet_context *ctx, const dedup_set *set, uint64_t keys,
                              sleet_str bytes, uint64_t capacity, uint64_t room) {
    SLEET_TRY(
        sleet_save(ctx, set->group,
                   SLEET_VALUES(sleet_i64(set->slice), sleet_i64(set->began), sleet_u64(keys),
                                sleet_u64(bytes.size), sleet_u64(capacity), sleet_u64(room))));
    for (size_t at = 0; at < bytes.size; at += PIECE_BYTES) {
        const size_t size = bytes.size - at < PIECE_BYTES ? bytes.size - at : PIECE_BYTES;
        SLEET_TRY(sleet_save(ctx, set->group, SLEET_VALUES(sleet_binary(bytes.data + at, size))));
    }
    return SLEET_OK;
}

static sleet_status save_stages(sleet_context *ctx, const dedup_set *set) {
    const sleet_bloom *filters[STAGES_MAX];
    size_t count = 0;
    for (const bloom_stage *stage = &set->stages; stage; stage = stage->older)
        filters[count++] = &stage->filter;
    while (count) {
        const sleet_bloom *filter = filters[--count];
        const sleet_str bytes = {(const char *)filter->blocks,
                                 filter->block_count * sizeof(bloom_block)};
        SLEET_TRY(save_part(ctx, set, filter->keys, bytes, 0, 0));
    }
    return SLEET_OK;
}

sleet_status dedup_save(sleet_context *ctx, const dedup_memory *memory) {
    for (const dedup_set *set = TAILQ_FIRST(&memory->by_age); set; set = TAILQ_NEXT(set, by_age)) {
        if (memory->settings.exact) {
            const sleet_str bytes = {set->exact.keys, set->exact.used};
            SLEET_TRY(save_part(ctx, set, set->keys, bytes, set->capacity, set->exact.room));
        } else {
            SLEET_TRY(save_stages(ctx, set));
        }
    }
    return SLEET_OK;
}

static sleet_status restore_stage(dedup_restorer *restorer, dedup_memory *memory,
                                  const int64_t *head) {
    dedup_set *set = restorer->set;
    const int64_t block_size = sizeof(bloom_block), blocks = head[SIZE] / block_size;
    if (set->growths == STAGES_MAX || head[SIZE] % block_size || blocks > BLOOM_BLOCKS_MAX)
        return SLEET_ERR_STATE;
    SLEET_TRY(dedup_memory_add_stage(memory, set, (uint32_t)blocks));
    set->stages.filter.keys = (uint64_t)head[KEYS];
    restorer->next = (char *)set->stages.filter.blocks;
    return SLEET_OK;
}

static sleet_status restore_exact(dedup_restorer *restorer, dedup_memory *memory,
                                  const int64_t *head) {
    dedup_set *set = restorer->set;
    if (set->growths || head[KEYS] > head[CAPACITY] || head[CAPACITY] > EXACT_BYTES_MAX ||
        head[SIZE] > head[ROOM] || head[ROOM] > EXACT_BYTES_MAX)
        return SLEET_ERR_STATE;
    SLEET_TRY(dedup_memory_resize(memory, set, (uint32_t)head[CAPACITY], (uint32_t)head[ROOM]));
    set->exact.used = (uint32_t)head[SIZE];
    restorer->next = set->exact.keys;
    return SLEET_OK;
}

static sleet_status restore_head(dedup_restorer *restorer, dedup_memory *memory, uint32_t group,
                                 sleet_values record) {
    int64_t head[HEAD_VALUES];
    if (record.count != HEAD_VALUES) return SLEET_ERR_STATE;
    for (size_t i = 0; i < HEAD_VALUES; i++)
        if (sleet_get_i64(&record.items[i], &head[i]) != SLEET_OK) return SLEET_ERR_STATE;
    if (head[KEYS] < 0 || head[SIZE] <= 0) return SLEET_ERR_STATE;

    dedup_set *set = dedup_memory_find(memory, head[SLICE], group);
    if (!set) set = dedup_memory_new_set(memory, head[SLICE], group, head[BEGAN]);
    if (!set) return SLEET_ERR_MEMORY;
    restorer->set = set;
    SLEET_TRY((memory->settings.exact ? restore_exact : restore_stage)(restorer, memory, head));
    restorer->missing = (size_t)head[SIZE];
    set->keys += (uint64_t)head[KEYS];
    memory->keys += (uint64_t)head[KEYS];
    return SLEET_OK;
}

sleet_status dedup_restore(dedup_restorer *restorer, dedup_memory *memory, uint32_t group,
                           sleet_values record) {
    if (!restorer->missing) return restore_head(restorer, memory, group, record);
    sleet_str piece;
    if (record.count != 1 || sleet_get_binary(record.items, &piece) != SLEET_OK || !piece.size ||
        piece.size > restorer->missing || group != restorer->set->group)
        return SLEET_ERR_STATE;
    restorer->next = mempcpy(restorer->next, piece.data, piece.size);
    restorer->missing -= piece.size;
    if (restorer->missing || !memory->settings.exact) return SLEET_OK;
    dedup_set *set = restorer->set;
    return exact_index(&set->exact, set->keys, memory->settings.key_width) ? SLEET_OK
                                                                           : SLEET_ERR_STATE;
}

sleet_status dedup_restore_finish(const dedup_restorer *restorer, dedup_memory *memory) {
    if (restorer->missing) return SLEET_ERR_STATE;
    dedup_memory_trim(memory);
    return SLEET_OK;
}
