/* The join's records in a checkpoint. Each starts with its kind, an index and a mirrored time, and
 * all but the first kind go on with a key:
 *
 *     kind      index    time                  after the key
 *     CLOSED    0        the task's `closed`
 *     READING   input    the reading's         its values
 *     ROW       0        a waiting row's       its columns, not yet filled
 *     MEMORY    column   a last real value's   that value
 *     CLOCK     input    its watermark         the key's closed, and two times that are not read
 *     LEAD      0        the key's `doubted`   its `lead`
 *     LATE      input    a late reading's      its values
 *     LATEST    input    the reading's         whether a row had it, and its values: as-of
 *
 * Layout 1 lacks the last three. Waits by the wall clock start anew after a restore.
 *
 * Readings that tie are saved oldest first, so that they overwrite each other again as they did. */
#include "join.h"

typedef enum record_kind { CLOSED, READING, ROW, MEMORY, CLOCK, LEAD, LATE, LATEST } record_kind;

enum { HEAD = 3, CLOCK_TIMES = 3 };
_Static_assert(HEAD + CLOCK_TIMES <= JOIN_RECORD_EXTRA, "a record fits the task's room");

/* Saving. The key stays in join->values from one of its records to the next. */

static sleet_value *rest_of_record(const join_task *join) {
    return join->values + HEAD + join->plan.key_count;
}

static sleet_status save_record(join_task *join, uint32_t group, record_kind kind, size_t index,
                                sleet_time time, const sleet_value *end) {
    join->values[0] = sleet_i64(kind);
    join->values[1] = sleet_i64((int64_t)index);
    join->values[2] = sleet_i64(time);
    return sleet_save(join->ctx, group, (sleet_values){join->values, (size_t)(end - join->values)});
}

static sleet_status save_run(join_task *join, uint32_t group, record_kind kind, size_t index,
                             const join_run *run, size_t width) {
    sleet_value *const rest = rest_of_record(join);
    for (uint32_t place = run->first; place < run->end; place++) {
        const join_entry *entry = join_run_at(run, width, place);
        for (size_t i = 0; i < width; i++) rest[i] = join_cell_value(&entry->cells[i]);
        SLEET_TRY(save_record(join, group, kind, index, entry->time, rest + width));
    }
    return SLEET_OK;
}

static sleet_status save_clock(join_task *join, uint32_t group, join_key *key) {
    sleet_value *const rest = rest_of_record(join);
    for (size_t i = 0; i < CLOCK_TIMES; i++) rest[i] = sleet_i64(join_clock_of(join, key)->closed);
    for (size_t i = 0; i < join->plan.input_count; i++)
        SLEET_TRY(save_record(join, group, CLOCK, i, sleet_keyed_watermarks(join->keyed, key)[i],
                              rest + CLOCK_TIMES));
    return SLEET_OK;
}

static sleet_status save_readings(join_task *join, uint32_t group, record_kind kind,
                                  const join_readings *readings) {
    for (size_t i = 0; readings && i < readings->run_count; i++) {
        const join_run *run = &readings->runs[i];
        SLEET_TRY(save_run(join, group, kind, run->series, run, join_series_of(join, run)->width));
    }
    return SLEET_OK;
}

static sleet_status save_lead(join_task *join, uint32_t group, const join_wait *wait) {
    if (wait->doubted == SLEET_TIME_MIN && !wait->lead) return SLEET_OK;
    *rest_of_record(join) = sleet_i64(wait->lead);
    return save_record(join, group, LEAD, 0, wait->doubted, rest_of_record(join) + 1);
}

static sleet_status save_latest(join_task *join, uint32_t group, const join_fill_state *state) {
    for (size_t i = 0; i < join->plan.series_count; i++) {
        const join_series *input = &join->plan.series[i];
        const join_memory *latest = &state->memories[input->first_column];
        if (latest->use == JOIN_NO_READING) continue;
        sleet_value *end = rest_of_record(join);
        *end++ = sleet_bool(latest->use == JOIN_USED);
        for (size_t c = 0; c < input->width; c++) *end++ = join_cell_value(&latest[c].cell);
        SLEET_TRY(save_record(join, group, LATEST, i, latest->time, end));
    }
    return SLEET_OK;
}

