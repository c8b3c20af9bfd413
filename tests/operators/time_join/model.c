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

/* An input's reading at one time, with its ties merged. */
typedef struct latest {
    model_reading *reading; /* one that supplies a cell, or NULL */
    sleet_value cells[MODEL_WIDTH];
    bool is_used;
} latest;

/* Ties that no row had are set aside as the one reading that they make. */
static void retire(latest *old) {
    if (old->reading && !old->is_used) {
        old->reading->fate = "unmatched";
        memcpy(old->reading->values, old->cells, sizeof old->cells);
    }
    *old = (latest){0};
}

static void catch_up(model *world, size_t key, size_t input, sleet_time time, latest *last) {
    for (model_reading *r; (r = earliest_unused(world, key, input)) && r->time <= time;) {
        retire(last);
        take(world, r, last->cells, "used");
        for (last->reading = r; !same_series(last->reading, r) || last->reading->time != r->time ||
                                strcmp(last->reading->fate, "used") != 0 ||
                                is_late(world, last->reading);)
            last->reading++;
    }
}

static void make_asof_rows(model *world, size_t key) {
    const sleet_duration max_gap = world->join.max_gap ? world->join.max_gap : SLEET_FOREVER;
    latest last[MODEL_INPUTS] = {0};
    for (model_reading *first; (first = earliest_unused(world, key, 0));) {
        model_row *row = &world->rows[world->row_count++];
        *row = (model_row){.key = key, .time = first->time};
        take(world, first, row->real, "used");
        for (size_t i = 1; i < world->input_count; i++) {
            catch_up(world, key, i, row->time, &last[i]);
            if (!last[i].reading || row->time - last[i].reading->time > max_gap) continue;
            memcpy(&row->real[i * world->width], last[i].cells, world->width * sizeof(sleet_value));
            last[i].is_used = true;
        }
    }
    for (size_t i = 1; i < world->input_count; i++) {
        catch_up(world, key, i, SLEET_TIME_MAX, &last[i]);
        retire(&last[i]);
    }
}

/* A late reading that is kept stands alone in its row, which is not filled. */
static const char *fate_of_late(model *world, const model_reading *reading) {
    const sleet_join_kind kind = world->join.kind;
    if (world->join.late != SLEET_LATE_KEEP) return "late";
    if (kind != SLEET_JOIN_OUTER &&
        (kind == SLEET_JOIN_INNER ? world->input_count > 1 : reading->input > 0))
        return "unmatched";
    model_row *row = &world->late_rows[world->late_row_count++];
    *row = (model_row){.key = reading->key, .time = reading->time};
    memcpy(&row->real[reading->input * world->width], reading->values,
           world->width * sizeof(sleet_value));
    memcpy(row->filled, row->real, sizeof row->real);
    return "used";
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
    if (!world->join.fills.count) return sleet_null();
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
        return sleet_f64(time == before->time ? from
                                              : from + (to - from) * (double)(time - before->time) /
                                                           (double)(after->time - before->time));
    return sleet_null();
}

void model_run(model *world) {
    for (model_reading *r = world->readings; r < world->readings + world->reading_count; r++)
        r->fate = is_late(world, r) ? fate_of_late(world, r) : NULL;
    for (size_t key = 0; key < world->key_count; key++) {
        if (world->join.kind == SLEET_JOIN_ASOF) make_asof_rows(world, key);
        for (const model_reading *opener; (opener = earliest_unused(world, key, SIZE_MAX));)
            make_row(world, key, opener->time);
    }
    for (size_t row = 0; row < world->row_count; row++)
        for (size_t i = 0; i < world->input_count * world->width; i++) {
            const sleet_value real = world->rows[row].real[i];
            world->rows[row].filled[i] = real.type == SLEET_NULL ? filled(world, row, i) : real;
        }
}
