#include "partial.h"

#include <math.h>

static bool sums(sleet_aggregate_kind kind) {
    return kind == SLEET_SUM || kind == SLEET_MEAN;
}

static bool chooses(sleet_aggregate_kind kind) {
    return kind != SLEET_COUNT && !sums(kind);
}

bool partial_accepts(sleet_aggregate_kind kind, sleet_type type) {
    return !sums(kind) || type == SLEET_NULL || (type >= SLEET_I64 && type <= SLEET_F64);
}

/* Sums */

static void add_integer(partial_sum *sum, int64_t number) {
    if (__builtin_add_overflow(sum->low, number, &sum->low)) sum->carries += number < 0 ? -1 : 1;
}

/* Neumaier's compensated summation. */
static void add_real(partial_sum *sum, double number) {
    const double total = sum->real + number;
    sum->error +=
        fabs(sum->real) >= fabs(number) ? sum->real - total + number : number - total + sum->real;
    sum->real = total;
    sum->has_real = true;
}

static void add_number(partial_sum *sum, const sleet_value *number) {
    if (number->type == SLEET_F64) {
        add_real(sum, number->f64);
        return;
    }
    sum->carries += number->type == SLEET_U64 && number->i64 < 0;
    add_integer(sum, number->i64);
}

static double sum_as_real(partial_sum sum) {
    add_real(&sum, (double)sum.carries * 0x1p64);
    add_real(&sum, (double)sum.low);
    return isfinite(sum.real) ? sum.real + sum.error : sum.real;
}

static sleet_value sum_as_value(const partial_sum *sum, bool *rounded) {
    if (!sum->has_real) {
        if (sum->carries == 0) return sleet_i64(sum->low);
        if (sum->carries == 1 && sum->low < 0) return sleet_u64((uint64_t)sum->low);
        *rounded = true;
    }
    return sleet_f64(sum_as_real(*sum));
}

/* Choices */

static bool displaces(const partial *held, sleet_aggregate_kind kind, const sleet_value *value,
                      int64_t place) {
    if (!held->count) return true;
    if (kind == SLEET_FIRST) return place < held->choice.place;
    if (kind == SLEET_LAST) return place >= held->choice.place;
    const int order = sleet_value_compare(value, &held->choice.value);
    return kind == SLEET_MIN ? order < 0 : order > 0;
}

static sleet_status choose(partial_choice *choice, const sleet_value *value, int64_t place,
                           sleet_keyed *keyed) {
    choice->value = *value;
    choice->place = place;
    if (!sleet_value_has_data(value)) return SLEET_OK;
    const size_t before = choice->data.capacity;
    choice->data.size = 0;
    SLEET_TRY(sleet_buffer_append(&choice->data, value->data, value->size));
    choice->value.data = choice->data.data;
    sleet_keyed_account(keyed, (ptrdiff_t)(choice->data.capacity - before));
    return SLEET_OK;
}

/* All kinds */

sleet_status partial_add(partial *to, sleet_aggregate_kind kind, const sleet_value *value,
                         int64_t place, sleet_keyed *keyed) {
    if (value->type == SLEET_NULL) return SLEET_OK;
    if (sums(kind)) add_number(&to->sum, value);
    if (chooses(kind) && displaces(to, kind, value, place))
        SLEET_TRY(choose(&to->choice, value, place, keyed));
    to->count++;
    return SLEET_OK;
}

void partial_combine(partial *total, sleet_aggregate_kind kind, const partial *part) {
    if (!part->count) return;
    if (sums(kind)) {
        add_integer(&total->sum, part->sum.low);
        total->sum.carries += part->sum.carries;
        if (part->sum.has_real) add_real(&total->sum, part->sum.real);
        total->sum.error += part->sum.error;
    }
    if (chooses(kind) && displaces(total, kind, &part->choice.value, part->choice.place))
        total->choice = part->choice;
    total->count += part->count;
}

void partial_absorb(partial *total, sleet_aggregate_kind kind, partial *part) {
    const partial before = *total;
    const bool swaps = chooses(kind) && part->count &&
                       displaces(total, kind, &part->choice.value, part->choice.place);
    partial_combine(total, kind, part);
    if (swaps) part->choice = before.choice;
}

void partial_add_borrowed(partial *total, sleet_aggregate_kind kind, const sleet_value *value,
                          int64_t place) {
    if (value->type == SLEET_NULL) return;
    if (sums(kind)) add_number(&total->sum, value);
    if (chooses(kind) && displaces(total, kind, value, place))
        total->choice = (partial_choice){.value = *value, .place = place};
    total->count++;
}

sleet_value partial_result(const partial *total, sleet_aggregate_kind kind, bool *rounded) {
    if (kind == SLEET_COUNT) return sleet_i64((int64_t)total->count);
    if (!total->count) return sleet_null();
    if (kind == SLEET_MEAN) return sleet_f64(sum_as_real(total->sum) / (double)total->count);
    return kind == SLEET_SUM ? sum_as_value(&total->sum, rounded) : total->choice.value;
}

void partial_release(partial *of, sleet_aggregate_kind kind, sleet_keyed *keyed) {
    if (!chooses(kind)) return;
    sleet_keyed_account(keyed, -(ptrdiff_t)of->choice.data.capacity);
    sleet_buffer_release(&of->choice.data);
}

/* The count, then a choice's place and value, or a sum's low, carries, real (or null) and error. */
void partial_write(const partial *from, sleet_aggregate_kind kind,
                   sleet_value out[PARTIAL_VALUES]) {
    const partial_sum *sum = &from->sum;
    out[0] = sleet_u64(from->count);
    out[1] = sleet_i64(chooses(kind) ? from->choice.place : sum->low);
    out[2] = chooses(kind) ? from->choice.value : sleet_i64(sum->carries);
    out[3] = sums(kind) && sum->has_real ? sleet_f64(sum->real) : sleet_null();
    out[4] = sleet_f64(sums(kind) ? sum->error : 0);
}

sleet_status partial_read(partial *to, sleet_aggregate_kind kind,
                          const sleet_value values[PARTIAL_VALUES], sleet_keyed *keyed) {
    int64_t integer;
    if (sleet_get_u64(&values[0], &to->count) != SLEET_OK ||
        sleet_get_i64(&values[1], &integer) != SLEET_OK)
        return SLEET_ERR_STATE;
    if (chooses(kind)) return choose(&to->choice, &values[2], integer, keyed);
    to->sum.low = integer;
    to->sum.has_real = sleet_get_f64(&values[3], &to->sum.real) == SLEET_OK;
    const bool whole = sleet_get_i64(&values[2], &to->sum.carries) == SLEET_OK &&
                       sleet_get_f64(&values[4], &to->sum.error) == SLEET_OK;
    return whole ? SLEET_OK : SLEET_ERR_STATE;
}
