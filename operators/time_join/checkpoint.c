/* The join's records in a checkpoint. Each starts with its kind, a null and a mirrored time, and
 * all but the first kind go on with a key:
 *
 *     kind            time                  after the key
 *     CLOSED          the task's `closed`
 *     CLOCK           the key's `closed`    lateness, doubted, lead, and each input's watermark
 *     READING, LATE   the reading's         its cells
 *     LATEST, LENT    the reading's         its cells: as-of, before and after a row has had it
 *     ROW, LATE_ROW   a waiting row's       its cells that are not null, not yet filled
 *     MEMORY          a last real value's   its cell
 *
 * Each cell or watermark follows the id of its column or input, so a join that has changed finds
 * its place. Waits by the wall clock start anew after a restore. Readings that tie are saved oldest
 * first, so that they overwrite each other again as they did.
 *
 * Layout 1 has the first five kinds, and no ids. In place of the null it has the index of an input
 * or a column. Its CLOCK has one input's watermark as its time, and then the key's `closed`. */
#include "join.h"

#include <sleet/codec.h>

typedef enum record_kind {
    CLOSED,
    READING,
    ROW,
    MEMORY,
    CLOCK,
    LATE,
    LATE_ROW,
    LATEST,
    LENT,
} record_kind;

enum { KIND, INDEX, TIME, HEAD };
enum { LATENESS, DOUBTED, LEAD, CLOCK_HEAD };

size_t join_record_values_max(const join_plan *plan) {
    return HEAD + plan->key_count + CLOCK_HEAD + 2 * (plan->column_count + plan->input_count);
}

/* Saving. The key stays in join->values from one of its records to the next. */

static sleet_value *rest_of_record(const join_task *join) {
    return join->values + HEAD + join->plan.key_count;
}

static sleet_value *put_cell(const join_task *join, sleet_value *at, size_t column,
                             const join_cell *cell) {
    *at++ = sleet_u64(join->plan.column_ids[column]);
    *at++ = join_cell_value(cell);
    return at;
}

static sleet_status save_record(join_task *join, uint32_t group, record_kind kind, sleet_time time,
                                const sleet_value *end) {
    join->values[KIND] = sleet_i64(kind);
    join->values[INDEX] = sleet_null();
    join->values[TIME] = sleet_i64(time);
    return sleet_save(join->ctx, group, (sleet_values){join->values, (size_t)(end - join->values)});
}

static sleet_status save_clock(join_task *join, uint32_t group, join_key *key) {
    const join_wait *wait = join->tick ? join_wait_of(join, key) : NULL;
    sleet_value *end = rest_of_record(join);
    *end++ = sleet_i64(join->plan.config.lateness);
    *end++ = sleet_i64(wait ? wait->doubted : SLEET_TIME_MIN);
    *end++ = sleet_i64(wait ? wait->lead : 0);
    for (size_t i = 0; i < join->plan.input_count; i++) {
        *end++ = sleet_u64(join->plan.inputs[i].id);
        *end++ = sleet_i64(sleet_keyed_watermarks(join->keyed, key)[i]);
    }
    return save_record(join, group, CLOCK, join_clock_of(join, key)->closed, end);
}

static sleet_status save_readings(join_task *join, uint32_t group, record_kind kind,
                                  const join_readings *readings) {
    for (size_t i = 0; readings && i < readings->run_count; i++) {
        const join_run *run = &readings->runs[i];
        const join_series *series = join_series_of(join, run);
        for (uint32_t place = run->first; place < run->end; place++) {
            const join_entry *reading = join_run_at(run, series->width, place);
            sleet_value *end = rest_of_record(join);
            for (size_t v = 0; v < series->width; v++)
                end = put_cell(join, end, series->first_column + v, &reading->cells[v]);
            SLEET_TRY(save_record(join, group, kind, reading->time, end));
        }
    }
    return SLEET_OK;
}

static sleet_status save_rows(join_task *join, uint32_t group, record_kind kind,
                              const join_run *rows) {
    for (uint32_t place = rows->first; place < rows->end; place++) {
        const join_entry *row = join_run_at(rows, join->plan.column_count, place);
        sleet_value *end = rest_of_record(join);
        for (size_t i = 0; i < join->plan.column_count; i++)
            if (row->cells[i].type != SLEET_NULL) end = put_cell(join, end, i, &row->cells[i]);
        SLEET_TRY(save_record(join, group, kind, row->time, end));
    }
    return SLEET_OK;
}

