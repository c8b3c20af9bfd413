/* The runtime reads time here and nowhere else, so that a test can stand in for both clocks. */
#ifndef RUNTIME_CLOCK_H
#define RUNTIME_CLOCK_H

#include <sleet/options.h>
#include <time.h>

/* 2026-01-01T00:00:00Z. A system clock that is behind it has not been set. */
#define RELEASE_YEAR_START SLEET_SECONDS(INT64_C(1767225600))

_Static_assert(sizeof(time_t) == 8, "dates past 2038 need a 64-bit time_t: glibc 2.34 or later");

static inline sleet_time clock_read(const sleet_options *options, clockid_t which) {
    if (options->clock) return *options->clock;
    struct timespec now;
    clock_gettime(which, &now);
    return SLEET_SECONDS(now.tv_sec) + now.tv_nsec;
}

static inline sleet_time clock_wall(const sleet_options *options) {
    return clock_read(options, CLOCK_REALTIME);
}

static inline sleet_time clock_monotonic(const sleet_options *options) {
    return clock_read(options, CLOCK_MONOTONIC);
}

/* The system's, even under a test's clock: for threads that really wait. */
static inline sleet_time clock_real_monotonic(void) {
    return clock_monotonic(&(const sleet_options){0});
}

/* How long it is until a monotonic time: 0 if that has passed, SLEET_FOREVER for SLEET_TIME_MAX. */
static inline sleet_duration clock_until(const sleet_options *options, sleet_time deadline) {
    if (deadline == SLEET_TIME_MAX) return SLEET_FOREVER;
    const sleet_duration left = sleet_time_sub(deadline, clock_monotonic(options));
    return left > 0 ? left : 0;
}

static inline struct timespec timespec_of(sleet_duration span) {
    return (struct timespec){.tv_sec = span / SLEET_SECONDS(1),
                             .tv_nsec = (long)(span % SLEET_SECONDS(1))};
}

static inline sleet_time time_min(sleet_time a, sleet_time b) {
    return a < b ? a : b;
}

static inline sleet_time time_max(sleet_time a, sleet_time b) {
    return a > b ? a : b;
}

#endif
