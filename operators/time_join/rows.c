/* What becomes of a reading: it is overwritten, it is unmatched, or it is used in a row.
 *
 * A slot has the newest reading of each input in its own cells. An older one stays whole in the
 * slot's chain, newest first, for as long as it has a value where all newer ones are null. */
#include "join.h"

static inline sleet_value *write_key_and_time(const join_task *join, join_slot *slot,
                                              sleet_value *values) {
    join_slot_key(&join->slots, slot, values);
    values += join->plan.key_count;
    *values = sleet_timestamp(sleet_time_mirror(slot->time, join->plan.descending));
    return values + 1;
}

sleet_value *join_row_values(const join_task *join, join_slot *row, sleet_value *values) {
    sleet_value *columns = write_key_and_time(join, row, values);
    join_slot_values(&join->slots, row, 0, join->plan.column_count, columns);
    return columns;
}

static const char *detail_for(const join_task *join, sleet_reason reason) {
    if (reason == SLEET_OVERWRITTEN)
        return "another reading with the same key and time supplies its cells";
    return join->plan.config.kind == SLEET_JOIN_INNER
               ? "the join is inner, and its row lacks a reading of another input"
               : "the join is left, and its row lacks a reading of the first input";
}

/* Sets aside the reading in `holder`, which is `slot` or in its chain, and empties its cells. */
static sleet_status set_aside(join_task *join, sleet_reason reason, join_slot *slot,
                              join_slot *holder, const join_input *input) {
    join_slots *slots = &join->slots;
    join_slot_values(slots, holder, input->first_column, input->column_count,
                     write_key_and_time(join, slot, join->record));
    SLEET_TRY(sleet_set_aside(join->ctx, &(sleet_reject){.reason = reason,
                                                         .detail = detail_for(join, reason),
                                                         .schema = &input->kept,
                                                         .values = join->record}));
    for (size_t i = 0; i < input->column_count; i++)
        join_cell_clear(slots, join_value_cell(slots, holder, input->first_column + i));
    return SLEET_OK;
}

/* Chains */

/* The first link, from `link` on, that leads to a reading of this input, or NULL. */
static join_id *link_to(const join_slots *slots, join_id *link, const join_input *input) {
    for (; *link; link = &join_slot_at(slots, *link)->older)
        if (join_slot_has(slots, join_slot_at(slots, *link), input)) return link;
    return NULL;
}

static void unchain(join_slots *slots, join_id *link) {
    const join_id id = *link;
    *link = join_slot_at(slots, id)->older;
    join_slot_free(slots, id);
}

/* Marks the columns where `holder` has a value, and returns whether one was not marked yet. */
static bool cover(join_task *join, join_slot *holder, const join_input *input) {
    bool supplies = false;
    for (size_t i = 0; i < input->column_count; i++) {
        if (join_cell_is_null(join_value_cell(&join->slots, holder, input->first_column + i)))
            continue;
        supplies |= !join->covered[i];
        join->covered[i] = true;
    }
    return supplies;
}

sleet_status join_overwrite(join_task *join, join_id id, const join_reading *reading) {
    join_slots *slots = &join->slots;
    const join_input *input = reading->input;
    const join_id spare_id = join_slot_take(slots);
    if (!spare_id) return SLEET_ERR_MEMORY;
    join_slot *slot = join_slot_at(slots, id), *spare = join_slot_at(slots, spare_id);
    join_slot_move(slots, spare, slot, input);
    spare->older = slot->older;
    slot->older = spare_id;
    SLEET_TRY(join_slot_store(slots, slot, input, reading->values));

    memset(join->covered, 0, input->column_count * sizeof *join->covered);
    if (!cover(join, slot, input)) {
        SLEET_TRY(set_aside(join, SLEET_OVERWRITTEN, slot, slot, input));
        join_slot_move(slots, slot, spare, input);
        unchain(slots, &slot->older);
        return SLEET_OK;
    }
    for (join_id *link = &slot->older; (link = link_to(slots, link, input));) {
        join_slot *older = join_slot_at(slots, *link);
        if (cover(join, older, input)) {
            link = &older->older;
            continue;
        }
        SLEET_TRY(set_aside(join, SLEET_OVERWRITTEN, slot, older, input));
        unchain(slots, link);
    }
    return SLEET_OK;
}

