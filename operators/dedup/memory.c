#include "memory.h"

#include <math.h>
#include <search.h>

/* A set with its node in the tree and the allocator's own words. */
enum { SET_COST = sizeof(dedup_set) + 96, SETS_AT_ONCE = 64 };
enum { SLICES_MAX = 4 };

/* Sets are made this much larger than the keys foreseen, since growing costs a probe a tuple. */
static const double headroom = 1.06;

void dedup_memory_init(dedup_memory *memory, const dedup_settings *settings) {
    memory->settings = *settings;
    const bool sliced = settings->time_in_key && settings->window % SLICES_MAX == 0;
    memory->slices_per_window = sliced ? SLICES_MAX : 1;
    memory->slice_length = settings->window / memory->slices_per_window;
    memory->oldest_kept = INT64_MIN;
    memory->budget.rate = settings->time_in_key ? settings->rate : settings->rate / 3;
    TAILQ_INIT(&memory->by_age);
    const uint64_t sets = SLEET_KEY_GROUPS * (uint64_t)memory->slices_per_window;
    for (size_t group = 0; group < SLEET_KEY_GROUPS; group++)
        memory->last_load[group].keys = settings->expected_keys / sets;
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

dedup_set *dedup_memory_find(dedup_memory *memory, int64_t slice, uint32_t group) {
    dedup_set **recent = &memory->recent[recent_row(slice)][group];
    if (*recent && (*recent)->slice == slice) return *recent;
    const dedup_set wanted = {.slice = slice, .group = group};
    dedup_set *const *node = tfind(&wanted, &memory->tree, compare_sets);
    return node ? *recent = *node : NULL;
}

/* The set at the same place in the generation before or after. */
static dedup_set *find_adjacent(dedup_memory *memory, int64_t slice, uint32_t group, int step) {
    int64_t adjacent;
    if (__builtin_add_overflow(slice, step * memory->slices_per_window, &adjacent)) return NULL;
    return dedup_memory_find(memory, adjacent, group);
}

/* Steers a search down the tree's left edge, noting each set on the way. */
static int note_and_go_left(const void *note, const void *set) {
    **(const dedup_set **const *)note = set;
    return -1;
}

static dedup_set *earliest_set(const dedup_memory *memory) {
    dedup_set *earliest = NULL, **const note = &earliest;
    tfind(&note, &memory->tree, note_and_go_left);
    return earliest;
}

static void account(dedup_memory *memory, dedup_set *set, uint64_t capacity, uint64_t bytes) {
    memory->capacity += capacity - set->capacity;
    memory->bytes += bytes - set->bytes;
    set->capacity = capacity;
    set->bytes = bytes;
}

static void spare(dedup_memory *memory, dedup_set *set) {
    set->after = memory->spare_sets;
    memory->spare_sets = set;
}

static dedup_set *take_spare(dedup_memory *memory) {
    if (!memory->spare_sets) {
        char *room = sleet_arena_alloc(&memory->sets, SETS_AT_ONCE + 1, sizeof(dedup_set));
        if (!room) return NULL;
        dedup_set *sets = (dedup_set *)(room + -(uintptr_t)room % _Alignof(dedup_set));
        for (size_t i = 0; i < SETS_AT_ONCE; i++) spare(memory, &sets[i]);
    }
    dedup_set *set = memory->spare_sets;
    memory->spare_sets = set->after;
    return memset(set, 0, sizeof *set);
}

dedup_set *dedup_memory_new_set(dedup_memory *memory, int64_t slice, uint32_t group,
                                sleet_time began) {
    dedup_set *set = take_spare(memory);
    if (!set) return NULL;
    set->slice = slice;
    set->group = group;
    set->began = began;
    if (!tsearch(set, &memory->tree, compare_sets)) {
        spare(memory, set);
        return NULL;
    }
    set->before = find_adjacent(memory, slice, group, -1);
    set->after = find_adjacent(memory, slice, group, 1);
    if (set->before) set->before->after = set;
    if (set->after) set->after->before = set;
    TAILQ_INSERT_TAIL(&memory->by_age, set, by_age);
    memory->latest[group] = memory->recent[recent_row(slice)][group] = set;
    account(memory, set, 0, SET_COST);
    return set;
}

static dedup_load load_of(const dedup_memory *memory, const dedup_set *set) {
    return (dedup_load){set->keys, memory->settings.exact ? set->exact.used : 0};
}

static void drop(dedup_memory *memory, dedup_set *set) {
    dedup_set **recent = &memory->recent[recent_row(set->slice)][set->group];
    if (*recent == set) *recent = NULL;
    if (memory->latest[set->group] == set) {
        memory->latest[set->group] = NULL;
        memory->last_load[set->group] = load_of(memory, set);
    }
    if (set->before) set->before->after = NULL;
    if (set->after) set->after->before = NULL;
    tdelete(set, &memory->tree, compare_sets);
    TAILQ_REMOVE(&memory->by_age, set, by_age);
    memory->keys -= set->keys;
    account(memory, set, 0, 0);
    if (memory->settings.exact)
        exact_release(&set->exact);
    else
        stages_release(&set->stages);
    spare(memory, set);
}

/* What did not fit is no guide to the size of the group's next set. */
static void forget(dedup_memory *memory, dedup_set *set) {
    const uint32_t group = set->group;
    *memory->forgotten += set->keys;
    drop(memory, set);
    memory->last_load[group] = (dedup_load){0};
}

void dedup_memory_trim(dedup_memory *memory) {
    while (memory->bytes > memory->settings.limit) forget(memory, TAILQ_FIRST(&memory->by_age));
}

void dedup_memory_expire(dedup_memory *memory, sleet_time watermark) {
    const int64_t oldest_kept = dedup_oldest_kept(memory, watermark);
    if (oldest_kept <= memory->oldest_kept) return;
    memory->oldest_kept = oldest_kept;
    for (dedup_set *set; (set = earliest_set(memory)) && set->slice < oldest_kept;)
        drop(memory, set);
}

void dedup_memory_release(dedup_memory *memory) {
    for (dedup_set *set; (set = earliest_set(memory));) drop(memory, set);
    sleet_arena_release(&memory->sets);
}

/* Giving a set room */

sleet_status dedup_memory_add_stage(dedup_memory *memory, dedup_set *set, uint32_t block_count) {
    const bloom_density density = stages_density(&memory->budget, set->growths);
    SLEET_TRY(stages_push(&set->stages, block_count, density.probes));
    set->growths++;
    account(memory, set, set->capacity + (uint64_t)(block_count * density.keys_per_block),
            set->bytes + stages_cost(block_count));
    return SLEET_OK;
}

sleet_status dedup_memory_resize(dedup_memory *memory, dedup_set *set, uint32_t keys,
                                 uint32_t bytes) {
    SLEET_TRY(exact_resize(&set->exact, keys, bytes));
    set->growths++;
    account(memory, set, keys, SET_COST + exact_cost(keys, bytes));
    return SLEET_OK;
}

/* What the key's set will be like, going by the generation before it. */
static dedup_load foreseen_load(dedup_memory *memory, const dedup_key *key) {
    const dedup_set *guide = find_adjacent(memory, key->slice, key->group, -1);
    if (!guide) guide = memory->latest[key->group];
    return guide ? load_of(memory, guide) : memory->last_load[key->group];
}

/* A small set needs more, since its count varies more by chance. */
static double with_headroom(double keys) {
    return fmax(keys * headroom, keys + 3 * sqrt(keys));
}

/* How many more keys a full set will get if they keep their pace to the slice's end. Plain
 * doubling would take more stages and more memory. The bounds keep a burst from taking much more
 * than it needs, and a rising pace from taking many steps. */
static double keys_to_come(const dedup_memory *memory, const dedup_set *set, const dedup_key *key) {
    const double keys = (double)set->keys;
    const sleet_duration into = dedup_time_into(memory, key->time);
    const double elapsed = fmax((double)sleet_time_sub(key->time, set->began), 1);
    const double at_pace = keys * (double)(memory->slice_length - into) / elapsed * headroom;
    const double least = keys * fmin(set->growths / 8.0, 1);
    const double most = fmax(2 * keys, fmin(16 * keys, 8192));
    return fmin(fmax(at_pace, least), most);
}

/* A set's next step. None adds much more than a quarter of the limit. */
typedef struct growth {
    uint64_t cost;
    uint32_t block_count; /* of a new stage */
    uint32_t keys, bytes; /* of an exact set in all */
    bool possible;
} growth;

static growth plan_stage(dedup_memory *memory, const dedup_set *set, double more_keys) {
    const unsigned stage = set ? set->growths : 0;
    if (stage == STAGES_MAX) return (growth){.possible = false};
    const double per_block = stages_density(&memory->budget, stage).keys_per_block;
    const double most = (double)memory->settings.limit / 4 / sizeof(bloom_block);
    const double blocks = fmin(fmin(more_keys / per_block, most), BLOOM_BLOCKS_MAX - 1);
    const uint32_t block_count = (uint32_t)fmax(blocks, 1 / per_block) + 1;
    return (growth){stages_cost(block_count), .block_count = block_count, .possible = true};
}

static growth plan_resize(const dedup_memory *memory, const dedup_set *set, double more_keys,
                          dedup_load like, size_t key_size) {
    const double mean_size =
        like.key_bytes ? (double)like.key_bytes / (double)like.keys : fmin((double)key_size, 64);
    const double most = fmin((double)memory->settings.limit, EXACT_BYTES_MAX) / 4;
    const double more = fmin(more_keys, most / (mean_size + (double)exact_cost(1, 0)));
    const uint64_t keys = (set ? set->keys : 0) + (uint64_t)more + 1;
    const uint64_t bytes = (set ? set->exact.used : 0) + (uint64_t)(more * mean_size) + key_size;
    const uint64_t held = set ? set->bytes - SET_COST : 0, cost = exact_cost(keys, bytes);
    return (growth){cost > held ? cost - held : 0, .keys = (uint32_t)keys, .bytes = (uint32_t)bytes,
                    .possible = bytes <= EXACT_BYTES_MAX};
}

static growth plan_growth(dedup_memory *memory, const dedup_set *set, const dedup_key *key) {
    const dedup_load like = set ? load_of(memory, set) : foreseen_load(memory, key);
    const double more_keys =
        set ? keys_to_come(memory, set, key) : with_headroom((double)like.keys);
    growth step = memory->settings.exact
                      ? plan_resize(memory, set, more_keys, like, key->bytes.size)
                      : plan_stage(memory, set, more_keys);
    if (!set) step.cost += SET_COST;
    return step;
}

static sleet_status grow(dedup_memory *memory, dedup_set *set, growth step) {
    if (!memory->settings.exact) return dedup_memory_add_stage(memory, set, step.block_count);
    SLEET_TRY(dedup_memory_resize(memory, set, step.keys, step.bytes));
    exact_index(&set->exact, set->keys, memory->settings.key_width);
    return SLEET_OK;
}

/* Gives the key's set room for it, or leaves `*out` NULL for a key too large for the limit. */
__attribute__((noinline)) static sleet_status make_room(dedup_memory *memory, const dedup_key *key,
                                                        dedup_set **out) {
    *out = NULL;
    const uint64_t limit = memory->settings.limit;
    if (memory->settings.exact && key->bytes.size > limit / 2) return SLEET_OK;
    for (;;) {
        dedup_set *set = dedup_memory_find(memory, key->slice, key->group);
        const growth step = plan_growth(memory, set, key);
        if (step.possible && memory->bytes + step.cost <= limit) {
            *out = set ? set : dedup_memory_new_set(memory, key->slice, key->group, key->time);
            return *out ? grow(memory, *out, step) : SLEET_ERR_MEMORY;
        }
        dedup_set *victim = step.possible ? TAILQ_FIRST(&memory->by_age) : set;
        if (!victim) return SLEET_OK;
        forget(memory, victim);
    }
}

/* Keys */

/* The set that was last looked up in the key's place, which is nearly always its own; or NULL. */
static inline dedup_set *guess_set(const dedup_memory *memory, const dedup_key *key) {
    return memory->recent[recent_row(key->slice)][key->group];
}

static inline void prefetch_in(const dedup_set *set, const dedup_key *key, bool exact) {
    if (!set) return;
    if (exact)
        __builtin_prefetch(exact_first_slot(&set->exact, key->hash));
    else
        stages_prefetch(&set->stages, key->hash);
}

__attribute__((noinline)) void dedup_memory_prefetch(const dedup_memory *memory,
                                                     const dedup_key *keys, size_t count) {
    const bool exact = memory->settings.exact;
    for (size_t i = 0; i < count; i++) __builtin_prefetch(guess_set(memory, &keys[i]));
    for (size_t i = 0; i < count; i++) prefetch_in(guess_set(memory, &keys[i]), &keys[i], exact);
    for (size_t i = 0; i < count && (exact || !memory->settings.time_in_key); i++) {
        const dedup_set *set = guess_set(memory, &keys[i]);
        if (set && exact)
            __builtin_prefetch(set->exact.keys + set->exact.used + keys[i].bytes.size);
        if (set && !memory->settings.time_in_key) prefetch_in(set->before, &keys[i], exact);
    }
}

static bool holds(const dedup_memory *memory, const dedup_set *set, const dedup_key *key) {
    if (!set) return false;
    return memory->settings.exact ? exact_contains(&set->exact, key->bytes, key->hash)
                                  : stages_contain(&set->stages, key->hash);
}

static bool adjacent_holds(dedup_memory *memory, const dedup_set *set, const dedup_key *key,
                           int64_t oldest_kept) {
    const dedup_set *before = set ? set->before : find_adjacent(memory, key->slice, key->group, -1);
    const dedup_set *after = set ? set->after : find_adjacent(memory, key->slice, key->group, 1);
    return (key->slice > oldest_kept && holds(memory, before, key)) || holds(memory, after, key);
}

static bool has_room(const dedup_memory *memory, const dedup_set *set, const dedup_key *key) {
    return set && set->keys < set->capacity &&
           (!memory->settings.exact || key->bytes.size <= set->exact.room - set->exact.used);
}

/* The set has room. Returns whether the key was in it. */
static inline bool add_to(dedup_memory *memory, dedup_set *set, const dedup_key *key) {
    const bool seen = memory->settings.exact ? exact_add(&set->exact, key->bytes, key->hash)
                                             : stages_add(&set->stages, key->hash);
    set->keys += !seen;
    memory->keys += !seen;
    return seen;
}

__attribute__((noinline)) static sleet_status
add_anywhere(dedup_memory *memory, const dedup_key *key, int64_t oldest_kept, bool *seen) {
    dedup_set *set = dedup_memory_find(memory, key->slice, key->group);
    *seen = !memory->settings.time_in_key && adjacent_holds(memory, set, key, oldest_kept);
    if (*seen) return SLEET_OK;
    if (!has_room(memory, set, key)) {
        *seen = holds(memory, set, key);
        if (*seen) return SLEET_OK;
        SLEET_TRY(make_room(memory, key, &set));
    }
    if (set)
        *seen = add_to(memory, set, key);
    else
        ++*memory->forgotten;
    return SLEET_OK;
}

sleet_status dedup_memory_add(dedup_memory *memory, const dedup_key *key, int64_t oldest_kept,
                              bool *seen) {
    dedup_set *set = guess_set(memory, key);
    if (!memory->settings.time_in_key || !has_room(memory, set, key) || set->slice != key->slice)
        return add_anywhere(memory, key, oldest_kept, seen);
    *seen = add_to(memory, set, key);
    return SLEET_OK;
}

double dedup_memory_rate(const dedup_memory *memory) {
    if (memory->settings.exact) return 0;
    double weighted = 0, keys = 0;
    for (size_t group = 0; group < SLEET_KEY_GROUPS; group++) {
        const dedup_set *set = memory->latest[group];
        if (!set) continue;
        double rate = stages_rate(&set->stages);
        if (!memory->settings.time_in_key) {
            if (set->before) rate += stages_rate(&set->before->stages);
            if (set->after) rate += stages_rate(&set->after->stages);
        }
        weighted += rate * (double)set->keys;
        keys += (double)set->keys;
    }
    return keys > 0 ? weighted / keys : 0;
}