static sleet_status save_latest(join_task *join, uint32_t group, const join_fill_state *state) {
    for (size_t i = 0; i < join->plan.series_count; i++) {
        const join_series *series = &join->plan.series[i];
        const join_memory *latest = &state->memories[series->first_column];
        if (latest->use == JOIN_NO_READING) continue;
        sleet_value *end = rest_of_record(join);
        for (size_t v = 0; v < series->width; v++)
            end = put_cell(join, end, series->first_column + v, &latest[v].cell);
        SLEET_TRY(
            save_record(join, group, latest->use == JOIN_USED ? LENT : LATEST, latest->time, end));
    }
    return SLEET_OK;
}

static sleet_status save_fill(join_task *join, uint32_t group, const join_fill_state *state) {
    for (size_t i = 0; i < join->plan.column_count; i++) {
        const join_memory *memory = &state->memories[i];
        if (memory->cell.type != SLEET_NULL)
            SLEET_TRY(save_record(join, group, MEMORY, memory->time,
                                  put_cell(join, rest_of_record(join), i, &memory->cell)));
    }
    SLEET_TRY(save_rows(join, group, ROW, &state->waiting));
    return save_rows(join, group, LATE_ROW, &state->late_rows);
}

sleet_status join_save_key(sleet_context *ctx, void *block) {
    join_task *join = sleet_state(ctx);
    join_key *key = block;
    const uint32_t group = sleet_keyed_group(join->keyed, key);
    const sleet_values name = sleet_keyed_key(join->keyed, key);
    for (size_t i = 0; i < name.count; i++) join->values[HEAD + i] = name.items[i];
    if (join->clock_offset) SLEET_TRY(save_clock(join, group, key));
    if (join->plan.fills_any) SLEET_TRY(save_fill(join, group, join_fill_of(join, key)));
    if (join->plan.config.kind == SLEET_JOIN_ASOF)
        SLEET_TRY(save_latest(join, group, join_fill_of(join, key)));
    SLEET_TRY(save_readings(join, group, LATE, join_late_of(join, key)));
    return save_readings(join, group, READING, key);
}

/* It goes in every group, so that each task of a later run is given one. */
sleet_status join_save(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    for (uint32_t group = 0; join->closed != SLEET_TIME_MIN && group < SLEET_KEY_GROUPS; group++)
        if (sleet_owns_group(ctx, group))
            SLEET_TRY(save_record(join, group, CLOSED, join->closed, join->values + HEAD));
    return SLEET_OK;
}

/* Reading a record. From here on, SLEET_ERR_STATE is for one that does not fit. */

typedef struct saved_record {
    record_kind kind;
    sleet_time time;
    bool has_ids;
    uint64_t index; /* without ids */
    sleet_values key, rest;

    /* Its cells are in join->values, by column. */
    const join_series *series; /* of the last; NULL if it has none that the join knows */
    bool has_unknown_cells;
} saved_record;

static const join_series *series_with(const join_plan *plan, size_t column) {
    const join_series *series = plan->series;
    while (column >= series->first_column + series->width) series++;
    return series;
}

static sleet_status read_cells_by_id(join_task *join, saved_record *saved) {
    const join_plan *plan = &join->plan;
    if (saved->rest.count % 2) return SLEET_ERR_STATE;
    for (size_t i = 0; i < saved->rest.count; i += 2) {
        uint64_t id;
        if (sleet_get_u64(&saved->rest.items[i], &id) != SLEET_OK) return SLEET_ERR_STATE;
        size_t column = 0;
        while (column < plan->column_count && plan->column_ids[column] != id) column++;
        saved->has_unknown_cells |= column == plan->column_count;
        if (column == plan->column_count) continue;
        join->values[column] = saved->rest.items[i + 1];
        saved->series = series_with(plan, column);
    }
    return SLEET_OK;
}

static sleet_status read_cells_by_index(join_task *join, saved_record *saved) {
    const join_plan *plan = &join->plan;
    size_t first = 0, count = plan->column_count;
    if (saved->kind == READING && saved->index < plan->series_count) {
        first = plan->series[saved->index].first_column;
        count = plan->series[saved->index].width;
    } else if (saved->kind == MEMORY && saved->index < plan->column_count) {
        first = (size_t)saved->index;
        count = 1;
    } else if (saved->kind != ROW) {
        return SLEET_ERR_STATE;
    }
    if (!count || saved->rest.count != count) return SLEET_ERR_STATE;
    memcpy(join->values + first, saved->rest.items, count * sizeof *join->values);
    saved->series = series_with(plan, first);
    return SLEET_OK;
}

