#include "support/check.h"

#include <sleet/time_heap.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static sleet_time_heap *heap_of(bool descending, const sleet_time *times, size_t count) {
    sleet_time_heap *heap;
    CHECK_OK(sleet_time_heap_new(descending, &heap));
    for (size_t i = 0; i < count; i++) CHECK_OK(sleet_time_heap_push(heap, times[i]));
    return heap;
}

static void check_pops(sleet_time_heap *heap, sleet_time expected) {
    sleet_time peeked, popped;
    CHECK(sleet_time_heap_peek(heap, &peeked));
    CHECK(sleet_time_heap_pop(heap, &popped));
    CHECK_INT(peeked, expected);
    CHECK_INT(popped, expected);
}

static void check_empty_and_free(sleet_time_heap *heap) {
    sleet_time time = 42;
    CHECK(!sleet_time_heap_peek(heap, &time));
    CHECK(!sleet_time_heap_pop(heap, &time));
    CHECK_INT(time, 42);
    sleet_time_heap_free(heap);
}

static void test_new_heap_is_empty(void) {
    check_empty_and_free(heap_of(false, NULL, 0));
    sleet_time_heap_free(NULL);
}

static void test_every_int64_comes_back_once_in_either_order(void) {
    const sleet_time pushed[] = {0, INT64_MAX,     INT64_MIN, -1,        INT64_MIN + 1, INT64_MAX,
                                 0, INT64_MAX - 1, INT64_MIN, INT64_MAX, INT64_MIN,     -1};
    const sleet_time sorted[] = {INT64_MIN, INT64_MIN + 1, -1, 0, INT64_MAX - 1, INT64_MAX};
    sleet_time_heap *up = heap_of(false, pushed, COUNT(pushed));
    sleet_time_heap *down = heap_of(true, pushed, COUNT(pushed));
    for (size_t i = 0; i < COUNT(sorted); i++) {
        check_pops(up, sorted[i]);
        check_pops(down, sorted[COUNT(sorted) - 1 - i]);
    }
    check_empty_and_free(up);
    check_empty_and_free(down);
}

static void test_popped_time_is_new_again(void) {
    sleet_time_heap *heap = heap_of(false, (sleet_time[]){5, 7, 5}, 3);
    check_pops(heap, 5);
    CHECK_OK(sleet_time_heap_push(heap, 5));
    check_pops(heap, 5);
    check_pops(heap, 7);
    check_empty_and_free(heap);
}

static void test_one_time_pushed_over_and_over_takes_no_more_room(void) {
    sleet_time_heap *heap = heap_of(false, (sleet_time[]){5}, 1);
    const size_t bytes = sleet_time_heap_bytes(heap);
    for (int i = 0; i < 10000; i++) CHECK_OK(sleet_time_heap_push(heap, 5));
    CHECK_INT(sleet_time_heap_bytes(heap), bytes);
    check_pops(heap, 5);
    check_empty_and_free(heap);
}

enum { RANGE = 5000 };

/* The model is a flag for each of RANGE times, `step` apart from `base` on. */
static void check_against_model(bool descending, sleet_time base, uint64_t step) {
    bool held[RANGE] = {false};
    sleet_time_heap *heap = heap_of(descending, NULL, 0);
    for (int turn = 0; turn < 24000; turn++) {
        const bool filling = turn / 6000 % 2 == 0;
        const uint64_t place = random_below(RANGE);
        if (random_below(10) < (filling ? 9U : 2U)) {
            held[descending ? RANGE - 1 - place : place] = true;
            CHECK_OK(sleet_time_heap_push(heap, (sleet_time)((uint64_t)base + place * step)));
            continue;
        }
        bool *first = memchr(held, true, RANGE);
        sleet_time time;
        CHECK_INT(sleet_time_heap_pop(heap, &time), first != NULL);
        if (!first) continue;
        const uint64_t rank = (uint64_t)(first - held);
        CHECK_INT(time, (uint64_t)base + (descending ? RANGE - 1 - rank : rank) * step);
        *first = false;
    }
    sleet_time_heap_free(heap);
}

static void test_agrees_with_a_set_of_flags(void) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        random_seed(seed);
        check_against_model(seed % 2, INT64_MIN, 1);
        check_against_model(seed % 2, -RANGE / 2, 1);
        check_against_model(seed % 2, INT64_MAX - (RANGE - 1), 1);
        check_against_model(seed % 2, INT64_MIN, UINT64_MAX / RANGE);
        check_against_model(seed % 2, 0, UINT64_C(1) << (9 * seed));
    }
}

static int compare_times(const void *a, const void *b) {
    const sleet_time x = *(const sleet_time *)a, y = *(const sleet_time *)b;
    return (x > y) - (x < y);
}

static void test_large_heap_agrees_with_qsort(void) {
    static sleet_time times[300000];
    random_seed(1);
    for (size_t i = 0; i < COUNT(times); i++)
        times[i] = i % 5 == 4 ? times[random_below(i)] : (sleet_time)random_next();
    sleet_time_heap *heap = heap_of(false, times, COUNT(times));
    qsort(times, COUNT(times), sizeof *times, compare_times);
    for (size_t i = 0; i < COUNT(times); i++)
        if (i == 0 || times[i] != times[i - 1]) check_pops(heap, times[i]);
    check_empty_and_free(heap);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_new_heap_is_empty),
        TEST(test_every_int64_comes_back_once_in_either_order),
        TEST(test_popped_time_is_new_again),
        TEST(test_one_time_pushed_over_and_over_takes_no_more_room),
        TEST(test_agrees_with_a_set_of_flags),
        TEST(test_large_heap_agrees_with_qsort),
    };
    return RUN_SUITE("time_heap", cases, argc, argv);
}
