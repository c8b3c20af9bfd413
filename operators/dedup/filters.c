#include "filters.h"

#include <math.h>
#include <search.h>

/* A set with its node in the tree and the allocator's own words. */
enum { SET_COST = sizeof(dedup_set) + 96, SETS_AT_ONCE = 64 };
enum { SLICES_MAX = 4 };

/* Sets are made this much larger than the keys foreseen, since growing costs a probe a tuple. */
static const double headroom = 1.06;

void dedup_filters_init(dedup_filters *filters, const dedup_settings *settings) {
    filters->settings = *settings;
    const bool sliced = settings->time_in_key && settings->window % SLICES_MAX == 0;
    filters->slices_per_window = sliced ? SLICES_MAX : 1;
    filters->slice_length = settings->window / filters->slices_per_window;
    filters->oldest_kept = INT64_MIN;
    filters->budget.rate = settings->time_in_key ? settings->rate : settings->rate / 3;
    TAILQ_INIT(&filters->by_age);
    const uint64_t sets = SLEET_KEY_GROUPS * (uint64_t)filters->slices_per_window;
    for (size_t group = 0; group < SLEET_KEY_GROUPS; group++)
        filters->last_load[group] = settings->expected_keys / sets;
}

static int64_t slice_of(const dedup_filters *filters, sleet_time time) {
    return time / filters->slice_length - (time % filters->slice_length < 0);
}

/* How far the time lies past the start of the slice. */
static uint64_t time_into(const dedup_filters *filters, int64_t slice, sleet_time time) {
    return (uint64_t)time - (uint64_t)slice * (uint64_t)filters->slice_length;
}

/* Finding, making and dropping sets */

static int compare_sets(const void *left, const void *right) {
    const dedup_set *a = left, *b = right;
    if (a->slice != b->slice) return a->slice < b->slice ? -1 : 1;
    return (int)a->group - (int)b->group;
}

static inline size_t recent_row(int64_t slice) {
    return (uint64_t)slice % DEDUP_RECENT;
}

dedup_set *dedup_filters_find(dedup_filters *filters, int64_t slice, uint32_t group) {
    dedup_set **recent = &filters->recent[recent_row(slice)][group];
    if (*recent && (*recent)->slice == slice) return *recent;
    const dedup_set wanted = {.slice = slice, .group = group};
    dedup_set *const *node = tfind(&wanted, &filters->tree, compare_sets);
    return node ? *recent = *node : NULL;
}

/* The set at the same place in the generation before or after. */
static dedup_set *find_adjacent(dedup_filters *filters, int64_t slice, uint32_t group, int step) {
    int64_t adjacent;
    if (__builtin_add_overflow(slice, step * filters->slices_per_window, &adjacent)) return NULL;
    return dedup_filters_find(filters, adjacent, group);
}

/* Steers a search down the tree's left edge, noting each set on the way. */
static int note_and_go_left(const void *note, const void *set) {
    **(const dedup_set **const *)note = set;
    return -1;
}

static dedup_set *earliest_set(const dedup_filters *filters) {
    dedup_set *earliest = NULL, **const note = &earliest;
    tfind(&note, &filters->tree, note_and_go_left);
    return earliest;
}

static void account(dedup_filters *filters, dedup_set *set, uint64_t capacity, uint64_t bytes) {
    filters->capacity += capacity - set->capacity;
    filters->bytes += bytes - set->bytes;
    set->capacity = capacity;
    set->bytes = bytes;
}

static void spare(dedup_filters *filters, dedup_set *set) {
    set->after = filters->spare_sets;
    filters->spare_sets = set;
}

static dedup_set *take_spare(dedup_filters *filters) {
    if (!filters->spare_sets) {
        char *room = sleet_arena_alloc(&filters->sets, SETS_AT_ONCE + 1, sizeof(dedup_set));
        if (!room) return NULL;
        dedup_set *sets = (dedup_set *)(room + -(uintptr_t)room % _Alignof(dedup_set));
        for (size_t i = 0; i < SETS_AT_ONCE; i++) spare(filters, &sets[i]);
    }
    dedup_set *set = filters->spare_sets;
    filters->spare_sets = set->after;
    return memset(set, 0, sizeof *set);
}

dedup_set *dedup_filters_new_set(dedup_filters *filters, int64_t slice, uint32_t group,
                                 sleet_time began) {
    dedup_set *set = take_spare(filters);
    if (!set) return NULL;
    set->slice = slice;
    set->group = group;
    set->began = began;
    if (!tsearch(set, &filters->tree, compare_sets)) {
        spare(filters, set);
        return NULL;
    }
    set->before = find_adjacent(filters, slice, group, -1);
    set->after = find_adjacent(filters, slice, group, 1);
    if (set->before) set->before->after = set;
    if (set->after) set->after->before = set;
    TAILQ_INSERT_TAIL(&filters->by_age, set, by_age);
    filters->latest[group] = filters->recent[recent_row(slice)][group] = set;
    account(filters, set, 0, SET_COST);
    return set;
}