static sleet_status save_fill(join_task *join, uint32_t group, const join_fill_state *state) {
    sleet_value *const rest = rest_of_record(join);
    for (size_t i = 0; i < join->plan.column_count; i++) {
        const join_memory *memory = &state->memories[i];
        *rest = join_cell_value(&memory->cell);
        if (rest->type != SLEET_NULL)
            SLEET_TRY(save_record(join, group, MEMORY, i, memory->time, rest + 1));
    }
    return save_run(join, group, ROW, 0, &state->waiting, join->plan.column_count);
}

static sleet_status save_key(join_task *join, join_key *key) {
    const uint32_t group = sleet_keyed_group(join->keyed, key);
    const sleet_values name = sleet_keyed_key(join->keyed, key);
    for (size_t i = 0; i < name.count; i++) join->values[HEAD + i] = name.items[i];
    if (join->clock_offset) SLEET_TRY(save_clock(join, group, key));
    if (join->tick) SLEET_TRY(save_lead(join, group, join_wait_of(join, key)));
    if (join->plan.fills_any) SLEET_TRY(save_fill(join, group, join_fill_of(join, key)));
    if (join->plan.config.kind == SLEET_JOIN_ASOF)
        SLEET_TRY(save_latest(join, group, join_fill_of(join, key)));
    SLEET_TRY(save_readings(join, group, LATE, join_late_of(join, key)));
    return save_readings(join, group, READING, key);
}

sleet_status join_save(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    for (uint32_t group = 0; group < SLEET_KEY_GROUPS; group++)
        if (sleet_owns_group(ctx, group))
            SLEET_TRY(save_record(join, group, CLOSED, 0, join->closed, join->values + HEAD));
    size_t cursor = 0;
    for (join_key *key; (key = sleet_keyed_next(join->keyed, &cursor));)
        SLEET_TRY(save_key(join, key));
    return SLEET_OK;
}

/* Restoring. Each of these returns SLEET_ERR_STATE for a record that does not fit. */

typedef struct saved_record {
    size_t index;
    sleet_time time;
    sleet_values rest;
} saved_record;

static bool fits_input(const join_task *join, const saved_record *saved, size_t extra) {
    return saved->index < join->plan.series_count &&
           saved->rest.count == extra + join->plan.series[saved->index].width;
}

static void wait_anew(join_task *join, join_key *key, sleet_time time) {
    if (!join->tick) return;
    sleet_time *reached = join_wait_of(join, key)->reached;
    *reached = join_later(*reached, sleet_time_add(time, 1));
}

static sleet_status restore_late(join_task *join, join_key *key, const saved_record *saved) {
    if (!join->clock_offset || !fits_input(join, saved, 0)) return SLEET_ERR_STATE;
    return join_hold_late(join, key, &join_clock_of(join, key)->late, saved->index, saved->time,
                          saved->rest.items);
}

static sleet_status restore_reading(join_task *join, join_key *key, const saved_record *saved) {
    if (!fits_input(join, saved, 0)) return SLEET_ERR_STATE;
    join->newest = join_later(join->newest, saved->time);
    wait_anew(join, key, saved->time);
    return join_admit(join, key, key, saved->index, saved->time, saved->rest.items);
}

static sleet_status restore_latest(join_task *join, join_key *key, const saved_record *saved) {
    bool is_used;
    if (join->plan.config.kind != SLEET_JOIN_ASOF || saved->index == join->plan.leader ||
        !fits_input(join, saved, 1) || sleet_get_bool(saved->rest.items, &is_used) != SLEET_OK)
        return SLEET_ERR_STATE;
    join_memory *latest =
        &join_fill_of(join, key)->memories[join->plan.series[saved->index].first_column];
    if (latest->use != JOIN_NO_READING) return SLEET_ERR_STATE;
    latest->use = is_used ? JOIN_USED : JOIN_UNUSED;
    latest->time = saved->time;
    for (size_t i = 1; i < saved->rest.count; i++)
        SLEET_TRY(join_cell_store(join->keyed, &latest[i - 1].cell, saved->rest.items[i]));
    return SLEET_OK;
}

