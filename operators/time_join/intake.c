/* From a reading to its place in a run. */
#include "join.h"

#include <stdio.h>
#include <stdlib.h>

/* To place a reading further back than this would move too much, so it joins the unsorted tail. */
enum { MOVED_ENTRIES_MAX = 4096, UNSORTED_MAX = (1 << JOIN_UNSORTED_BITS) - 1 };

/* So many entries are moved one by one, before a search is worth it. The last few are loaded
 * ahead. */
enum { NEAR_THE_BACK = 16, PREFETCHED_ENTRIES = 4 };

enum { CACHE_LINE = 64 };

/* Setting readings aside */

static const char *detail_for(const join_task *join, sleet_reason reason) {
    if (reason == SLEET_OVERWRITTEN)
        return "another reading with the same key and time supplies its cells";
    if (join->plan.config.kind == SLEET_JOIN_ASOF)
        return "the join is as-of, and no reading of the first input had it as its latest";
    return join->plan.config.kind == SLEET_JOIN_INNER
               ? "the join is inner, and its row lacks a reading of another input"
               : "the join is left, and its row lacks a reading of the first input";
}

sleet_status join_set_aside(join_task *join, sleet_reason reason, const join_key *key,
                            const join_series *series, join_entry *reading) {
    const sleet_values name = sleet_keyed_key(join->keyed, key);
    sleet_value *value = join->values;
    for (size_t i = 0; i < name.count; i++) *value++ = name.items[i];
    *value++ = sleet_timestamp(sleet_time_mirror(reading->time, join->plan.descending));
    if (series->metric.size) *value++ = series->metric;
    for (size_t i = 0; i < series->width; i++) *value++ = join_cell_value(&reading->cells[i]);
    SLEET_TRY(sleet_set_aside(join->ctx, &(sleet_reject){.reason = reason,
                                                         .detail = detail_for(join, reason),
                                                         .schema = &series->input->kept,
                                                         .values = join->values}));
    for (size_t i = 0; i < series->width; i++) join_cell_clear(join->keyed, &reading->cells[i]);
    return SLEET_OK;
}

static sleet_status set_late(join_task *join, const sleet_batch *in, size_t row,
                             sleet_duration late_by) {
    const double seconds = (double)late_by / (double)SLEET_SECONDS(1);
    if (seconds > *join->late_by_seconds) *join->late_by_seconds = seconds;

    char duration[SLEET_TIME_TEXT_MAX], detail[96] = "";
    if (sleet_reject_is_read(join->ctx, SLEET_LATE)) {
        sleet_duration_format(late_by, duration);
        snprintf(detail, sizeof detail, "%s behind its %s's watermark", duration,
                 join->plan.config.key_clocks ? "key" : "source");
    }
    return sleet_set_aside(
        join->ctx, &(sleet_reject){.reason = SLEET_LATE,
                                   .detail = detail,
                                   .schema = in->origin->schema,
                                   .values = sleet_input_tuple(join->ctx, in, row)->values});
}

/* Ties. Readings with the same time lie together, oldest first, and the later wins cell by cell. So
 * one stays for as long as it has a value where all later ones are null. */

/* Marks the columns where the reading has a value, and returns whether one was not marked yet. */
static bool cover(join_task *join, const join_entry *reading, size_t width) {
    bool supplies = false;
    for (size_t i = 0; i < width; i++) {
        if (reading->cells[i].type == SLEET_NULL) continue;
        supplies |= !join->covered[i];
        join->covered[i] = true;
    }
    return supplies;
}

static bool follows_a_tie(const join_run *run, size_t width, uint32_t place) {
    return place > run->first &&
           join_run_at(run, width, place - 1)->time == join_run_at(run, width, place)->time;
}

/* The reading at `newest` has just come, and follows a tie. */
static sleet_status settle_ties(join_task *join, const join_key *key, join_run *run,
                                uint32_t newest) {
    const join_series *series = join_series_of(join, run);
    const size_t width = series->width;
    if (join->plan.config.ties == SLEET_TIES_ALL) return SLEET_OK;
    memset(join->covered, 0, width * sizeof *join->covered);
    for (uint32_t place = newest;; place--) {
        join_entry *reading = join_run_at(run, width, place);
        const bool is_last = !follows_a_tie(run, width, place);
        if (!cover(join, reading, width)) {
            SLEET_TRY(join_set_aside(join, SLEET_OVERWRITTEN, key, series, reading));
            join_run_remove(run, width, place);
            if (place == newest) return SLEET_OK; /* it is all nulls, and changes nothing */
        }
        if (is_last) return SLEET_OK;
    }
}

