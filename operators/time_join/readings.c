/* A key's runs. */
#include "join.h"

static join_run empty_run(size_t series) {
    return (join_run){.series = series & ((1U << JOIN_SERIES_BITS) - 1)};
}

static size_t inline_run_count(const join_task *join) {
    return join->plan.series_count <= JOIN_INLINE_RUNS_MAX ? join->plan.series_count : 0;
}

size_t join_readings_size(const join_task *join) {
    return sizeof(join_readings) + inline_run_count(join) * sizeof(join_run);
}

void join_init_readings(const join_task *join, join_readings *readings) {
    const uint32_t count = (uint32_t)inline_run_count(join);
    *readings = (join_readings){.earliest = SLEET_TIME_MAX,
                                .runs = count ? readings->inline_runs : NULL,
                                .run_count = count};
    for (uint32_t i = 0; i < count; i++) readings->inline_runs[i] = empty_run(i);
}

void join_release_readings(const join_task *join, join_readings *readings) {
    for (size_t i = 0; i < readings->run_count; i++) {
        join_run *run = &readings->runs[i];
        join_run_release(join->keyed, run, join_series_of(join, run)->width);
    }
    if (!inline_run_count(join))
        sleet_keyed_resize(join->keyed, readings->runs, readings->run_count * sizeof(join_run), 0);
}

/* The number of runs of earlier series. */
static size_t place_of(const join_readings *readings, size_t series) {
    size_t low = 0;
    for (size_t high = readings->run_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (readings->runs[middle].series < series)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

join_run *join_find_run(const join_readings *readings, size_t series) {
    const size_t place = place_of(readings, series);
    const bool is_there = place < readings->run_count && readings->runs[place].series == series;
    return is_there ? &readings->runs[place] : NULL;
}

join_run *join_add_run(const join_task *join, join_readings *readings, size_t series) {
    join_run *found = join_find_run(readings, series);
    if (found) return found;
    const size_t place = place_of(readings, series), count = readings->run_count;
    join_run *runs = sleet_keyed_resize(join->keyed, readings->runs, count * sizeof *runs,
                                        (count + 1) * sizeof *runs);
    if (!runs) return NULL;
    memmove(runs + place + 1, runs + place, (count - place) * sizeof *runs);
    runs[place] = empty_run(series);
    readings->runs = runs;
    readings->run_count++;
    return &runs[place];
}
