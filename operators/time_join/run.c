#include "run.h"

enum { CAPACITY_MIN = 4 };

/* The entries slide to the front, and the run gets a new size if it is then sparse or three
 * quarters full. So it follows a backlog up and down at a constant cost an entry. */
sleet_status join_run_make_room(sleet_keyed *keyed, join_run *run, size_t width) {
    const size_t size = join_entry_size(width), count = run->end - run->first;
    if (run->first) memmove(run->entries, join_run_at(run, width, run->first), count * size);
    run->first = 0;
    run->end = (uint32_t)count;
    if (!join_run_is_sparse(run) && count < run->capacity - run->capacity / 4) return SLEET_OK;

    const size_t capacity = CAPACITY_MIN + count + count / 3;
    char *entries =
        capacity <= UINT32_MAX && capacity <= SIZE_MAX / size
            ? sleet_keyed_resize(keyed, run->entries, run->capacity * size, capacity * size)
            : NULL;
    if (!entries) return SLEET_ERR_MEMORY;
    run->entries = entries;
    run->capacity = (uint32_t)capacity;
    return SLEET_OK;
}

uint32_t join_run_place_for(const join_run *run, size_t width, sleet_time time) {
    uint32_t low = run->first, high = run->end;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (join_run_at(run, width, middle)->time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void join_run_remove(join_run *run, size_t width, uint32_t place) {
    run->end--;
    memmove(join_run_at(run, width, place), join_run_at(run, width, place + 1),
            (run->end - place) * join_entry_size(width));
}

void join_run_release(sleet_keyed *keyed, join_run *run, size_t width) {
    for (uint32_t place = run->first; place < run->end; place++)
        for (size_t i = 0; i < width; i++)
            join_cell_clear(keyed, &join_run_at(run, width, place)->cells[i]);
    sleet_keyed_resize(keyed, run->entries, run->capacity * join_entry_size(width), 0);
    *run = (join_run){0};
}

sleet_status join_cell_store_text(sleet_keyed *keyed, join_cell *cell, sleet_value value) {
    *cell = (join_cell){0};
    join_text *text = sleet_keyed_resize(keyed, NULL, 0, sizeof *text + value.size);
    if (!text) return SLEET_ERR_MEMORY;
    text->size = value.size;
    sleet_copy_short(text->data, value.data, value.size);
    cell->type = (uint8_t)value.type;
    cell->text = text;
    return SLEET_OK;
}
