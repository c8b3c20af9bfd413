/* The flags as a table, which the parser and --help both read. */
#ifndef INGEST_FLAGS_H
#define INGEST_FLAGS_H

#include "arguments.h"

typedef enum flag_kind {
    FLAG_SWITCH,    /* bool */
    FLAG_TEXT,      /* const char * */
    FLAG_COLUMNS,   /* const char *: a list, or one name with commas */
    FLAG_LIST,      /* const sleet_fields * */
    FLAG_REPEATED,  /* const sleet_fields *, with an item for each time that it is given */
    FLAG_SETTING,   /* the same, for items that are NAME=VALUE */
    FLAG_CHOICE,    /* choice: its argument lists them */
    FLAG_DURATION,  /* sleet_duration, or "forever" */
    FLAG_PERIOD,    /* the same, but above zero */
    FLAG_BYTES,     /* size_t */
    FLAG_COUNT,     /* uint64_t, above zero */
    FLAG_RATE,      /* double */
    FLAG_DELIMITER, /* char */
    FLAG_SERIES,    /* begins a series */
} flag_kind;

typedef struct flag {
    const char *heading; /* in --help, above this flag */
    const char *name, *argument;
    flag_kind kind;
    bool of_series; /* whether `offset` is into a series or into the arguments */
    size_t offset;
    const char *help;
} flag;

/* Ends with a flag that has no name. */
extern const flag flags[];

#endif
