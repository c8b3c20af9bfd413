/* A TimeJoin on the harness, for the suites of this folder. Times are plain numbers. */
#ifndef TESTS_JOIN_RIG_H
#define TESTS_JOIN_RIG_H

#include "support/check.h"
#include "support/files.h"

#include <sleet/harness.h>
#include <sleet/time_join.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define BY_DEVICE .key = SLEET_FIELDS("device")

enum { A, B, C };

typedef struct rig_config {
    sleet_time_join_config join;
    size_t inputs;              /* named a, b and c: two */
    const sleet_fields *fields; /* of each: device, ts, value */
    bool descending, live;
    sleet_duration lateness, idle_after;
    bool checkpoints;
} rig_config;

/* The caller frees the first, and the second is freed when the test ends. */
sleet_harness *rig_open(const rig_config *config);
sleet_harness *rig_start(const rig_config *config);
#define JOIN(...) rig_start(&(const rig_config){.join = {__VA_ARGS__}})

void put(sleet_harness *rig, size_t input, const char *device, sleet_time time, sleet_value value);
void put_int(sleet_harness *rig, size_t input, const char *device, sleet_time time, int64_t value);

/* Raises the watermarks of the first two inputs. */
void pass(sleet_harness *rig, sleet_time watermark);

/* Ends the inputs, and checks that every tuple is in exactly one count. */
void finish(sleet_harness *rig);

/* The rows since the last look. */
#define CHECK_ROWS(rig, expected) CHECK_TEXT(sleet_harness_take(rig, NULL), expected)
#define CHECK_COUNTER(rig, name, expected) CHECK_INT(sleet_harness_counter(rig, name), expected)

/* A text field of one tuple of a side stream. */
const char *reject_field(const sleet_harness *rig, const char *stream, size_t index,
                         const char *field);

#endif