/* Unsorted tails */

typedef struct tail_entry {
    sleet_time time;
    uint32_t place;
} tail_entry;

static int compare_tail_entries(const void *left, const void *right) {
    const tail_entry *a = left, *b = right;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

/* Writes the run anew from `old`, a copy of it, whose tail is in `tail` by time and arrival. */
static sleet_status merge_tail(join_task *join, const join_key *key, join_run *run,
                               const join_run *old, const tail_entry *tail) {
    const size_t width = join_series_of(join, run)->width;
    const tail_entry *const tail_end = tail + old->unsorted;
    run->first = run->end = run->unsorted = 0;
    sleet_status status = SLEET_OK; /* the run must get all its cells back, whatever fails */
    for (uint32_t next = 0, end = old->end - old->unsorted; next < end || tail < tail_end;) {
        const bool from_tail =
            tail < tail_end && (next == end || tail->time < join_run_at(old, width, next)->time);
        const uint32_t place = run->end++;
        memcpy(join_run_at(run, width, place),
               join_run_at(old, width, from_tail ? tail++->place : next++), join_entry_size(width));
        if (from_tail && status == SLEET_OK && follows_a_tie(run, width, place))
            status = settle_ties(join, key, run, place);
    }
    return status;
}

static sleet_status sort_run(join_task *join, const join_key *key, join_run *run) {
    const size_t width = join_series_of(join, run)->width;
    const uint32_t count = run->end - run->first;
    const join_run old = {
        .entries = malloc(count * join_entry_size(width)), .end = count, .unsorted = run->unsorted};
    tail_entry *tail = malloc(old.unsorted * sizeof *tail);
    sleet_status status = SLEET_ERR_MEMORY;
    if (old.entries && tail) {
        memcpy(old.entries, join_run_at(run, width, run->first), count * join_entry_size(width));
        for (uint32_t i = 0, place = count - old.unsorted; i < old.unsorted; i++, place++)
            tail[i] = (tail_entry){join_run_at(&old, width, place)->time, place};
        qsort(tail, old.unsorted, sizeof *tail, compare_tail_entries);
        status = merge_tail(join, key, run, &old, tail);
    }
    free(old.entries);
    free(tail);
    return status;
}

sleet_status join_sort_runs(join_task *join, const join_key *key, join_readings *readings) {
    for (size_t i = 0; i < readings->run_count; i++)
        if (readings->runs[i].unsorted) SLEET_TRY(sort_run(join, key, &readings->runs[i]));
    return SLEET_OK;
}

/* Readings */

static sleet_status make_room(join_task *join, const join_key *key, join_run *run) {
    if (run->unsorted) SLEET_TRY(sort_run(join, key, run)); /* which may free some */
    return join_run_make_room(join->keyed, run, join_series_of(join, run)->width);
}

/* An entry that is in the cache nearly always settles this, without a look at one that is not. */
static inline bool belongs_far_back(const join_run *run, size_t width, sleet_time time) {
    return run->end - run->first > NEAR_THE_BACK &&
           join_run_at(run, width, run->end - PREFETCHED_ENTRIES)->time > time &&
           join_run_at(run, width, run->end - NEAR_THE_BACK)->time > time;
}

/* Opens a gap for a reading that does not belong near the back, and returns its place. */
static uint32_t open_far_gap(join_task *join, join_run *run, size_t width, sleet_time time) {
    const uint32_t place = run->unsorted ? run->end : join_run_place_for(run, width, time);
    if (run->unsorted || run->end - place > MOVED_ENTRIES_MAX) {
        run->unsorted++;
        join->has_unsorted = true;
        return run->end;
    }
    memmove(join_run_at(run, width, place + 1), join_run_at(run, width, place),
            (run->end - place) * join_entry_size(width));
    return place;
}

JOIN_FOR_EACH_WIDTH sleet_status admit(join_task *join, const join_key *key, join_readings *to,
                                       size_t series, size_t width, sleet_time time,
                                       const sleet_value *values) {
    join_run *const own = to->run_count == join->plan.series_count ? &to->runs[series]
                                                                   : join_add_run(join, to, series);
    if (!own) return SLEET_ERR_MEMORY;
    if (own->end == own->capacity) SLEET_TRY(make_room(join, key, own));
    const join_run run = *own;
    uint32_t place = run.end;
    if (run.unsorted || belongs_far_back(&run, width, time))
        place = open_far_gap(join, own, width, time);
    else
        for (; place > run.first && join_run_at(&run, width, place - 1)->time > time; place--)
            memcpy(join_run_at(&run, width, place), join_run_at(&run, width, place - 1),
                   join_entry_size(width));
    own->end++;
    to->earliest = join_earlier(to->earliest, time);

    join_entry *reading = join_run_at(&run, width, place);
    reading->time = time;
    sleet_status status = SLEET_OK; /* every cell is written, so that the run can be released */
    for (size_t i = 0; i < width; i++)
        if (join_cell_store(join->keyed, &reading->cells[i], values[i]) != SLEET_OK)
            status = SLEET_ERR_MEMORY;
    if (status != SLEET_OK) return status;
    if (own->unsorted) return own->unsorted < UNSORTED_MAX ? SLEET_OK : sort_run(join, key, own);
    return follows_a_tie(&run, width, place) ? settle_ties(join, key, own, place) : SLEET_OK;
}

sleet_status join_admit(join_task *join, const join_key *key, join_readings *to, size_t series,
                        sleet_time time, const sleet_value *values) {
    return admit(join, key, to, series, join->plan.series[series].width, time, values);
}

/* A reading that is within its lateness is never set aside, though silence has closed its row.
 *
 * A key may be made for a late reading alone. Other rows of the batch may have it too, so it is its
 * timer that removes it. */
static sleet_status take_late(join_task *join, join_key *key, const sleet_batch *in, size_t row,
                              size_t series, sleet_duration late_by) {
    const join_input *input = &join->plan.inputs[in->origin->input];
    if (late_by > 0 && !join->plan.keeps_late) {
        SLEET_TRY(set_late(join, in, row, late_by));
    } else {
        const sleet_value *tuple = sleet_input_tuple(join->ctx, in, row)->values;
        const sleet_time time =
            sleet_time_mirror(tuple[input->time_field].time, join->plan.descending);
        for (size_t i = 0; i < input->width; i++) join->values[i] = tuple[input->value_fields[i]];
        SLEET_TRY(join_keep_late(join, key, series, time, join->values));
    }
    if (join->clock_offset || key->earliest != SLEET_TIME_MAX) return SLEET_OK;
    return sleet_keyed_wake_by(join->keyed, key, JOIN_ROW_TIMER, SLEET_TIME_MIN);
}

/* A late reading that is kept joins its row if that still waits by the wall clock. Otherwise it
 * does not even try, since whether the row has left would depend on timing. */
static inline bool misses_its_row(const join_task *join, const join_key *key, sleet_time time,
                                  sleet_duration late_by) {
    if (!join->clock_offset) return late_by > 0 || time < join->closed;
    if (time < join_clock_of(join, key)->closed) return true;
    if (!join->tick) return late_by > 0;
    const sleet_time doubted = join_wait_of(join, key)->doubted;
    return (late_by > 0 && !join->plan.keeps_late) ||
           (doubted != SLEET_TIME_MIN && time >= doubted &&
            time <= sleet_time_add(doubted, join->plan.config.tolerance));
}

JOIN_FOR_EACH_WIDTH void prefetch_back(const join_key *key, size_t series, size_t width) {
    if (series >= key->run_count) return;
    const join_run *run = &key->runs[series]; /* another's, if the key lacks some: it is a hint */
    const uintptr_t start = (uintptr_t)run->entries,
                    end = start + run->end * join_entry_size(width);
    const bool is_full = run->end == run->capacity; /* so its entries will slide to the start */
    join_prefetch(is_full ? start : end);
    join_prefetch(is_full ? start + CACHE_LINE : end);
    join_prefetch(end - PREFETCHED_ENTRIES * join_entry_size(width));
    join_prefetch(end - PREFETCHED_ENTRIES / 2 * join_entry_size(width));
    join_prefetch(end + join_entry_size(width) - 1);
}

/* On a key's clock a reading is late only against what its own input has sent for the key, so the
 * rows do not depend on how the inputs interleave, unless a wait is cut short. `series` is NULL for
 * a plain input. */
JOIN_FOR_EACH_WIDTH sleet_status take_rows(join_task *join, const sleet_batch *in, void **keys,
                                           const uint16_t *series, size_t width,
                                           sleet_value *values) {
    const sleet_batch batch = *in; /* a copy, which no store can alias */
    const size_t input = batch.origin->input, *const fields = join->plan.inputs[input].value_fields;
    const uint64_t *times = sleet_batch_column(&batch, join->plan.inputs[input].time_field).words;
    const sleet_column first_value = sleet_batch_column(&batch, fields[0]);
    const sleet_time mirror = sleet_time_mirror(0, join->plan.descending);

    const size_t only = join->plan.inputs[input].first_series, ahead = SLEET_KEYED_AHEAD / 2;
    for (size_t row = 0; row < batch.count && row < ahead; row++)
        prefetch_back(keys[row], series ? series[row] : only, width);
    for (size_t row = 0; row < batch.count; row++) {
        sleet_keyed_prefetch(join->keyed, keys, row, batch.count);
        if (row + ahead < batch.count)
            prefetch_back(keys[row + ahead], series ? series[row + ahead] : only, width);
        join_key *key = keys[row];
        const size_t own = series ? series[row] : only;
        const sleet_time time = (sleet_time)times[row] ^ mirror, earliest = key->earliest;
        const sleet_duration late_by = join->clock_offset
                                           ? sleet_keyed_observe(join->keyed, key, input, time)
                                           : batch.late_by[row];
        if (misses_its_row(join, key, time, late_by)) {
            SLEET_TRY(take_late(join, key, in, row, own, late_by));
            continue;
        }
        values[0] = sleet_batch_get(&batch, first_value, row);
        for (size_t i = 1; i < width; i++)
            values[i] = sleet_batch_get(&batch, sleet_batch_column(&batch, fields[i]), row);
        SLEET_TRY(admit(join, key, key, own, width, time, values));
        join->newest = join_later(join->newest, time);
        if (join->tick) {
            sleet_time *reached = join_wait_of(join, key)->reached;
            *reached = join_later(*reached, sleet_time_add(time, 1));
        }
        if (join->clock_offset || time < earliest) SLEET_TRY(join_arm(join, key));
    }
    return SLEET_OK;
}

/* Metrics */

static int compare_with_metric(const void *name, const void *series) {
    return sleet_value_compare(name, &((const join_series *)series)->metric);
}

/* Or NULL. Most names differ in their length or at an end, so those pick a guess to try first. */
static inline const join_series *series_named(join_task *join, const join_input *input,
                                              const sleet_value *name) {
    if (name->type != SLEET_STRING || !name->size) return NULL;
    const uint8_t *const bytes = (const uint8_t *)name->data;
    const join_series **guess =
        &join->guesses[(name->size * 61 + bytes[0] * 11U + bytes[name->size - 1]) % JOIN_GUESSES];
    if (!*guess || (*guess)->input != input || (*guess)->metric.size != name->size ||
        memcmp((*guess)->metric.data, bytes, name->size) != 0)
        *guess = bsearch(name, join->plan.series + input->first_series, input->series_count,
                         sizeof(join_series), compare_with_metric);
    return *guess;
}

/* Writes the series of each row of a long input, which is left without the rows that have none. */
static sleet_status find_series(join_task *join, sleet_batch *in, uint16_t *series) {
    const join_input *input = &join->plan.inputs[in->origin->input];
    const sleet_column names = sleet_batch_column(in, input->metric_field);
    uint16_t kept[SLEET_BATCH_ROWS_MAX];
    size_t count = 0;
    for (size_t row = 0; row < in->count; row++) {
        const sleet_value name = sleet_batch_get(in, names, row);
        const join_series *found = series_named(join, input, &name);
        if (found) {
            series[count] = (uint16_t)(found - join->plan.series);
            kept[count++] = (uint16_t)row;
            continue;
        }
        SLEET_TRY(sleet_set_aside(
            join->ctx, &(sleet_reject){.reason = SLEET_UNMATCHED,
                                       .detail = "its metric is not one that its input lists",
                                       .schema = in->origin->schema,
                                       .values = sleet_input_tuple(join->ctx, in, row)->values}));
    }
    sleet_batch_keep(in, kept, count);
    return SLEET_OK;
}

sleet_status join_take_batch(join_task *join, sleet_batch *in) {
    const join_input *input = &join->plan.inputs[in->origin->input];
    const bool is_long = input->metric_field != SLEET_NO_FIELD;
    uint16_t *const series = join->series_by_row;
    void *keys[SLEET_BATCH_ROWS_MAX];
    if (is_long) SLEET_TRY(find_series(join, in, series));
    SLEET_TRY(sleet_keyed_blocks(join->keyed, in, keys));
    if (join->is_live) {
        join->batch_number++;
        for (size_t row = 0; row < in->count; row++)
            ((join_key *)keys[row])->heard_in = join->batch_number;
    }
    if (!is_long && input->width == 1) return take_rows(join, in, keys, NULL, 1, &(sleet_value){0});
    if (input->width == 1) return take_rows(join, in, keys, series, 1, &(sleet_value){0});
    return take_rows(join, in, keys, is_long ? series : NULL, input->width, join->values);
}
