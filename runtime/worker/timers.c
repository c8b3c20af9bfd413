#include "runtime/worker/timers.h"

enum { CACHE_LINE = 64, LIST_BYTES = 96 /* with its key, and its time in the heap */ };

/* Nodes are numbered from 1, and 0 is none. */
typedef struct timer_node {
    sleet_time *timer;
    uint32_t next;
} timer_node;

typedef struct timer_list {
    sleet_time time;
    uint32_t first, last;
} timer_list;

sleet_status timers_init(timers *all, size_t block_offset, size_t block_bytes) {
    all->block_offset = block_offset;
    all->block_bytes = block_bytes;
    SLEET_TRY(sleet_time_heap_new(false, &all->times));
    return sleet_table_new(sizeof(timer_list), &all->lists);
}

void timers_release(timers *all) {
    sleet_time_heap_free(all->times);
    sleet_table_free(all->lists);
    sleet_buffer_release(&all->nodes);
}

size_t timers_bytes(const timers *all) {
    return all->count * sizeof(timer_node) + sleet_table_count(all->lists) * LIST_BYTES;
}

/* The time index */

static timer_node *node_at(const timers *all, uint32_t number) {
    return (timer_node *)all->nodes.data + number - 1;
}

/* NULL when memory is out. */
__attribute__((flatten)) static timer_list *list_for(const timers *all, sleet_time time) {
    const sleet_value key = sleet_timestamp(time);
    return sleet_table_insert(all->lists, (sleet_values){&key, 1}, sleet_value_hash(&key, 0));
}

sleet_status timers_set(timers *all, sleet_time *timer, sleet_time time) {
    if (!all->free_node) {
        SLEET_TRY(sleet_buffer_append(&all->nodes, &(timer_node){0}, sizeof(timer_node)));
        all->free_node = (uint32_t)(all->nodes.size / sizeof(timer_node));
    }
    timer_list *list = list_for(all, time);
    if (!list) return SLEET_ERR_MEMORY;
    if (!list->first) {
        SLEET_TRY(sleet_time_heap_push(all->times, time));
        list->time = time;
        if (all->open && time < all->open->time) all->open = list;
    }
    const uint32_t number = all->free_node;
    all->free_node = node_at(all, number)->next;
    *node_at(all, number) = (timer_node){timer, 0};
    *(list->first ? &node_at(all, list->last)->next : &list->first) = number;
    list->last = number;
    all->count++;
    *timer = time;
    return SLEET_OK;
}

/* The earliest time in the index, or SLEET_TIME_MAX. */
static sleet_time first_listed(timers *all) {
    sleet_time time;
    if (!all->open && sleet_time_heap_peek(all->times, &time)) all->open = list_for(all, time);
    return all->open ? all->open->time : SLEET_TIME_MAX;
}

/* Follows first_listed. */
static timer_entry pop_listed(timers *all) {
    timer_list *list = all->open;
    const uint32_t number = list->first;
    timer_node *node = node_at(all, number);
    timer_entry entry = {list->time, node->timer};
    list->first = node->next;
    node->next = all->free_node;
    all->free_node = number;
    all->count--;
    if (list->first) {
        __builtin_prefetch(node_at(all, list->first));
    } else {
        sleet_time_heap_pop(all->times, &entry.time);
        sleet_table_remove(all->lists, list);
        all->open = NULL;
    }
    return entry;
}

/* The queue */

static timer_entry *queued_at(timers *all, size_t place) {
    return &all->queue[place % TIMERS_QUEUED_MAX];
}

static bool queue_is_empty(const timers *all) {
    return all->queue_front == all->queue_end;
}

static void fill_queue(timers *all, sleet_time through) {
    while (all->queue_end - all->queue_front < TIMERS_QUEUED_MAX) {
        const sleet_time time = first_listed(all);
        if (!all->open || time > through ||
            (!queue_is_empty(all) && time < queued_at(all, all->queue_end - 1)->time))
            return;
        const timer_entry entry = *queued_at(all, all->queue_end++) = pop_listed(all);
        const char *block = (const char *)entry.timer - all->block_offset;
        for (size_t at = 0; at < all->block_bytes; at += CACHE_LINE) __builtin_prefetch(block + at);
    }
}

const sleet_time *timers_upcoming(const timers *all) {
    const size_t place = all->queue_front + TIMERS_QUEUED_MAX / 2;
    return place < all->queue_end ? all->queue[place % TIMERS_QUEUED_MAX].timer : NULL;
}

/* Both together. A timer may have been set to a time before those in the queue. */

static bool queue_is_first(timers *all) {
    const sleet_time listed = first_listed(all);
    return !queue_is_empty(all) && queued_at(all, all->queue_front)->time <= listed;
}

static timer_entry peek(timers *all) {
    if (queue_is_first(all)) return *queued_at(all, all->queue_front);
    if (!all->open) return (timer_entry){SLEET_TIME_MAX, NULL};
    return (timer_entry){all->open->time, node_at(all, all->open->first)->timer};
}

static void pop(timers *all) {
    if (queue_is_first(all))
        all->queue_front++;
    else
        pop_listed(all);
}

sleet_time timers_first(timers *all) {
    for (;; pop(all)) {
        const timer_entry first = peek(all);
        if (!first.timer || *first.timer == first.time) return first.time;
    }
}

sleet_time *timers_take(timers *all, sleet_time through) {
    for (;;) {
        fill_queue(all, through);
        const timer_entry first = peek(all);
        if (!first.timer || first.time > through) return NULL;
        pop(all);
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
