#include "model.h"

#include <stdlib.h>

static bool same_series(const model_reading *a, const model_reading *b) {
    return a->input == b->input && a->key == b->key;
}

static bool is_late(const model *world, const model_reading *reading) {
    if (!world->join.key_clocks) return reading->time < reading->source_watermark;
    for (const model_reading *before = world->readings; before < reading; before++)
        if (same_series(before, reading) && before->time - reading->time > world->join.lateness)
            return true;
    return false;
}

/* The first of the earliest readings without a fate, of one input or with SIZE_MAX of any. */
static model_reading *earliest_unused(model *world, size_t key, size_t input) {
    model_reading *earliest = NULL;
    for (model_reading *r = world->readings; r < world->readings + world->reading_count; r++)
        if (!r->fate && r->key == key && (input == SIZE_MAX || r->input == input) &&
            (!earliest || r->time < earliest->time))
            earliest = r;
    return earliest;
}

/* Merges `first` and the later readings at its time into `cells`. */
static void take(model *world, model_reading *first, sleet_value *cells, const char *fate) {
    bool any_supplies = false;
    for (model_reading *r = world->readings + world->reading_count; r-- > first;) {
        if (r->fate || !same_series(r, first) || r->time != first->time) continue;
        if (world->join.ties == SLEET_TIES_ALL && r != first) continue;
        bool supplies = r == first && !any_supplies;
        for (size_t i = 0; i < world->width; i++) {
            if (cells[i].type != SLEET_NULL || r->values[i].type == SLEET_NULL) continue;
            cells[i] = r->values[i];
            supplies = any_supplies = true;
        }
        r->fate = supplies ? fate : "overwritten";
    }
}

/* Whether the next reading of an input that has one at `time` is strictly nearer to `x`. */
static bool has_nearer_row(model *world, size_t key, sleet_time time, sleet_time x) {
    for (size_t i = 0; i < world->input_count; i++) {
        const model_reading *opener = earliest_unused(world, key, i), *next = NULL;
        if (!opener || opener->time != time) continue;
        for (const model_reading *r = world->readings; r < world->readings + world->reading_count;
             r++)
            if (!r->fate && same_series(r, opener) && r != opener &&
                (!next || r->time < next->time) &&
                (r->time > time || world->join.ties == SLEET_TIES_ALL))
                next = r;
        if (next && llabs(next->time - x) < x - time) return true;
    }
    return false;
}

static void make_row(model *world, size_t key, sleet_time time) {
    model_reading *taken[MODEL_INPUTS] = {NULL};
    size_t taken_count = 0;
    for (size_t i = 0; i < world->input_count; i++) {
        taken[i] = earliest_unused(world, key, i);
        if (taken[i] && (taken[i]->time - time > world->join.tolerance ||
                         has_nearer_row(world, key, time, taken[i]->time)))
            taken[i] = NULL;
        taken_count += taken[i] != NULL;
    }
    const bool kept = world->join.kind == SLEET_JOIN_INNER  ? taken_count == world->input_count
                      : world->join.kind == SLEET_JOIN_LEFT ? taken[0] != NULL
                                                            : true;
    model_row row = {.key = key, .time = time};
    for (size_t i = 0; i < world->input_count; i++)
        if (taken[i])
            take(world, taken[i], &row.real[i * world->width], kept ? "used" : "unmatched");
    if (kept) world->rows[world->row_count++] = row;
}

/* The nearest row of the same key with a real value, going by `step`. */
static const model_row *neighbour(const model *world, size_t row, size_t column, size_t step) {
    for (size_t i = row + step; i < world->row_count; i += step)
        if (world->rows[i].key == world->rows[row].key &&
            world->rows[i].real[column].type != SLEET_NULL)
            return &world->rows[i];
    return NULL;
}

static sleet_value filled(const model *world, size_t row, size_t column) {
    const sleet_fill *fill = &world->join.fills.items[column];
    const sleet_time time = world->rows[row].time;
    const model_row *before = neighbour(world, row, column, SIZE_MAX);
    const model_row *after = neighbour(world, row, column, 1);
    const sleet_duration max_gap = fill->max_gap ? fill->max_gap : SLEET_FOREVER;
    const bool near = before && time - before->time <= max_gap;

    if (fill->method == SLEET_FILL_PREVIOUS && near) return before->real[column];
    if (fill->method == SLEET_FILL_CONSTANT && (near || !fill->max_gap)) return fill->constant;
    double from, to;
    if (fill->method == SLEET_FILL_LINEAR && near && after &&
        after->time - before->time <= max_gap &&
        sleet_get_f64(&before->real[column], &from) == SLEET_OK &&
        sleet_get_f64(&after->real[column], &to) == SLEET_OK)
        return sleet_f64(from + (to - from) * (double)(time - before->time) /
                                    (double)(after->time - before->time));
    return sleet_null();
}

void model_run(model *world) {
    for (model_reading *r = world->readings; r < world->readings + world->reading_count; r++)
        r->fate = is_late(world, r) ? "late" : NULL;
    for (size_t key = 0; key < world->key_count; key++)
        for (const model_reading *opener; (opener = earliest_unused(world, key, SIZE_MAX));)
            make_row(world, key, opener->time);
    for (size_t row = 0; row < world->row_count; row++)
        for (size_t i = 0; i < world->input_count * world->width; i++) {
            const sleet_value real = world->rows[row].real[i];
            world->rows[row].filled[i] = real.type == SLEET_NULL ? filled(world, row, i) : real;
        }
}
