/* Keeping a task's memory within bounds. Rows from files must not depend on how much is held at
 * once, so there the limit fails the job. A live job must go on, so it lets go of the keys that
 * have been silent longest. */
#include "join.h"

#include <stdlib.h>

/* Without fill, a key that has no open row holds only its clock, and to forget that changes no
 * cell. So only about this many are kept, whatever the limit allows. */
enum { CLOCKS_MAX = 50000 };

typedef struct aged_key {
    uint32_t age; /* in batches */
    join_key *key;
} aged_key;

static int oldest_first(const void *left, const void *right) {
    const aged_key *a = left, *b = right;
    return (a->age < b->age) - (a->age > b->age);
}

/* The caller frees it. NULL when memory is out. */
static aged_key *keys_by_age(const join_task *join) {
    aged_key *keys = malloc((sleet_keyed_count(join->keyed) + 1) * sizeof *keys);
    size_t cursor = 0, count = 0;
    for (join_key *key; keys && (key = sleet_keyed_next(join->keyed, &cursor));)
        keys[count++] = (aged_key){join->batch_number - key->heard_in, key};
    if (keys) qsort(keys, count, sizeof *keys, oldest_first);
    return keys;
}

static bool has_too_many_clocks(const join_task *join) {
    const size_t count = sleet_keyed_count(join->keyed);
    return join->plan.forgets_clocks && count > CLOCKS_MAX &&
           count > join->keys_after_sweep + join->keys_after_sweep / 4;
}

static void forget_clocks(join_task *join, const aged_key *keys, size_t count) {
    for (size_t i = 0; i < count && sleet_keyed_count(join->keyed) > CLOCKS_MAX; i++)
        if (!join_is_busy(join, keys[i].key)) sleet_keyed_remove(join->keyed, keys[i].key);
}

/* It frees an eighth of the limit, so that the keys are seldom sorted. */
static sleet_status evict(join_task *join, const aged_key *keys, size_t count) {
    const size_t limit = join->plan.config.state_bytes_max;
    if (!join->has_evicted)
        sleet_log(join->ctx, SLEET_LOG_WARNING,
                  "at its `state_bytes_max` of %zu bytes it writes out and forgets the keys that "
                  "have been silent longest, so their rows may be split or left unfilled",
                  limit);
    join->has_evicted = true;
    for (size_t i = 0; i < count && sleet_keyed_bytes(join->keyed) > limit - limit / 8; i++) {
        SLEET_TRY(join_write_out(join, keys[i].key));
        sleet_keyed_remove(join->keyed, keys[i].key);
        ++*join->forgotten_early;
    }
    return SLEET_OK;
}

static sleet_status sweep(join_task *join) {
    const size_t count = sleet_keyed_count(join->keyed);
    aged_key *keys = keys_by_age(join);
    if (!keys) return SLEET_ERR_MEMORY;
    sleet_status status = SLEET_OK;
    if (sleet_keyed_is_over_limit(join->keyed))
        status = evict(join, keys, count);
    else
        forget_clocks(join, keys, count);
    free(keys);
    join->keys_after_sweep = sleet_keyed_count(join->keyed);
    return status == SLEET_OK ? sleet_emit_columns(join->ctx, &join->out) : status;
}

static const char *advice(const join_task *join) {
    if (join->plan.config.key_clocks)
        return "with key clocks, rows also wait for a series that lacks their key, and keys are "
               "kept; max_wait and forget_after end that";
    if (join->plan.config.fills.count)
        return "fill keeps keys and rows for max_gap, and readings wait out the spouts' lateness "
               "and a silent input's idle_after";
    return "readings wait out the spouts' lateness, and a silent input's idle_after";
}

sleet_status join_keep_to_limit(join_task *join) {
    const size_t count = sleet_keyed_count(join->keyed);
    if (count < join->keys_after_sweep) join->keys_after_sweep = count;
    if (join->is_live && (sleet_keyed_is_over_limit(join->keyed) || has_too_many_clocks(join)))
        SLEET_TRY(sweep(join));
    *join->state_bytes = (double)sleet_keyed_bytes(join->keyed);
    if (join->is_live || !sleet_keyed_is_over_limit(join->keyed)) return SLEET_OK;
    return sleet_fail(join->ctx, SLEET_ERR_LIMIT,
                      "its state has outgrown state_bytes_max (%zu bytes); raise that, or hold "
                      "less: %s",
                      join->plan.config.state_bytes_max, advice(join));
}
