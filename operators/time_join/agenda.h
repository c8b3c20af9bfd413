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

sleet_status join_agenda_add(join_agenda *agenda, sleet_time time, join_id id);

/* Adding many. The caller sets the times, and join_agenda_prepare starts loading their pages. Until
 * join_agenda_add_all, which passes over ids of 0, nothing may be taken out. */
typedef struct join_filing {
    sleet_time time;
    join_id page; /* a guess */
} join_filing;

void join_agenda_prepare(const join_agenda *agenda, join_filing *filings, size_t count);
sleet_status join_agenda_add_all(join_agenda *agenda, const join_filing *filings,
                                 const join_id *ids, size_t count);

/* Takes out the earliest ids whose time is at most `through`, and returns how many: 0 only if there
 * is none. `room` is at least JOIN_PAGE_IDS. */
size_t join_agenda_take(join_agenda *agenda, sleet_time through, join_id *ids, size_t room);

size_t join_agenda_bytes(const join_agenda *agenda);

#endif