static void drop(dedup_filters *filters, dedup_set *set) {
    dedup_set **recent = &filters->recent[recent_row(set->slice)][set->group];
    if (*recent == set) *recent = NULL;
    if (filters->latest[set->group] == set) {
        filters->latest[set->group] = NULL;
        filters->last_load[set->group] = set->keys;
    }
    if (set->before) set->before->after = NULL;
    if (set->after) set->after->before = NULL;
    tdelete(set, &filters->tree, compare_sets);
    TAILQ_REMOVE(&filters->by_age, set, by_age);
    filters->keys -= set->keys;
    account(filters, set, 0, 0);
    stages_release(&set->stages);
    spare(filters, set);
}

/* What did not fit is no guide to the size of the group's next set. */
static void forget(dedup_filters *filters, dedup_set *set) {
    const uint32_t group = set->group;
    *filters->forgotten += set->keys;
    drop(filters, set);
    filters->last_load[group] = 0;
}

void dedup_filters_trim(dedup_filters *filters) {
    while (filters->bytes > filters->settings.limit) forget(filters, TAILQ_FIRST(&filters->by_age));
}

void dedup_filters_expire(dedup_filters *filters, sleet_time watermark) {
    const int64_t slices = filters->slices_per_window;
    const int64_t oldest_kept = sleet_time_sub(slice_of(filters, watermark) & -slices, slices);
    if (oldest_kept <= filters->oldest_kept) return;
    filters->oldest_kept = oldest_kept;
    for (dedup_set *set; (set = earliest_set(filters)) && set->slice < oldest_kept;)
        drop(filters, set);
}

void dedup_filters_release(dedup_filters *filters) {
    for (dedup_set *set; (set = earliest_set(filters));) drop(filters, set);
    sleet_arena_release(&filters->sets);
}

/* Giving a set room */

sleet_status dedup_filters_add_stage(dedup_filters *filters, dedup_set *set, uint32_t block_count) {
    const bloom_density density = stages_density(&filters->budget, set->growths);
    SLEET_TRY(stages_push(&set->stages, block_count, density.probes));
    set->growths++;
    account(filters, set, set->capacity + (uint64_t)(block_count * density.keys_per_block),
            set->bytes + stages_cost(block_count));
    return SLEET_OK;
}

/* How many keys the key's set will get, going by the generation before it. */
static uint64_t foreseen_load(dedup_filters *filters, const dedup_key *key) {
    const dedup_set *guide = find_adjacent(filters, key->slice, key->group, -1);
    if (!guide) guide = filters->latest[key->group];
    return guide ? guide->keys : filters->last_load[key->group];
}

/* A small set needs more, since its count varies more by chance. */
static double with_headroom(double keys) {
    return fmax(keys * headroom, keys + 3 * sqrt(keys));
}

/* How many more keys a full set will get if they keep their pace to the slice's end. Plain
 * doubling would take more stages and more memory. The bounds keep a burst from taking much more
 * than it needs, and a rising pace from taking many steps. */
static double keys_to_come(const dedup_filters *filters, const dedup_set *set,
                           const dedup_key *key) {
    const double keys = (double)set->keys;
    const sleet_duration into = (sleet_duration)time_into(filters, key->slice, key->time);
    const double elapsed = fmax((double)sleet_time_sub(key->time, set->began), 1);
    const double at_pace = keys * (double)(filters->slice_length - into) / elapsed * headroom;
    const double least = keys * fmin(set->growths / 8.0, 1);
    const double most = fmax(2 * keys, fmin(16 * keys, 8192));
    return fmin(fmax(at_pace, least), most);
}

/* The blocks of a set's next stage. None adds much more than a quarter of the limit. */
static uint32_t plan_stage(dedup_filters *filters, const dedup_set *set, const dedup_key *key) {
    const double more_keys =
        set ? keys_to_come(filters, set, key) : with_headroom((double)foreseen_load(filters, key));
    const double per_block =
        stages_density(&filters->budget, set ? set->growths : 0).keys_per_block;
    const double most = (double)filters->settings.limit / 4 / sizeof(bloom_block);
    const double blocks = fmin(fmin(more_keys / per_block, most), BLOOM_BLOCKS_MAX - 1);
    return (uint32_t)fmax(blocks, 1 / per_block) + 1;
}

