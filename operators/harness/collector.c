#include "collector.h"

#include <sleet/text.h>

static sleet_tuple **tuples_of(const collector *from) {
    return (sleet_tuple **)from->tuples.data;
}

size_t collector_count(const collector *from) {
    return from->tuples.size / sizeof(sleet_tuple *);
}

const sleet_tuple *collector_tuple(const collector *from, size_t index) {
    return index < collector_count(from) ? tuples_of(from)[index] : NULL;
}

static void keep_first(collector *from, size_t count) {
    for (size_t i = count; i < collector_count(from); i++) sleet_tuple_free(tuples_of(from)[i]);
    from->tuples.size = count * sizeof(sleet_tuple *);
    if (from->taken > count) from->taken = count;
}

void collector_roll_back(collector *back) {
    keep_first(back, back->committed);
    back->watermark = SLEET_TIME_MIN;
}

void collector_release(collector *old) {
    keep_first(old, 0);
    sleet_buffer_release(&old->tuples);
    sleet_buffer_release(&old->text);
}

/* As text */

static sleet_status write_value(sleet_value value, sleet_duration time_unit, sleet_buffer *text) {
    if (value.type == SLEET_TIME && time_unit > 0)
        value = value.time % time_unit ? sleet_f64((double)value.time / (double)time_unit)
                                       : sleet_i64(value.time / time_unit);
    const size_t start = text->size;
    SLEET_TRY(sleet_value_to_json(&value, text));
    if (text->data[start] == '"') {
        text->size -= 2;
        memmove(text->data + start, text->data + start + 1, text->size - start);
    }
    return SLEET_OK;
}

static sleet_status write_untaken(collector *from, sleet_duration time_unit) {
    for (size_t i = from->taken; i < collector_count(from); i++) {
        const sleet_values values = sleet_tuple_values(tuples_of(from)[i]);
        for (size_t field = 0; field < values.count; field++) {
            if (field) SLEET_TRY(sleet_buffer_append(&from->text, ",", 1));
            SLEET_TRY(write_value(values.items[field], time_unit, &from->text));
        }
        SLEET_TRY(sleet_buffer_append(&from->text, "\n", 1));
    }
    return sleet_buffer_append(&from->text, "", 1);
}

const char *collector_take(collector *from, sleet_duration time_unit) {
    from->text.size = 0;
    if (write_untaken(from, time_unit) != SLEET_OK) return NULL;
    from->taken = collector_count(from);
    return from->text.data;
}

/* The bolt */

static collector *collector_of(const sleet_context *ctx) {
    return *(collector *const *)sleet_config(ctx);
}

static sleet_status collect(sleet_context *ctx, const sleet_tuple *in) {
    sleet_buffer *tuples = &collector_of(ctx)->tuples;
    sleet_tuple *copy;
    SLEET_TRY(sleet_buffer_reserve(tuples, sizeof copy));
    SLEET_TRY(sleet_tuple_copy(in, &copy));
    return sleet_buffer_append(tuples, &copy, sizeof copy);
}

static sleet_status note_watermark(sleet_context *ctx, sleet_time watermark) {
    collector_of(ctx)->watermark = watermark;
    return SLEET_OK;
}

const sleet_operator collector_operator = {
    .name = "harness collector",
    .process = collect,
    .watermark = note_watermark,
};