static sleet_status restore_row(join_task *join, join_key *key, const saved_record *saved) {
    const size_t width = join->plan.column_count;
    if (!join->plan.fills_any || saved->rest.count != width) return SLEET_ERR_STATE;
    join->row->time = saved->time;
    wait_anew(join, key, saved->time);
    for (size_t i = 0; i < width; i++)
        SLEET_TRY(join_cell_store(join->keyed, &join->row->cells[i], saved->rest.items[i]));
    return join_fill_hold_row(join, key);
}

static sleet_status restore_memory(join_task *join, join_key *key, const saved_record *saved) {
    if (!join->plan.fills_any || saved->index >= join->plan.column_count || saved->rest.count != 1)
        return SLEET_ERR_STATE;
    join_memory *memory = &join_fill_of(join, key)->memories[saved->index];
    if (memory->cell.type != SLEET_NULL) return SLEET_ERR_STATE;
    memory->time = saved->time;
    return join_cell_store(join->keyed, &memory->cell, *saved->rest.items);
}

static sleet_status restore_clock(const join_task *join, join_key *key, const saved_record *saved) {
    if (!join->clock_offset || saved->index >= join->plan.input_count ||
        saved->rest.count != CLOCK_TIMES)
        return SLEET_ERR_STATE;
    sleet_keyed_watermarks(join->keyed, key)[saved->index] = saved->time;
    const sleet_status status = sleet_get_i64(saved->rest.items, &join_clock_of(join, key)->closed);
    return status == SLEET_OK ? status : SLEET_ERR_STATE;
}

static sleet_status restore_lead(const join_task *join, join_key *key, const saved_record *saved) {
    sleet_duration lead;
    if (saved->rest.count != 1 || sleet_get_i64(saved->rest.items, &lead) != SLEET_OK || lead < 0)
        return SLEET_ERR_STATE;
    if (!join->tick) return SLEET_OK;
    join_wait_of(join, key)->doubted = saved->time;
    join_wait_of(join, key)->lead = lead;
    return SLEET_OK;
}

static sleet_status restore_record(join_task *join, sleet_values record) {
    uint64_t kind, index;
    saved_record saved;
    if (record.count < HEAD || sleet_get_u64(&record.items[0], &kind) != SLEET_OK ||
        sleet_get_u64(&record.items[1], &index) != SLEET_OK || index > UINT32_MAX ||
        sleet_get_i64(&record.items[2], &saved.time) != SLEET_OK || kind > LATEST)
        return SLEET_ERR_STATE;
    saved.index = (size_t)index;
    if (kind == CLOSED) {
        join->closed = join_later(join->closed, saved.time);
        return SLEET_OK;
    }

    const size_t key_end = HEAD + join->plan.key_count;
    if (record.count < key_end) return SLEET_ERR_STATE;
    saved.rest = (sleet_values){record.items + key_end, record.count - key_end};
    join_key *key =
        sleet_keyed_block(join->keyed, (sleet_values){record.items + HEAD, join->plan.key_count});
    if (!key) return SLEET_ERR_MEMORY;
    switch (kind) {
    case ROW: return restore_row(join, key, &saved);
    case MEMORY: return restore_memory(join, key, &saved);
    case CLOCK: return restore_clock(join, key, &saved);
    case LATEST: return restore_latest(join, key, &saved);
    case LEAD: return restore_lead(join, key, &saved);
    case LATE: return restore_late(join, key, &saved);
    default: return restore_reading(join, key, &saved);
    }
}

sleet_status join_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    const sleet_status status = restore_record(sleet_state(ctx), record);
    if (status != SLEET_ERR_STATE) return status;
    return sleet_fail(ctx, status,
                      "the checkpoint has a record in key group %u that does not fit this join",
                      (unsigned)key_group);
}