/* Gives the key's set room for it, or leaves `*out` NULL if the limit allows none. */
__attribute__((noinline)) static sleet_status make_room(dedup_filters *filters,
                                                        const dedup_key *key, dedup_set **out) {
    *out = NULL;
    for (;;) {
        dedup_set *set = dedup_filters_find(filters, key->slice, key->group);
        const bool can_grow = !set || set->growths < STAGES_MAX;
        const uint32_t blocks = can_grow ? plan_stage(filters, set, key) : 0;
        const uint64_t cost = stages_cost(blocks) + (set ? 0 : SET_COST);
        if (can_grow && filters->bytes + cost <= filters->settings.limit) {
            *out = set ? set : dedup_filters_new_set(filters, key->slice, key->group, key->time);
            return *out ? dedup_filters_add_stage(filters, *out, blocks) : SLEET_ERR_MEMORY;
        }
        dedup_set *victim = can_grow ? TAILQ_FIRST(&filters->by_age) : set;
        if (!victim) return SLEET_OK;
        forget(filters, victim);
    }
}

/* Keys */

static bool holds(const dedup_set *set, const dedup_key *key) {
    return set && stages_contain(&set->stages, key->hash);
}

static bool adjacent_holds(dedup_filters *filters, const dedup_set *set, const dedup_key *key,
                           bool before_is_live) {
    const dedup_set *before =
        set ? set->before : find_adjacent(filters, key->slice, key->group, -1);
    const dedup_set *after = set ? set->after : find_adjacent(filters, key->slice, key->group, 1);
    return (before_is_live && holds(before, key)) || holds(after, key);
}

static sleet_status add(dedup_filters *filters, dedup_set *set, const dedup_key *key, bool *seen) {
    if (!set || set->keys >= set->capacity) {
        *seen = holds(set, key);
        if (*seen) return SLEET_OK;
        SLEET_TRY(make_room(filters, key, &set));
        *filters->forgotten += !set;
        if (!set) return SLEET_OK;
    }
    *seen = stages_add(&set->stages, key->hash);
    set->keys += !*seen;
    filters->keys += !*seen;
    return SLEET_OK;
}

static sleet_status check_key(dedup_filters *filters, const dedup_key *key, uint8_t *outcome) {
    const int64_t first_slice = key->slice & -filters->slices_per_window; /* of its generation */
    const unsigned passed = dedup_windows_passed(&filters->settings, first_slice,
                                                 time_into(filters, first_slice, key->time),
                                                 key->late_by, filters->oldest_kept);
    if (passed > 1) {
        *outcome = filters->settings.confirms ? DEDUP_NEW : DEDUP_UNCHECKED;
        return SLEET_OK;
    }
    dedup_set *set = dedup_filters_find(filters, key->slice, key->group);
    bool seen = !filters->settings.time_in_key && adjacent_holds(filters, set, key, !passed);
    if (filters->settings.confirms)
        seen |= holds(set, key);
    else if (!seen)
        SLEET_TRY(add(filters, set, key, &seen));
    *outcome = seen ? DEDUP_REPEAT : DEDUP_NEW;
    return SLEET_OK;
}

/* The first pass starts loading the blocks that the second will probe. */
sleet_status dedup_filters_check(dedup_filters *filters, dedup_key *keys, size_t count,
                                 uint8_t *outcomes) {
    for (dedup_key *key = keys; key < keys + count; key++) {
        /* Trying the last key's slice first spares most keys a division. */
        if (time_into(filters, filters->last_slice, key->time) >= (uint64_t)filters->slice_length ||
            (key->time < 0) != (filters->last_slice < 0))
            filters->last_slice = slice_of(filters, key->time);
        key->slice = filters->last_slice;
        const dedup_set *likely = filters->recent[recent_row(key->slice)][key->group];
        if (likely) stages_prefetch(&likely->stages, key->hash);
    }
    for (size_t i = 0; i < count; i++) SLEET_TRY(check_key(filters, &keys[i], &outcomes[i]));
    return SLEET_OK;
}

double dedup_filters_rate(const dedup_filters *filters) {
    double weighted = 0, keys = 0;
    for (size_t group = 0; group < SLEET_KEY_GROUPS; group++) {
        const dedup_set *set = filters->latest[group];
        if (!set) continue;
        double rate = stages_rate(&set->stages);
        if (!filters->settings.time_in_key) {
            if (set->before) rate += stages_rate(&set->before->stages);
            if (set->after) rate += stages_rate(&set->after->stages);
        }
        weighted += rate * (double)set->keys;
        keys += (double)set->keys;
    }
    return keys > 0 ? weighted / keys : 0;
}
