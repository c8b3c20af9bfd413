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

enum { EPOCH_LOW_DIGITS = 8 };

/* The digits of an epoch time before its low ones, and what they stand for. All zeros is none. */
typedef struct epoch_prefix {
    size_t size;           /* of the whole time */
    uint64_t digits, mask; /* in its first word */
    sleet_time time;
    sleet_duration step; /* of the last digit */
} epoch_prefix;

typedef struct dialect {
    unsigned shown;
    sleet_time previous; /* the last time read, or SLEET_TIME_MIN */
    epoch_prefix epoch;  /* only saves work, so checkpoints leave it out */
} dialect;

#endif
