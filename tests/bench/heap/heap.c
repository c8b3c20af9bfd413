/* heap COUNT: puts COUNT pseudo-random int64 into the time heap and takes them out. Prints the
 * seconds, and a checksum of the order that its peers in this folder must match. */
#include <inttypes.h>
#include <sleet/time_heap.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    sleet_time_heap *heap;
    if (argc != 2 || sleet_time_heap_new(false, &heap) != SLEET_OK) return 2;
    const long count = strtol(argv[1], NULL, 10);

    const double start = seconds_now();
    uint64_t random = 1, checksum = 0;
    for (long i = 0; i < count; i++) {
        random ^= random << 13;
        random ^= random >> 7;
        random ^= random << 17;
        if (sleet_time_heap_push(heap, (sleet_time)random) != SLEET_OK) return 1;
    }
    for (sleet_time time; sleet_time_heap_pop(heap, &time);)
        checksum = checksum * 31 + (uint64_t)time;
    printf("%.6f %" PRIu64 "\n", seconds_now() - start, checksum);
    sleet_time_heap_free(heap);
    return 0;
}
