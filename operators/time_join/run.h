/* A run is a short array of entries in order of time: one key's readings of one series, or its
 * rows. Entries leave at the front, and nearly all arrive at or near the back. */
#ifndef JOIN_RUN_H
#define JOIN_RUN_H

#include <sleet/keyed.h>

/* A value in 9 bytes. A string or a binary points to a join_text, which the cell owns. */
typedef struct __attribute__((packed)) join_cell {
    uint8_t type;
    union __attribute__((packed)) {
        uint64_t word;
        struct join_text *text;
    };
} join_cell;

typedef struct join_text {
    uint32_t size;
    char data[];
} join_text;

typedef struct __attribute__((packed)) join_entry {
    sleet_time time; /* mirrored, on a descending stream */
    join_cell cells[];
} join_entry;

enum { JOIN_UNSORTED_BITS = 20, JOIN_SERIES_BITS = 12 };
_Static_assert(SLEET_FIELDS_MAX <= 1 << JOIN_SERIES_BITS, "a run can name any series");

/* All zeros is an empty run. Its entries are those from `first` to `end`. */
typedef struct join_run {
    char *entries;
    uint32_t first, end, capacity;
    uint32_t unsorted
        : JOIN_UNSORTED_BITS;           /* so many at the back are in order of arrival instead */
    uint32_t series : JOIN_SERIES_BITS; /* whose readings it holds */
} join_run;

static inline size_t join_entry_size(size_t width) {
    return sizeof(join_entry) + width * sizeof(join_cell);
}

static inline join_entry *join_run_at(const join_run *run, size_t width, size_t place) {
    return (join_entry *)(run->entries + place * join_entry_size(width));
}

static inline bool join_run_is_empty(const join_run *run) {
    return run->first == run->end;
}

/* The address is a number, since it may lie outside the run's entries, or the run have none. */
__attribute__((always_inline)) static inline void join_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* Makes room for an entry at the end. The entries may move, and `first` change. */
sleet_status join_run_make_room(sleet_keyed *keyed, join_run *run, size_t width);

/* Whether it is large and mostly empty. A small run is not shrunk, as it would soon grow back. */
static inline bool join_run_is_sparse(const join_run *run) {
    return run->capacity > 32 && run->end - run->first < run->capacity / 4;
}

static inline sleet_status join_run_shrink(sleet_keyed *keyed, join_run *run, size_t width) {
    return join_run_is_sparse(run) ? join_run_make_room(keyed, run, width) : SLEET_OK;
}

/* The place after the last entry whose time is at most `time`, by binary search. The run must be
 * sorted. */
uint32_t join_run_place_for(const join_run *run, size_t width, sleet_time time);

/* Removes an entry whose cells own nothing. */
void join_run_remove(join_run *run, size_t width, uint32_t place);

void join_run_release(sleet_keyed *keyed, join_run *run, size_t width);

/* Cells */

sleet_status join_cell_store_text(sleet_keyed *keyed, join_cell *cell, sleet_value value);

/* Writes a cell that owns nothing. After a failure it is null. */
static inline sleet_status join_cell_store(sleet_keyed *keyed, join_cell *cell, sleet_value value) {
    if (sleet_value_has_data(&value)) return join_cell_store_text(keyed, cell, value);
    cell->type = (uint8_t)value.type;
    cell->word = value.u64;
    return SLEET_OK;
}

/* It borrows from the cell. */
static inline sleet_value join_cell_value(const join_cell *cell) {
    if (cell->type < SLEET_STRING) return (sleet_value){(sleet_type)cell->type, 0, {cell->word}};
    return (sleet_value){(sleet_type)cell->type, cell->text->size, {.data = cell->text->data}};
}

static inline void join_cell_clear(sleet_keyed *keyed, join_cell *cell) {
    if (cell->type >= SLEET_STRING)
        sleet_keyed_resize(keyed, cell->text, sizeof(join_text) + cell->text->size, 0);
    *cell = (join_cell){0};
}

/* Gives `to` the value of `from`, which is left null. */
static inline void join_cell_move(sleet_keyed *keyed, join_cell *to, join_cell *from) {
    join_cell_clear(keyed, to);
    *to = *from;
    *from = (join_cell){0};
}

#endif
