/* Ids filed under times, and taken out in time order. The heap holds each time once, so the many
 * keys that report at one time share the cost of sorting it. */
#ifndef JOIN_AGENDA_H
#define JOIN_AGENDA_H

#include "index.h"

#include <sleet/time_heap.h>

typedef struct join_agenda {
    sleet_time_heap *times;
    join_index index; /* from a time to its newest page */
    join_pool pages;
} join_agenda;

enum { JOIN_PAGE_IDS = 12 };

sleet_status join_agenda_init(join_agenda *agenda);
void join_agenda_release(join_agenda *agenda);

/* Starts loading what adding under these times will read. */
void join_agenda_prefetch(const join_agenda *agenda, const sleet_time *times, size_t count);

sleet_status join_agenda_add(join_agenda *agenda, sleet_time time, join_id id);

/* Takes out the earliest ids whose time is at most `through`, and returns how many: 0 only if there
 * is none. `room` is at least JOIN_PAGE_IDS. */
size_t join_agenda_take(join_agenda *agenda, sleet_time through, join_id *ids, size_t room);

size_t join_agenda_bytes(const join_agenda *agenda);

#endif
