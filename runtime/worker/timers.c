#include "runtime/worker/timers.h"

#include <stdlib.h>
#include <string.h>

enum { LIST_SLOTS_MIN = 16, NODES_MIN = 16, NODES_AHEAD = 32 };

/* Nodes are numbered from 1. Those of one time form a ring, in the order in which they were set. */
typedef struct timer_node {
    sleet_time *timer; /* NULL in a free node */
    uint32_t next;
    uint32_t hash; /* of its time, for loading that time's slot ahead */
} timer_node;

/* A slot of the table of times, which is probed linearly. It is empty if `last` is 0. */
typedef struct timer_list {
    sleet_time time;
    uint32_t last;
} timer_list;

sleet_status timers_init(timers *all, size_t block_offset, size_t block_bytes) {
    all->block_offset = block_offset;
    all->block_bytes = block_bytes;
    all->lists = calloc(LIST_SLOTS_MIN, sizeof *all->lists);
    all->list_mask = LIST_SLOTS_MIN - 1;
    return all->lists ? sleet_time_heap_new(false, &all->times) : SLEET_ERR_MEMORY;
}

void timers_release(timers *all) {
    sleet_time_heap_free(all->times);
    free(all->lists);
    free(all->nodes);
}

size_t timers_bytes(const timers *all) {
    return all->count * sizeof(timer_node) + all->list_count * 4 * sizeof(timer_list);
}

/* The table of times */

static uint32_t hash_of_time(sleet_time time) {
    return (uint32_t)((uint64_t)time * UINT64_C(0x9e3779b97f4a7c15) >> 36);
}

static size_t home_of(const timers *all, sleet_time time) {
    return hash_of_time(time) & all->list_mask;
}

/* The time's slot, or the empty one where it belongs. */
static timer_list *list_for(const timers *all, sleet_time time) {
    size_t at = home_of(all, time);
    while (all->lists[at].last && all->lists[at].time != time) at = (at + 1) & all->list_mask;
    return &all->lists[at];
}

static sleet_status grow_lists(timers *all) {
    const size_t slots = all->list_mask + 1;
    timer_list *old = all->lists, *grown = calloc(2 * slots, sizeof *grown);
    if (!grown) return SLEET_ERR_MEMORY;
    all->lists = grown;
    all->list_mask = 2 * slots - 1;
    all->earliest = NULL;
    for (size_t i = 0; i < slots; i++)
        if (old[i].last) *list_for(all, old[i].time) = old[i];
    free(old);
    return SLEET_OK;
}

/* Later slots move back into the gap, so that no tombstone is needed. */
static void remove_earliest_list(timers *all) {
    const size_t mask = all->list_mask;
    size_t gap = (size_t)(all->earliest - all->lists);
    for (size_t at = (gap + 1) & mask; all->lists[at].last; at = (at + 1) & mask) {
        if (((at - home_of(all, all->lists[at].time)) & mask) < ((at - gap) & mask)) continue;
        all->lists[gap] = all->lists[at];
        gap = at;
    }
    all->lists[gap].last = 0;
    all->list_count--;
    all->earliest = NULL;
    sleet_time_heap_pop(all->times, &(sleet_time){0});
}

/* The list of the earliest time, or NULL. */
static timer_list *earliest_list(timers *all) {
    sleet_time time;
    if (!all->earliest && sleet_time_heap_peek(all->times, &time))
        all->earliest = list_for(all, time);
    return all->earliest;
}

/* The lists */

static timer_node *node_at(const timers *all, uint32_t number) {
    return &all->nodes[number - 1];
}

static sleet_status grow_nodes(timers *all) {
    const size_t old = all->node_capacity, capacity = old + old / 2 + NODES_MIN;
    timer_node *nodes =
        capacity <= UINT32_MAX ? reallocarray(all->nodes, capacity, sizeof *nodes) : NULL;
    if (!nodes) return SLEET_ERR_MEMORY;
    memset(nodes + old, 0, (capacity - old) * sizeof *nodes);
    all->nodes = nodes;
    all->node_capacity = (uint32_t)capacity;
    all->last_node = (uint32_t)old;
    return SLEET_OK;
}

/* Next-fit allocation: a cursor goes round the nodes, a quarter of which are kept free. Timers are
 * mostly due in about the order in which they were set, so they are then read in order of address,
 * which a free list would not allow. */
static uint32_t take_node(timers *all) {
    uint32_t number = all->last_node;
    do number = number < all->node_capacity ? number + 1 : 1;
    while (node_at(all, number)->timer);
    return all->last_node = number;
}

