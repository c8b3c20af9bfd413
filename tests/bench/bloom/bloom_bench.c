/* Times sleet_bloom and measures its rate. It fails if a key is missed, or if the rate exceeds the
 * stated one by more than chance explains. */
#include "measure.h"

#include <math.h>
#include <sleet/bloom.h>

enum { BATCH = 1024 };

static uint64_t hash_of(uint64_t key) {
    const sleet_value value = sleet_u64(key);
    return sleet_value_hash(&value, 0);
}

/* Adds or looks up `count` keys from `first` on, and returns how many were found. */
static uint64_t in_batches(sleet_bloom *bloom, uint64_t first, uint64_t count, bool add) {
    uint64_t hashes[BATCH], found = 0;
    for (uint64_t done = 0; done < count; done += BATCH) {
        const size_t size = count - done < BATCH ? (size_t)(count - done) : BATCH;
        for (size_t i = 0; i < size; i++) hashes[i] = hash_of(first + done + i);
        found += add ? sleet_bloom_add_batch(bloom, hashes, size, NULL)
                     : sleet_bloom_contains_batch(bloom, hashes, size, NULL);
    }
    return found;
}

static sleet_bloom *new_bloom(const trial *of) {
    sleet_bloom *bloom;
    sleet_error err;
    if (sleet_bloom_new(of->keys, of->rate, &bloom, &err) == SLEET_OK) return bloom;
    fprintf(stderr, "%s\n", err.message);
    exit(1);
}

int main(int argc, char **argv) {
    const trial of = read_trial(argc, argv);

    double start = now_ns();
    sleet_bloom *bloom = new_bloom(&of);
    for (uint64_t key = 0; key < of.keys; key++) sleet_bloom_add(bloom, hash_of(key));
    printf("%s add singly\t%.2f\tns\n", of.name, (now_ns() - start) / (double)of.keys);
    sleet_bloom_free(bloom);

    start = now_ns();
    bloom = new_bloom(&of);
    in_batches(bloom, 0, of.keys, true);
    const double add_ns = now_ns() - start;
    const uint64_t missed = of.keys - in_batches(bloom, 0, of.keys, false);
    const uint64_t false_positives = in_batches(bloom, of.keys, of.trials, false);
    print_figures(&of, add_ns, false_positives, sleet_bloom_bytes(bloom));
    sleet_bloom_free(bloom);

    const double allowed = of.rate * (double)of.trials;
    if (!missed && (double)false_positives <= allowed + 3 * sqrt(allowed)) return 0;
    fprintf(stderr, "%s: %s\n", of.name, missed ? "keys were missed" : "the rate is too high");
    return 1;
}
