/* Two jobs over readings in memory, each done by a topology and by a plain loop. */
#ifndef BENCH_KEYED_H
#define BENCH_KEYED_H

#include <sleet/time.h>
#include <stdbool.h>
#include <string.h>

enum { DEVICES = 10000 };
#define WINDOW_SIZE SLEET_MINUTES(1)

typedef struct reading {
    sleet_time time;
    double value;
    uint8_t device_size;
    char device[15];
} reading;

/* The same readings `laps` times over, each lap `lap_length` later than the one before. */
typedef struct workload {
    const reading *readings; /* in order of time */
    size_t count, laps;
    sleet_duration lap_length;
} workload;

/* All that a job emitted, in any order. */
typedef struct digest {
    uint64_t rows, sum;
} digest;

static inline void digest_row(digest *out, const char *device, size_t size, sleet_time time,
                              double result) {
    uint32_t device_end;
    uint64_t bits;
    memcpy(&device_end, device + size - sizeof device_end, sizeof device_end);
    memcpy(&bits, &result, sizeof bits);
    out->rows++;
    out->sum += ((bits ^ bits >> 32) + (uint64_t)time) * (2 * (uint64_t)device_end + 1);
}

/* A total emits each reading with its device's sum so far. A window emits the mean of each device
 * and minute. They return false after an error. */
bool total_by_hand(const workload *load, digest *out);
bool window_by_hand(const workload *load, digest *out);
bool total_on_sleet(const workload *load, digest *out);
bool window_on_sleet(const workload *load, digest *out);

#endif
