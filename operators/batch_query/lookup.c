#include "pool.h"

#include <stdlib.h>

struct sleet_lookup {
    sleet_lookup_config config;
    sleet_arena arena;
    lookup_pool *pool;
    lookup_round round; /* the last, whose rows are lent */
};

static sleet_status open_lookup(sleet_lookup *lookup, sleet_error *err) {
    sleet_lookup_config *config = &lookup->config;
    SLEET_TRY(pool_check(config, err));
    if (!config->columns)
        SLEET_TRY(pool_describe(config, NULL, &lookup->arena, &config->columns, err));
    return pool_new(config, NULL, &lookup->pool, err);
}

sleet_status sleet_lookup_new(const sleet_lookup_config *config, sleet_lookup **out,
                              sleet_error *err) {
    *out = NULL;
    sleet_lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    lookup->config = *config;
    const sleet_status status = open_lookup(lookup, err);
    if (status == SLEET_OK)
        *out = lookup;
    else
        sleet_lookup_free(lookup);
    return status;
}

void sleet_lookup_free(sleet_lookup *lookup) {
    if (!lookup) return;
    pool_free(lookup->pool);
    round_release(&lookup->round);
    sleet_arena_release(&lookup->arena);
    free(lookup);
}

const sleet_fields *sleet_lookup_columns(const sleet_lookup *lookup) {
    return lookup->config.columns;
}

sleet_status sleet_lookup_run(sleet_lookup *lookup, const sleet_values *keys, size_t count,
                              sleet_answer *answers, sleet_error *err) {
    for (size_t i = 0; i < count; i++)
        if (keys[i].count != lookup->config.key->count)
            return sleet_error_set(err, SLEET_ERR_INVALID, "key %zu has %zu values, not %zu", i,
                                   keys[i].count, lookup->config.key->count);

    lookup_round *round = &lookup->round;
    round_release(round);
    *round = (lookup_round){.keys = keys, .answers = answers, .count = count};
    if (pool_ask(lookup->pool, round) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    pool_wait(lookup->pool);

    const lookup_partition *failed = round_failure(round);
    if (failed) return sleet_error_set(err, failed->status, "%s", failed->failure);
    for (size_t i = 0; i < count; i++)
        if (answers[i].refused) return sleet_error_set(err, SLEET_NACK, "%s", answers[i].failure);
    return SLEET_OK;
}