/* Closing */

static void use_reading(join_task *join, join_slot *row, join_slot *slot, const join_input *input) {
    join_slots *slots = &join->slots;
    if (slot != row) join_slot_move(slots, row, slot, input);
    ++*join->used;
    for (join_id *link = &slot->older; (link = link_to(slots, link, input)); unchain(slots, link)) {
        join_slot *older = join_slot_at(slots, *link);
        for (size_t i = input->first_column; i < input->first_column + input->column_count; i++) {
            const join_cell cell = join_value_cell(slots, row, i);
            if (join_cell_is_null(cell))
                join_cell_move(slots, cell, join_value_cell(slots, older, i));
        }
        ++*join->used;
    }
}

static sleet_status drop_reading(join_task *join, join_slot *slot, const join_input *input) {
    join_slots *slots = &join->slots;
    for (join_id *link = &slot->older; (link = link_to(slots, link, input)); unchain(slots, link))
        SLEET_TRY(set_aside(join, SLEET_UNMATCHED, slot, join_slot_at(slots, *link), input));
    return set_aside(join, SLEET_UNMATCHED, slot, slot, input);
}

static bool sources_match(const join_task *join) {
    const join_plan *plan = &join->plan;
    if (plan->config.kind == SLEET_JOIN_OUTER) return true;
    const size_t needed = plan->config.kind == SLEET_JOIN_LEFT ? 1 : plan->input_count;
    for (size_t i = 0; i < needed; i++)
        if (!join->sources[i]) return false;
    return true;
}

sleet_status join_row_close(join_task *join, join_slot *row, bool *kept) {
    *kept = sources_match(join);
    for (size_t i = 0; i < join->plan.input_count; i++) {
        if (!join->sources[i]) continue;
        if (*kept)
            use_reading(join, row, join->sources[i], &join->plan.inputs[i]);
        else
            SLEET_TRY(drop_reading(join, join->sources[i], &join->plan.inputs[i]));
    }
    return SLEET_OK;
}

/* Closes a slot that is a whole row by itself. */
__attribute__((noinline)) static sleet_status close_alone(join_task *join, join_slot *row,
                                                          bool *kept) {
    for (size_t i = 0; i < join->plan.input_count; i++)
        join->sources[i] = join_slot_has(&join->slots, row, &join->plan.inputs[i]) ? row : NULL;
    return join_row_close(join, row, kept);
}

__attribute__((noinline, flatten)) sleet_status join_rows_finish(join_task *join,
                                                                 const join_id *ids, size_t count) {
    const join_plan *plan = &join->plan;
    sleet_value *values = join->rows;
    size_t row_count = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        join_slot *row = join_slot_at(&join->slots, ids[i]);
        if (plan->config.kind == SLEET_JOIN_OUTER && !row->older) {
            /* Closing it would change nothing but the count. */
            for (size_t input = 0; input < plan->input_count; input++)
                used += join_slot_has(&join->slots, row, &plan->inputs[input]);
        } else {
            bool kept;
            SLEET_TRY(close_alone(join, row, &kept));
            if (!kept) continue;
        }
        values = join_row_values(join, row, values) + plan->column_count;
        row_count++;
    }
    *join->used += used;
    SLEET_TRY(sleet_emit_batch(join->ctx, join->rows, plan->fields.count, row_count, NULL));
    for (size_t i = 0; i < count; i++) join_slot_free(&join->slots, ids[i]);
    return SLEET_OK;
}
