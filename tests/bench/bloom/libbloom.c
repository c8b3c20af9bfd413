/* The same work on libbloom 1.6. */
#include "measure.h"

#include <bloom.h>

int main(int argc, char **argv) {
    const trial of = read_trial(argc, argv);
    struct bloom bloom;
    const double start = now_ns();
    if (bloom_init(&bloom, (int)of.keys, of.rate)) {
        fprintf(stderr, "libbloom refuses this size\n");
        return 1;
    }
    for (uint64_t key = 0; key < of.keys; key++) bloom_add(&bloom, &key, sizeof key);
    const double add_ns = now_ns() - start;
    uint64_t false_positives = 0;
    for (uint64_t key = of.keys; key < of.keys + of.trials; key++)
        false_positives += bloom_check(&bloom, &key, sizeof key) == 1;
    print_figures(&of, add_ns, false_positives, (size_t)bloom.bytes);
    bloom_free(&bloom);
    return 0;
}
