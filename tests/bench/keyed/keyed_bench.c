/* keyed_bench LAPS
 *
 * Prints name<TAB>value<TAB>unit for the CPU time that each job takes for a reading. In a lap, each
 * of 10,000 devices reports every second for 25 seconds, in an order that is new each second. It
 * fails unless the topology and the loop give the same rows. */
#include "keyed_bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SECONDS_PER_LAP = 25, READINGS_PER_LAP = DEVICES * SECONDS_PER_LAP };

static uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

/* The values are quarters, so sums are exact however they are added up. */
static void make_lap(reading *readings) {
    uint64_t random = 1;
    for (size_t i = 0; i < DEVICES; i++)
        readings[i].device_size =
            (uint8_t)snprintf(readings[i].device, sizeof readings[i].device, "device-%05zu", i);
    for (size_t second = 0; second < SECONDS_PER_LAP; second++) {
        reading *row = readings + second * DEVICES;
        for (size_t i = 0; i < DEVICES; i++) {
            const reading device = readings[i];
            const size_t other = next_random(&random) % (i + 1);
            row[i] = row[other];
            row[other] = device;
            row[other].time = SLEET_SECONDS(1700000000 + (int64_t)second);
            row[other].value = next_random(&random) % 400 / 4.0;
        }
    }
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

typedef bool job(const workload *load, digest *out);

static bool measure(const char *name, const char *way, job *run, const workload *load,
                    digest *out) {
    const double start = cpu_seconds();
    if (!run(load, out)) return false;
    const double readings = (double)load->count * (double)load->laps;
    printf("%s %s\t%.2f\tns\n", name, way, (cpu_seconds() - start) * 1e9 / readings);
    return true;
}

static bool compare(const char *name, job *by_hand, job *on_sleet, const workload *load) {
    digest expected = {0}, actual = {0};
    if (!measure(name, "loop", by_hand, load, &expected) ||
        !measure(name, "sleet", on_sleet, load, &actual))
        return false;
    if (expected.rows && actual.rows == expected.rows && actual.sum == expected.sum) return true;
    fprintf(stderr, "%s: the topology and the loop gave different rows\n", name);
    return false;
}

int main(int argc, char **argv) {
    static reading readings[READINGS_PER_LAP];
    const workload load = {readings, READINGS_PER_LAP, argc == 2 ? strtoul(argv[1], NULL, 10) : 0,
                           SLEET_SECONDS(SECONDS_PER_LAP)};
    if (!load.laps) {
        fputs("usage: keyed_bench LAPS\n", stderr);
        return EXIT_FAILURE;
    }
    make_lap(readings);
    const bool agree = compare("total", total_by_hand, total_on_sleet, &load) &&
                       compare("window", window_by_hand, window_on_sleet, &load);
    return agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
