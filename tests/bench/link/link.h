/* What both sides of the link benchmark send, and how they time it. */
#ifndef BENCH_LINK_H
#define BENCH_LINK_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TUPLES = 50000000, PINGS = 50000, PINGS_PER_SECOND = 10000 };

#define DEVICE "dev-004711"
#define START_MS INT64_C(1704067200000)

static inline void require(bool condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "link benchmark: %s\n", complaint);
    exit(EXIT_FAILURE);
}

static inline bool asks_for_latency(int argc, char **argv) {
    const bool latency = argc == 2 && strcmp(argv[1], "latency") == 0;
    require(latency || (argc == 2 && strcmp(argv[1], "throughput") == 0),
            "say throughput or latency");
    return latency;
}

static inline uint64_t scaled(uint64_t full_size) {
    const char *text = getenv("SLEET_BENCH_SCALE");
    const double scale = text ? strtod(text, NULL) : 1;
    require(scale > 0 && scale <= 1, "SLEET_BENCH_SCALE is above 0 and at most 1");
    return 100 + (uint64_t)((double)(full_size - 100) * scale);
}

static inline int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int compare_delays(const void *a, const void *b) {
    const int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static inline double percentile_us(int64_t *delays_ns, size_t count, size_t percent) {
    qsort(delays_ns, count, sizeof *delays_ns, compare_delays);
    const size_t rank = count * percent / 100;
    return (double)delays_ns[rank] / 1e3;
}

#endif
