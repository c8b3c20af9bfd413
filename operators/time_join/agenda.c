#include "agenda.h"

typedef struct agenda_page {
    sleet_time time;
    join_id full; /* the page before it with the same time */
    uint32_t count;
    join_id ids[JOIN_PAGE_IDS];
} agenda_page;

_Static_assert(sizeof(agenda_page) == JOIN_CACHE_LINE, "a page is one cache line");

sleet_status join_agenda_init(join_agenda *agenda) {
    agenda->pages.record_size = sizeof(agenda_page);
    SLEET_TRY(join_index_reserve(&agenda->index, 1));
    return sleet_time_heap_new(false, &agenda->times);
}

void join_agenda_release(join_agenda *agenda) {
    sleet_time_heap_free(agenda->times);
    join_index_release(&agenda->index);
    join_pool_release(&agenda->pages);
}

static agenda_page *page_at(const join_agenda *agenda, join_id id) {
    return join_pool_at(&agenda->pages, id);
}

static inline join_entry *find(const join_agenda *agenda, sleet_time time) {
    join_entry *entry = join_index_first(&agenda->index, join_hash((uint64_t)time));
    while (entry->id && page_at(agenda, entry->id)->time != time)
        entry = join_index_next(&agenda->index, entry);
    return entry;
}

static sleet_status start_page(join_agenda *agenda, join_entry *entry, sleet_time time,
                               join_id first) {
    const join_id id = join_pool_take(&agenda->pages);
    if (!id) return SLEET_ERR_MEMORY;
    *page_at(agenda, id) =
        (agenda_page){.time = time, .full = entry->id, .count = 1, .ids = {first}};
    if (entry->id) {
        entry->id = id;
        return SLEET_OK;
    }
    join_index_put(&agenda->index, entry, join_hash((uint64_t)time), id);
    SLEET_TRY(join_index_reserve(&agenda->index, 1));
    return sleet_time_heap_push(agenda->times, time);
}

sleet_status join_agenda_add(join_agenda *agenda, sleet_time time, join_id id) {
    join_entry *entry = find(agenda, time);
    agenda_page *page = entry->id ? page_at(agenda, entry->id) : NULL;
    if (!page || page->count == JOIN_PAGE_IDS) return start_page(agenda, entry, time, id);
    page->ids[page->count++] = id;
    return SLEET_OK;
}

size_t join_agenda_take(join_agenda *agenda, sleet_time through, join_id *ids, size_t room) {
    size_t count = 0;
    sleet_time time;
    while (count + JOIN_PAGE_IDS <= room && sleet_time_heap_peek(agenda->times, &time) &&
           time <= through) {
        join_entry *entry = find(agenda, time);
        const join_id id = entry->id;
        const agenda_page *page = page_at(agenda, id);
        memcpy(ids + count, page->ids, sizeof page->ids);
        count += page->count;
        if (page->full) {
            entry->id = page->full;
        } else {
            join_index_remove(&agenda->index, entry);
            sleet_time_heap_pop(agenda->times, &time);
        }
        join_pool_give(&agenda->pages, id);
    }
    return count;
}

size_t join_agenda_bytes(const join_agenda *agenda) {
    return sleet_time_heap_bytes(agenda->times) + join_index_bytes(&agenda->index) +
           join_pool_bytes(&agenda->pages);
}
