#include "stages.h"

#include <stdlib.h>

bloom_density stages_density(stages_budget *budget, unsigned stage) {
    bloom_density *density = &budget->densities[stage];
    if (!density->probes) *density = bloom_density_for(budget->rate / ((stage + 1) * (stage + 2)));
    return *density;
}

sleet_status stages_push(bloom_stage *newest, uint32_t block_count, unsigned probes) {
    bloom_stage *older = NULL;
    if (newest->filter.blocks) {
        older = malloc(sizeof *older);
        if (!older) return SLEET_ERR_MEMORY;
        *older = *newest;
    }
    const sleet_status status = bloom_init(&newest->filter, block_count, probes);
    if (status == SLEET_OK)
        newest->older = older;
    else
        free(older);
    return status;
}

void stages_release(bloom_stage *newest) {
    free(newest->filter.blocks);
    for (bloom_stage *stage = newest->older, *older; stage; stage = older) {
        older = stage->older;
        free(stage->filter.blocks);
        free(stage);
    }
}

double stages_rate(const bloom_stage *newest) {
    double rate = 0;
    for (const bloom_stage *stage = newest; stage; stage = stage->older)
        rate += sleet_bloom_rate(&stage->filter);
    return rate;
}
