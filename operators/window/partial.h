/* One aggregate over some of a window's tuples. Partials combine into that of the whole. */
#ifndef WINDOW_PARTIAL_H
#define WINDOW_PARTIAL_H

#include <sleet/buffer.h>
#include <sleet/window.h>

/* Integers add up exactly, and doubles with their rounding errors kept apart. */
typedef struct partial_sum {
    int64_t low, carries; /* the integers' sum is low + carries * 2^64 */
    double real, error;
    bool has_real;
} partial_sum;

typedef struct partial_choice {
    sleet_value value;
    int64_t place;     /* its tuple's time, or its number */
    sleet_buffer data; /* what a string or a binary points to */
} partial_choice;

/* All zeros has had no value. */
typedef struct partial {
    uint64_t count;
    union {
        partial_sum sum;       /* SLEET_SUM and SLEET_MEAN */
        partial_choice choice; /* SLEET_MIN, SLEET_MAX, SLEET_FIRST and SLEET_LAST */
    };
} partial;

/* Whether the aggregate can take a value of this type: sums and means need numbers. */
bool partial_accepts(sleet_aggregate_kind kind, sleet_type type);

/* This and partial_read count the memory that they take in `keyed`. */
sleet_status partial_add(partial *to, sleet_aggregate_kind kind, const sleet_value *value,
                         int64_t place, sleet_keyed *keyed);

/* `total` begins as all zeros, borrows from the parts, and is never released. */
void partial_combine(partial *total, sleet_aggregate_kind kind, const partial *part);

/* The same for a `total` that owns its memory. `part` must then be released. */
void partial_absorb(partial *total, sleet_aggregate_kind kind, partial *part);

/* Adds a value to a `total` that borrows, as partial_combine's does. */
void partial_add_borrowed(partial *total, sleet_aggregate_kind kind, const sleet_value *value,
                          int64_t place);

/* Sets `rounded` for a sum of integers that no integer type holds. */
sleet_value partial_result(const partial *total, sleet_aggregate_kind kind, bool *rounded);

void partial_release(partial *of, sleet_aggregate_kind kind, sleet_keyed *keyed);

enum { PARTIAL_VALUES = 5 };
void partial_write(const partial *from, sleet_aggregate_kind kind, sleet_value out[PARTIAL_VALUES]);

/* SLEET_ERR_STATE for what partial_write cannot have written. */
sleet_status partial_read(partial *to, sleet_aggregate_kind kind,
                          const sleet_value values[PARTIAL_VALUES], sleet_keyed *keyed);

#endif
