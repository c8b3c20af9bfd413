/* Memory for structures that are read at random: aligned blocks, and pools of equal records. */
#ifndef JOIN_POOL_H
#define JOIN_POOL_H

#include <sleet/status.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { JOIN_CACHE_LINE = 64 };

/* Like realloc, for a block that starts on a cache line and of which `kept` bytes matter. */
void *join_block_resize(void *block, size_t kept, size_t size);

/* Names a record of a pool in half the room of a pointer. 0 names none. */
typedef uint32_t join_id;

/* Set `record_size` and zero the rest. Records that are given back are used again first. */
typedef struct join_pool {
    size_t record_size;
    char *records;
    join_id touched, capacity;
    join_id *spares; /* a stack of the records that were given back */
    size_t spare_count;
} join_pool;

/* Valid until the next join_pool_take. */
static inline void *join_pool_at(const join_pool *pool, join_id id) {
    return pool->records + (id - 1) * pool->record_size;
}

/* A record that was never used, or 0 when memory is out. */
join_id join_pool_extend(join_pool *pool);

/* A record with any content, or 0 when memory is out. */
static inline join_id join_pool_take(join_pool *pool) {
    return pool->spare_count ? pool->spares[--pool->spare_count] : join_pool_extend(pool);
}

/* Starts loading the records that the next `count` takes will give. */
static inline void join_pool_prefetch(const join_pool *pool, size_t count) {
    for (size_t i = pool->spare_count; i && count; count--)
        __builtin_prefetch(join_pool_at(pool, pool->spares[--i]), 1);
}

static inline void join_pool_give(join_pool *pool, join_id id) {
    pool->spares[pool->spare_count++] = id;
}

static inline size_t join_pool_bytes(const join_pool *pool) {
    return pool->touched * (pool->record_size + sizeof *pool->spares);
}

void join_pool_release(join_pool *pool);

#endif