static sleet_status read_record(join_task *join, sleet_values record, saved_record *saved) {
    uint64_t kind;
    if (record.count < HEAD || sleet_get_u64(&record.items[KIND], &kind) != SLEET_OK ||
        kind > LENT || sleet_get_i64(&record.items[TIME], &saved->time) != SLEET_OK)
        return SLEET_ERR_STATE;
    saved->kind = (record_kind)kind;
    saved->has_ids = record.items[INDEX].type == SLEET_NULL;
    if (!saved->has_ids && sleet_get_u64(&record.items[INDEX], &saved->index) != SLEET_OK)
        return SLEET_ERR_STATE;
    if (kind == CLOSED) return SLEET_OK;

    const size_t key_end = HEAD + join->plan.key_count;
    if (record.count < key_end) return SLEET_ERR_STATE;
    saved->key = (sleet_values){record.items + HEAD, join->plan.key_count};
    saved->rest = (sleet_values){record.items + key_end, record.count - key_end};
    if (kind == CLOCK) return SLEET_OK;
    memset(join->values, 0, join->plan.column_count * sizeof *join->values);
    return saved->has_ids ? read_cells_by_id(join, saved) : read_cells_by_index(join, saved);
}

/* Clocks */

static sleet_status restore_clock_by_index(const join_task *join, join_key *key,
                                           const saved_record *saved) {
    if (saved->index >= join->plan.input_count ||
        sleet_get_i64(saved->rest.items, &join_clock_of(join, key)->closed) != SLEET_OK)
        return SLEET_ERR_STATE;
    sleet_keyed_watermarks(join->keyed, key)[saved->index] = saved->time;
    return SLEET_OK;
}

static sleet_status restore_watermark(const join_task *join, join_key *key, const sleet_value *pair,
                                      sleet_duration old_lateness) {
    uint64_t id;
    sleet_time watermark;
    if (sleet_get_u64(&pair[0], &id) != SLEET_OK || sleet_get_i64(&pair[1], &watermark) != SLEET_OK)
        return SLEET_ERR_STATE;
    if (watermark != SLEET_TIME_MIN)
        watermark = sleet_time_add(watermark, old_lateness - join->plan.config.lateness);
    for (size_t i = 0; i < join->plan.input_count; i++)
        if (join->plan.inputs[i].id == id) sleet_keyed_watermarks(join->keyed, key)[i] = watermark;
    return SLEET_OK;
}

static sleet_status restore_clock(const join_task *join, join_key *key, const saved_record *saved) {
    const sleet_values rest = saved->rest;
    if (rest.count < CLOCK_HEAD || (rest.count - CLOCK_HEAD) % 2) return SLEET_ERR_STATE;
    if (!join->clock_offset) return SLEET_OK;
    if (!saved->has_ids) return restore_clock_by_index(join, key, saved);

    int64_t head[CLOCK_HEAD];
    for (size_t i = 0; i < CLOCK_HEAD; i++)
        if (sleet_get_i64(&rest.items[i], &head[i]) != SLEET_OK || (i != DOUBTED && head[i] < 0))
            return SLEET_ERR_STATE;
    join_clock_of(join, key)->closed = saved->time;
    if (join->tick) {
        join_wait_of(join, key)->doubted = head[DOUBTED];
        join_wait_of(join, key)->lead = head[LEAD];
    }
    for (size_t i = CLOCK_HEAD; i < rest.count; i += 2)
        SLEET_TRY(restore_watermark(join, key, &rest.items[i], head[LATENESS]));
    return SLEET_OK;
}

/* Cells. SLEET_AGAIN is for a record that may make a row, and so must wait for `start`. */

static void wait_anew(const join_task *join, const join_key *key, sleet_time time) {
    if (!join->tick) return;
    sleet_time *reached = join_wait_of(join, key)->reached;
    *reached = join_later(*reached, sleet_time_add(time, 1));
}

static size_t index_of(const join_task *join, const join_series *series) {
    return (size_t)(series - join->plan.series);
}

static bool has_latest(const join_task *join, const join_series *series) {
    return join->plan.config.kind == SLEET_JOIN_ASOF && index_of(join, series) != join->plan.leader;
}

