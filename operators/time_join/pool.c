#include "pool.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void *join_block_resize(void *block, size_t kept, size_t size) {
    const size_t alignment = size < HUGE_PAGE ? JOIN_CACHE_LINE : HUGE_PAGE;
    void *resized;
    if (posix_memalign(&resized, alignment, size)) return NULL;
    /* On small pages, most random reads of a large block would miss the TLB as well. */
    if (alignment == HUGE_PAGE) madvise(resized, size, MADV_HUGEPAGE);
    if (kept) memcpy(resized, block, kept);
    free(block);
    return resized;
}

__attribute__((noinline)) join_id join_pool_extend(join_pool *pool) {
    if (pool->touched == pool->capacity) {
        const join_id capacity = pool->capacity ? pool->capacity * 2 : 1;
        if (!capacity || capacity > SIZE_MAX / pool->record_size) return 0;
        join_id *spares = realloc(pool->spares, capacity * sizeof *spares);
        if (!spares) return 0;
        pool->spares = spares;
        char *records = join_block_resize(pool->records, pool->touched * pool->record_size,
                                          capacity * pool->record_size);
        if (!records) return 0;
        pool->records = records;
        pool->capacity = capacity;
    }
    return ++pool->touched;
}

void join_pool_release(join_pool *pool) {
    free(pool->records);
    free(pool->spares);
}
