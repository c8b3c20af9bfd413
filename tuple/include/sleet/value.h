/* Value: one cell of a tuple. Values: a list of them. Neither owns the bytes it points to. */
#ifndef SLEET_VALUE_H
#define SLEET_VALUE_H

#include <sleet/time.h>
#include <stdbool.h>
#include <string.h>

SLEET_BEGIN_API

typedef enum sleet_type {
    SLEET_NULL = 0,
    SLEET_BOOL,
    SLEET_I64,
    SLEET_U64,
    SLEET_F64,
    SLEET_TIME,
    SLEET_STRING,
    SLEET_BINARY,
} sleet_type;

/* Text or bytes, with no final NUL. Print it with "%.*s". */
typedef struct sleet_str {
    const char *data;
    size_t size;
} sleet_str;

/* All zeros is null. */
typedef struct sleet_value {
    sleet_type type;
    uint32_t size; /* of a string or binary; else 0 */
    union {
        uint64_t u64; /* also a bool, as 0 or 1 */
        int64_t i64;
        double f64;
        sleet_time time;
        const char *data;
    };
} sleet_value;

typedef struct sleet_values {
    const sleet_value *items;
    size_t count;
} sleet_values;

/* A list that lives to the end of the block: SLEET_VALUES(sleet_text("p1"), sleet_f64(0.5)). */
#define SLEET_VALUES(...) ((sleet_values)SLEET_LIST(sleet_value, __VA_ARGS__))

static inline sleet_value sleet_null(void) {
    const sleet_value value = {SLEET_NULL, 0, {0}};
    return value;
}

static inline sleet_value sleet_bool(bool truth) {
    const sleet_value value = {SLEET_BOOL, 0, {truth}};
    return value;
}

static inline sleet_value sleet_i64(int64_t number) {
    const sleet_value value = {SLEET_I64, 0, {(uint64_t)number}};
    return value;
}

static inline sleet_value sleet_u64(uint64_t number) {
    const sleet_value value = {SLEET_U64, 0, {number}};
    return value;
}

static inline sleet_value sleet_f64(double number) {
    sleet_value value = {SLEET_F64, 0, {0}};
    value.f64 = number;
    return value;
}

static inline sleet_value sleet_timestamp(sleet_time time) {
    const sleet_value value = {SLEET_TIME, 0, {(uint64_t)time}};
    return value;
}

/* A size past 32 bits becomes UINT32_MAX, which is over every limit and so is refused later. */
static inline sleet_value sleet_string(const char *data, size_t size) {
    sleet_value value = {SLEET_STRING, size < UINT32_MAX ? (uint32_t)size : UINT32_MAX, {0}};
    value.data = data;
    return value;
}

static inline sleet_value sleet_binary(const void *data, size_t size) {
    sleet_value value = sleet_string((const char *)data, size);
    value.type = SLEET_BINARY;
    return value;
}

/* A string from C text; null from NULL. */
static inline sleet_value sleet_text(const char *text) {
    return text ? sleet_string(text, strlen(text)) : sleet_null();
}

static inline bool sleet_value_has_data(const sleet_value *value) {
    return value->type >= SLEET_STRING;
}

const char *sleet_type_name(sleet_type type);

/* Typed getters. They take what sleet_tuple_at and sleet_tuple_named return, and leave `out`
 * alone on failure: SLEET_ERR_NOT_FOUND for NULL, SLEET_ERR_TYPE for a null or another type,
 * SLEET_ERR_RANGE for a number that does not fit. Integer getters take both kinds of integer;
 * the floating-point ones take those too, since other languages' msgpack writes 3.0 as 3. */
sleet_status sleet_get_bool(const sleet_value *value, bool *out);
sleet_status sleet_get_i8(const sleet_value *value, int8_t *out);
sleet_status sleet_get_i16(const sleet_value *value, int16_t *out);
sleet_status sleet_get_i32(const sleet_value *value, int32_t *out);
sleet_status sleet_get_i64(const sleet_value *value, int64_t *out);
sleet_status sleet_get_u64(const sleet_value *value, uint64_t *out);
sleet_status sleet_get_f32(const sleet_value *value, float *out);
sleet_status sleet_get_f64(const sleet_value *value, double *out);
sleet_status sleet_get_time(const sleet_value *value, sleet_time *out);
sleet_status sleet_get_string(const sleet_value *value, sleet_str *out); /* lent */
sleet_status sleet_get_binary(const sleet_value *value, sleet_str *out); /* lent */

/* A total order: null, bools, numbers, times, strings, binaries. Numbers compare exactly by value
 * across their three types; -0.0 equals 0, and NaN equals NaN and follows every other number. */
int sleet_value_compare(const sleet_value *a, const sleet_value *b);
bool sleet_value_equal(const sleet_value *a, const sleet_value *b);
bool sleet_values_equal(sleet_values a, sleet_values b);

/* Extends the hash of the values before this one. Equal values hash alike on every platform and
 * in every release, because checkpoints depend on it. All 64 bits are well mixed. */
uint64_t sleet_value_hash(const sleet_value *value, uint64_t hash_so_far);

/* sleet_value_hash over the list, starting from 0. */
uint64_t sleet_values_hash(sleet_values values);

/* The room that sleet_values_copy_to needs: the cells and then their data, with no padding. */
size_t sleet_values_footprint(sleet_values values);

/* Copies the values and their data into `room`, which has that many bytes, and returns the copy. */
sleet_values sleet_values_copy_to(sleet_values values, sleet_value *room);

SLEET_END_API
#endif