/* Fill's last values and an as-of join's latest readings stand in for each other. */
static sleet_status restore_memories(join_task *join, join_key *key, const saved_record *saved) {
    const join_series *series = saved->series;
    const bool is_latest = has_latest(join, series);
    if (!is_latest && !join->plan.fills_any) return SLEET_OK;
    join_memory *memories = join_fill_of(join, key)->memories;
    for (size_t i = series->first_column; i < series->first_column + series->width; i++) {
        if (join->values[i].type == SLEET_NULL) continue;
        if (!is_latest && !join_fill_needs_memory(&join->plan.fills[i])) continue;
        if (memories[i].cell.type != SLEET_NULL) return SLEET_ERR_STATE;
        memories[i].time = saved->time;
        SLEET_TRY(join_cell_store(join->keyed, &memories[i].cell, join->values[i]));
    }
    if (!is_latest) return SLEET_OK;
    memories[series->first_column].time = saved->time;
    memories[series->first_column].use = saved->kind == LATEST ? JOIN_UNUSED : JOIN_USED;
    return SLEET_OK;
}

static sleet_status restore_row(join_task *join, join_key *key, const saved_record *saved) {
    const join_manner manner = saved->kind == ROW ? JOIN_IN_ORDER : JOIN_LATE;
    if (!join->plan.fills_any && !join->has_started) return SLEET_AGAIN;
    join->row->time = saved->time;
    for (size_t i = 0; i < join->plan.column_count; i++)
        SLEET_TRY(join_cell_store(join->keyed, &join->row->cells[i], join->values[i]));
    if (!join->plan.fills_any) return join_write_row(join, key, join->row, manner);
    wait_anew(join, key, saved->time);
    return join_fill_hold_row(join, key, manner);
}

/* A last value may be dropped with its column, but a reading may not. */
static sleet_status restore_cells(join_task *join, join_key *key, const saved_record *saved) {
    const join_series *series = saved->series;
    if (saved->kind == MEMORY || saved->kind == LENT)
        return series ? restore_memories(join, key, saved) : SLEET_OK;
    if (saved->has_unknown_cells) return SLEET_ERR_STATE;
    if (saved->kind == ROW || saved->kind == LATE_ROW) return restore_row(join, key, saved);
    if (!series) return SLEET_ERR_STATE;
    if (saved->kind == LATEST && has_latest(join, series))
        return restore_memories(join, key, saved);

    const sleet_value *values = join->values + series->first_column;
    if (saved->kind != READING)
        return join->has_started
                   ? join_keep_late(join, key, index_of(join, series), saved->time, values)
                   : SLEET_AGAIN;
    join->newest = join_later(join->newest, saved->time);
    wait_anew(join, key, saved->time);
    return join_admit(join, key, key, index_of(join, series), saved->time, values);
}

static sleet_status restore_record(join_task *join, sleet_values record) {
    saved_record saved = {0};
    SLEET_TRY(read_record(join, record, &saved));
    if (saved.kind == CLOSED) {
        join->closed = join_later(join->closed, saved.time);
        return SLEET_OK;
    }
    join_key *key = sleet_keyed_block(join->keyed, saved.key);
    if (!key) return SLEET_ERR_MEMORY;
    return (saved.kind == CLOCK ? restore_clock(join, key, &saved)
                                : restore_cells(join, key, &saved));
}

sleet_status join_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    join_task *join = sleet_state(ctx);
    const sleet_status status = restore_record(join, record);
    if (status == SLEET_AGAIN) return sleet_values_encode(record, &join->deferred);
    if (status != SLEET_ERR_STATE) return status;
    return sleet_fail(ctx, status,
                      "the checkpoint has a record in key group %u that does not fit this join",
                      (unsigned)key_group);
}

sleet_status join_finish_restoring(join_task *join) {
    const size_t most = join_record_values_max(&join->plan);
    sleet_value *room = sleet_arena_alloc(sleet_context_arena(join->ctx), most, sizeof *room);
    if (!room) return SLEET_ERR_MEMORY;
    join->has_started = true;
    for (sleet_str bytes = {join->deferred.data, join->deferred.size}; bytes.size;) {
        size_t count;
        SLEET_TRY(sleet_values_decode(&bytes, room, most, &count));
        SLEET_TRY(restore_record(join, (sleet_values){room, count}));
    }
    sleet_buffer_release(&join->deferred);
    return SLEET_OK;
}
