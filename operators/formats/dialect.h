/* What a source has shown so far of how it writes dates and numbers. An unambiguous cell settles
 * the ambiguous ones that follow it. */
#ifndef FORMAT_DIALECT_H
#define FORMAT_DIALECT_H

#include <sleet/time.h>

/* Checkpoints hold these bits. */
enum {
    DIALECT_NOT_DMY = 1 << 0,
    DIALECT_NOT_MDY = 1 << 1,
    DIALECT_NOT_YMD = 1 << 2,
    DIALECT_ORDER_OPEN = 1 << 3,   /* its dates fit more than one order */
    DIALECT_POINTS = 1 << 4,       /* a number had a decimal point */
    DIALECT_COMMAS = 1 << 5,       /* a number had a decimal comma */
    DIALECT_SEMICOLONS = 1 << 6,   /* it has the delimiter that goes with decimal commas */
    DIALECT_SMALL_EPOCHS = 1 << 7, /* a time was a small number that can be no date */
    DIALECT_POINT_GROUPS = 1 << 8, /* a number had both, as in 1.234,5 */
};

/* The date of the last ISO 8601 time, which the next one most likely shares. All zeros is none. */
typedef struct known_day {
    uint64_t head, tail; /* the first and the last eight characters of "2024-03-15T" */
    int64_t seconds;     /* since 1970, at its start */
} known_day;

typedef struct dialect {
    unsigned shown;
    sleet_time previous; /* the last time read, or SLEET_TIME_MIN */

    /* If the clocks showed the last time twice, how far off its other pass is; otherwise 0. */
    sleet_duration other_pass;

    known_day day; /* only saves work, so checkpoints leave it out */
} dialect;

#endif
