/* A Bloom filter that grows: when its newest stage is full another is put in front. Stage i gets
 * 1 / ((i + 1)(i + 2)) of the error budget, which adds up to less than the whole however many there
 * are. */
#ifndef DEDUP_STAGES_H
#define DEDUP_STAGES_H

#include "bloom_filter.h"

/* More than any memory holds, for the later stages double the whole. */
enum { STAGES_MAX = 64 };

/* The newest stage stands for the whole. All zeros is a filter without stages. */
typedef struct bloom_stage {
    sleet_bloom filter;
    struct bloom_stage *older;
} bloom_stage;

typedef struct stages_budget {
    double rate;
    bloom_density densities[STAGES_MAX]; /* worked out when first asked for */
} stages_budget;

bloom_density stages_density(stages_budget *budget, unsigned stage);

/* What a stage adds to the memory held. */
static inline uint64_t stages_cost(uint32_t block_count) {
    return sizeof(bloom_stage) + ((uint64_t)block_count + 1) * sizeof(bloom_block);
}

sleet_status stages_push(bloom_stage *newest, uint32_t block_count, unsigned probes);
void stages_release(bloom_stage *newest);
double stages_rate(const bloom_stage *newest);

static inline void stages_prefetch(const bloom_stage *stage, uint64_t hash) {
    do __builtin_prefetch(bloom_block_of(&stage->filter, hash));
    while ((stage = stage->older));
}

static inline bool stages_contain(const bloom_stage *stage, uint64_t hash) {
    while (stage && !bloom_contains(&stage->filter, hash)) stage = stage->older;
    return stage != NULL;
}

/* Returns whether the key seemed to be there already. */
static inline bool stages_add(bloom_stage *newest, uint64_t hash) {
    return stages_contain(newest->older, hash) || bloom_add(&newest->filter, hash);
}

#endif
