/* What a source has shown so far of how it writes dates and numbers. An unambiguous cell settles
 * the ambiguous ones that follow it. */
#ifndef FORMAT_DIALECT_H
#define FORMAT_DIALECT_H

#include "operators/formats/time/zone.h"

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

    /* Its header names an offset from UTC. The bits from DIALECT_OFFSET_SHIFT up then hold that, in
     * minutes east of the place that is a whole day behind. */
    DIALECT_OFFSET = 1 << 9,
    DIALECT_OFFSET_SHIFT = 19,

    /* What the first row under a header has shown. */
    DIALECT_FIRST_ROW = 1 << 10,  /* there was one */
    DIALECT_ROW_NAMES = 1 << 11,  /* it began with a cell that the header leaves out, as R's do */
    DIALECT_SHORT_ROWS = 1 << 12, /* it had fewer cells than the header */

    /* What the next line of a CSV file is, if it may be no row. */
    DIALECT_BELOW_HEADER = 1 << 13,
    DIALECT_BELOW_UNITS = 1 << 14,
    DIALECT_HEADER_DUE = 1 << 15, /* another table has begun */
    DIALECT_NO_ROW_YET = DIALECT_BELOW_HEADER | DIALECT_BELOW_UNITS | DIALECT_HEADER_DUE,
};

/* The date of the last ISO 8601 time, which the next one most likely shares. All zeros is none. */
typedef struct known_day {
    uint64_t head, tail; /* the first and the last eight characters of "2024-03-15T" */
    int64_t seconds;     /* since 1970, at its start */
} known_day;

typedef struct dialect {
    unsigned shown;
    sleet_time previous; /* the last time read, or SLEET_TIME_MIN */
    fold_place fold;     /* of that time */
    known_day day;       /* only saves work, so checkpoints leave it out */
} dialect;

enum { DIALECT_MINUTES_PER_DAY = 24 * 60 };

/* In seconds east of Greenwich, under DIALECT_OFFSET. */
static inline int dialect_offset(const dialect *seen) {
    return ((int)(seen->shown >> DIALECT_OFFSET_SHIFT) - DIALECT_MINUTES_PER_DAY) * 60;
}

static inline void dialect_forget_offset(dialect *seen) {
    seen->shown &= ((1U << DIALECT_OFFSET_SHIFT) - 1) & ~(unsigned)DIALECT_OFFSET;
}

static inline void dialect_set_offset(dialect *seen, int seconds) {
    dialect_forget_offset(seen);
    const unsigned minutes = (unsigned)(seconds / 60 + DIALECT_MINUTES_PER_DAY);
    seen->shown |= DIALECT_OFFSET | minutes << DIALECT_OFFSET_SHIFT;
}

#endif