static sleet_status add_to_list(timers *all, timer_entry entry) {
    if (all->count >= all->node_capacity - all->node_capacity / 4) SLEET_TRY(grow_nodes(all));
    if (3 * all->list_count > all->list_mask) SLEET_TRY(grow_lists(all));
    timer_list *list = list_for(all, entry.time);
    if (!list->last) SLEET_TRY(sleet_time_heap_push(all->times, entry.time));

    const uint32_t number = take_node(all);
    timer_node *node = node_at(all, number);
    *node = (timer_node){entry.timer, number, hash_of_time(entry.time)};
    if (list->last) {
        timer_node *last = node_at(all, list->last);
        node->next = last->next;
        last->next = number;
    } else {
        all->list_count++;
        if (all->earliest && entry.time < all->earliest->time) all->earliest = list;
    }
    *list = (timer_list){entry.time, number};
    all->count++;
    return SLEET_OK;
}

static timer_entry pop_from_list(timers *all, timer_list *earliest) {
    timer_node *last = node_at(all, earliest->last);
    const uint32_t number = last->next;
    timer_node *first = node_at(all, number);
    const timer_entry entry = {earliest->time, first->timer};
    last->next = first->next;
    first->timer = NULL;
    /* The nodes that follow in memory are probably the next to be due. */
    if (all->node_capacity - number > 2 * NODES_AHEAD) {
        __builtin_prefetch(&first[2 * (size_t)NODES_AHEAD]);
        __builtin_prefetch(&all->lists[first[NODES_AHEAD].hash & all->list_mask]);
    }
    all->count--;
    if (first == last) remove_earliest_list(all);
    return entry;
}

/* The queue */

static timer_entry *queued_at(timers *all, size_t place) {
    return &all->queue[place % TIMERS_QUEUED_MAX];
}

static size_t queue_length(const timers *all) {
    return all->queue_end - all->queue_front;
}

static void fill_queue(timers *all, sleet_time through) {
    for (timer_list *list; queue_length(all) < TIMERS_QUEUED_MAX && (list = earliest_list(all)) &&
                           list->time <= through;) {
        const timer_entry entry = *queued_at(all, all->queue_end++) = pop_from_list(all, list);
        const char *block = (const char *)entry.timer - all->block_offset;
        __builtin_prefetch(block);
        __builtin_prefetch(block + all->block_bytes / 2);
        __builtin_prefetch(block + all->block_bytes - 1);
    }
}

/* No queued entry may be later than a listed one, so an entry that is earlier than the queue's last
 * takes its place in the queue. */
static sleet_status add_to_queue(timers *all, timer_entry entry) {
    if (queue_length(all) == TIMERS_QUEUED_MAX) {
        SLEET_TRY(add_to_list(all, *queued_at(all, all->queue_end - 1)));
        all->queue_end--;
    }
    size_t place = all->queue_end++;
    for (; place > all->queue_front && queued_at(all, place - 1)->time > entry.time; place--)
        *queued_at(all, place) = *queued_at(all, place - 1);
    *queued_at(all, place) = entry;
    return SLEET_OK;
}

const sleet_time *timers_upcoming(const timers *all) {
    const size_t place = all->queue_front + TIMERS_QUEUED_MAX / 2;
    return place < all->queue_end ? all->queue[place % TIMERS_QUEUED_MAX].timer : NULL;
}

/* Both together */

sleet_status timers_set(timers *all, sleet_time *timer, sleet_time time) {
    const timer_entry entry = {time, timer};
    const bool is_early = queue_length(all) && time < queued_at(all, all->queue_end - 1)->time;
    SLEET_TRY(is_early ? add_to_queue(all, entry) : add_to_list(all, entry));
    *timer = time;
    return SLEET_OK;
}

sleet_time timers_first(timers *all) {
    for (;; all->queue_front++) {
        if (!queue_length(all) && earliest_list(all))
            *queued_at(all, all->queue_end++) = pop_from_list(all, all->earliest);
        if (!queue_length(all)) return SLEET_TIME_MAX;
        const timer_entry first = *queued_at(all, all->queue_front);
        if (*first.timer == first.time) return first.time;
    }
}

sleet_time *timers_take(timers *all, sleet_time through) {
    for (;;) {
        fill_queue(all, through);
        const timer_entry first = *queued_at(all, all->queue_front);
        if (!queue_length(all) || first.time > through) return NULL;
        all->queue_front++;
        if (*first.timer != first.time) continue;
        *first.timer = SLEET_TIME_MAX;
        return first.timer;
    }
}

sleet_status timers_compact(timers *all) {
    timers live = {0};
    sleet_status status = timers_init(&live, all->block_offset, all->block_bytes);
    for (sleet_time time; status == SLEET_OK && (time = timers_first(all)) != SLEET_TIME_MAX;)
        status = timers_set(&live, timers_take(all, time), time);
    timers_release(status == SLEET_OK ? all : &live);
    if (status == SLEET_OK) *all = live;
    return status;
}
