/* What the Bloom filter's benchmark and its C peer share. Both add the 64-bit integers below KEYS,
 * hashing included, and then ask for TRIALS of those above. */
#ifndef BENCH_BLOOM_MEASURE_H
#define BENCH_BLOOM_MEASURE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct trial {
    const char *name;
    uint64_t keys;
    double rate;
    uint64_t trials;
} trial;

static inline trial read_trial(int argc, char **argv) {
    if (argc != 5) {
        fprintf(stderr, "usage: %s NAME KEYS RATE TRIALS\n", argv[0]);
        exit(2);
    }
    return (trial){argv[1], strtoull(argv[2], NULL, 10), strtod(argv[3], NULL),
                   strtoull(argv[4], NULL, 10)};
}

static inline double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline void print_figures(const trial *of, double add_ns, uint64_t false_positives,
                                 size_t bytes) {
    printf("%s add\t%.2f\tns\n", of->name, add_ns / (double)of->keys);
    printf("%s measured rate\t%.3g\tof new keys\n", of->name,
           (double)false_positives / (double)of->trials);
    printf("%s size\t%.2f\tMB\n", of->name, (double)bytes / 1e6);
}

#endif
