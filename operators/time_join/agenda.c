#include "agenda.h"

#include <assert.h>

typedef struct agenda_page {
    sleet_time time;
    join_id full; /* the page before it with the same time */
    uint32_t count;
    join_id ids[JOIN_PAGE_IDS];
} agenda_page;

_Static_assert(sizeof(agenda_page) == JOIN_CACHE_LINE, "a page is one cache line");

static agenda_page *page_at(const join_agenda *agenda, join_id id) {
    return (agenda_page *)agenda->pages.records + id - 1;
}

static uint32_t time_hash(sleet_time time) {
    return join_hash((uint64_t)time);
}

static uint32_t page_hash(const void *agenda, join_id id) {
    return time_hash(page_at(agenda, id)->time);
}

sleet_status join_agenda_init(join_agenda *agenda) {
    agenda->pages.record_size = sizeof(agenda_page);
    SLEET_TRY(join_index_reserve(&agenda->index, 1, page_hash, agenda));
    return sleet_time_heap_new(false, &agenda->times);
}

void join_agenda_release(join_agenda *agenda) {
    sleet_time_heap_free(agenda->times);
    join_index_release(&agenda->index);
    join_pool_release(&agenda->pages);
}

typedef struct page_search {
    const join_agenda *agenda;
    sleet_time time;
} page_search;

static inline bool is_page_for(const void *wanted, join_id id) {
    const page_search *search = wanted;
    return page_at(search->agenda, id)->time == search->time;
}

/* Where the index has this time's newest page, or NULL. */
static inline join_id *find(const join_agenda *agenda, sleet_time time) {
    return join_index_find(&agenda->index, time_hash(time), is_page_for,
                           &(page_search){agenda, time});
}

static sleet_status start_page(join_agenda *agenda, join_id *newest, sleet_time time,
                               join_id first) {
    const join_id id = join_pool_take(&agenda->pages);
    if (!id) return SLEET_ERR_MEMORY;
    *page_at(agenda, id) = (agenda_page){.time = time, .count = 1, .ids = {first}};
    if (newest) {
        page_at(agenda, id)->full = *newest;
        *newest = id;
        return SLEET_OK;
    }
    join_index_add(&agenda->index, time_hash(time), id);
    SLEET_TRY(join_index_reserve(&agenda->index, 1, page_hash, agenda));
    return sleet_time_heap_push(agenda->times, time);
}

__attribute__((noinline)) sleet_status join_agenda_add(join_agenda *agenda, sleet_time time,
                                                       join_id id) {
    join_id *newest = find(agenda, time);
    agenda_page *page = newest ? page_at(agenda, *newest) : NULL;
    if (!page || page->count == JOIN_PAGE_IDS) return start_page(agenda, newest, time, id);
    page->ids[page->count++] = id;
    return SLEET_OK;
}

void join_agenda_prepare(const join_agenda *agenda, join_filing *restrict filings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        filings[i].page = join_index_guess(&agenda->index, time_hash(filings[i].time));
        if (filings[i].page) __builtin_prefetch(page_at(agenda, filings[i].page));
    }
}

sleet_status join_agenda_add_all(join_agenda *agenda, const join_filing *filings,
                                 const join_id *ids, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!ids[i]) continue;
        agenda_page *page = filings[i].page ? page_at(agenda, filings[i].page) : NULL;
        if (page && page->time == filings[i].time && page->count < JOIN_PAGE_IDS)
            page->ids[page->count++] = ids[i];
        else
            SLEET_TRY(join_agenda_add(agenda, filings[i].time, ids[i]));
    }
    return SLEET_OK;
}

size_t join_agenda_take(join_agenda *agenda, sleet_time through, join_id *ids, size_t room) {
    size_t count = 0;
    sleet_time time;
    while (count + JOIN_PAGE_IDS <= room && sleet_time_heap_peek(agenda->times, &time) &&
           time <= through) {
        join_id *newest = find(agenda, time);
        assert(newest);
        const join_id id = *newest;
        const agenda_page *page = page_at(agenda, id);
        memcpy(ids + count, page->ids, sizeof page->ids);
        count += page->count;
        if (page->full) {
            *newest = page->full;
        } else {
            join_index_remove(&agenda->index, time_hash(time), id);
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
