/* How Dedup's filters grow and shrink, on more keys than a job under test could carry. */
#include "operators/dedup/filters.h"
#include "support/check.h"

#include <stdlib.h>

enum { WINDOW = 60000, SLICE = WINDOW / 4 };

static uint64_t forgotten;

static void free_filters(void *filters) {
    dedup_filters_release(filters);
    free(filters);
}

static dedup_filters *new_filters(dedup_settings settings) {
    settings.window = WINDOW;
    if (!settings.limit) settings.limit = 256 << 20;
    dedup_filters *filters = calloc(1, sizeof *filters);
    CHECK(filters);
    dedup_filters_init(filters, &settings);
    forgotten = 0;
    filters->forgotten = &forgotten;
    test_defer(free_filters, filters);
    random_seed(1);
    return filters;
}

static bool add(dedup_filters *filters, sleet_time time, uint32_t group, sleet_value value) {
    dedup_key key = {.hash = sleet_value_hash(&value, 0), .time = time, .group = group};
    uint8_t outcome = DEDUP_NEW;
    if (dedup_filters_check(filters, &key, 1, &outcome) != SLEET_OK ||
        filters->bytes > filters->settings.limit)
        fail_test(__FILE__, __LINE__, "out of memory, or past the limit");
    return outcome == DEDUP_REPEAT;
}

/* Adds new keys evenly over `duration`, and returns the share that was taken for repeats. */
static double add_new_keys(dedup_filters *filters, sleet_time from, sleet_duration duration,
                           int64_t count, uint32_t groups) {
    double seen = 0;
    for (int64_t i = 0; i < count; i++)
        seen += add(filters, from + duration * i / count, (uint32_t)random_below(groups),
                    sleet_u64(random_next()));
    return seen / (double)count;
}

static void the_rate_holds_at_100_times_the_expected_keys(void) {
    const struct {
        sleet_duration duration;
        uint32_t groups;
    } shapes[] = {{SLICE, SLEET_KEY_GROUPS}, {0, SLEET_KEY_GROUPS}, {SLICE, 1}, {0, 1}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        dedup_filters *filters =
            new_filters((dedup_settings){.time_in_key = true, .rate = 1e-2, .expected_keys = 1000});
        add_new_keys(filters, 0, shapes[i].duration, 100000, shapes[i].groups);
        const double estimate = dedup_filters_rate(filters);
        const double measured = add_new_keys(filters, SLICE - 1, 0, 20000, shapes[i].groups);
        CHECK(measured <= 1e-2 && estimate <= 1e-2);
        CHECK(measured > estimate * 0.7 && measured < estimate * 1.3);
    }
}

static void the_rate_holds_when_three_generations_are_probed(void) {
    dedup_filters *filters = new_filters((dedup_settings){.rate = 1e-2, .expected_keys = 1000});
    add_new_keys(filters, 0, INT64_C(3) * WINDOW, 150000, SLEET_KEY_GROUPS);
    CHECK(add_new_keys(filters, WINDOW, WINDOW, 50000, SLEET_KEY_GROUPS) <= 1e-2);
}

static void a_steady_stream_settles_on_one_stage_and_6_bytes_a_key(void) {
    enum { GROUPS = 16, KEYS = GROUPS * 4000 };
    dedup_filters *filters =
        new_filters((dedup_settings){.time_in_key = true, .rate = 1e-6, .expected_keys = 4096});
    for (int generation = 0; generation < 4; generation++) {
        dedup_filters_expire(filters, (sleet_time)generation * WINDOW);
        const uint64_t before = filters->bytes;
        add_new_keys(filters, (sleet_time)generation * WINDOW, WINDOW, KEYS, GROUPS);
        CHECK((double)(filters->bytes - before) <= (generation ? KEYS * 6.3 : KEYS * 7.5));
        for (size_t group = 0; group < GROUPS; group++)
            CHECK(filters->latest[group]->growths <= (generation ? 1 : 4));
    }
    CHECK_INT(filters->keys, 2 * KEYS);
}

static void the_right_expected_keys_cost_no_more_than_the_keys(void) {
    enum { KEYS = 500000 };
    dedup_filters *filters =
        new_filters((dedup_settings){.time_in_key = true, .rate = 1e-6, .expected_keys = KEYS});
    add_new_keys(filters, 0, WINDOW, KEYS, SLEET_KEY_GROUPS);
    CHECK((double)filters->bytes <= KEYS * 6.4);
}

static void a_third_generation_takes_its_memory_a_slice_at_a_time(void) {
    enum { KEYS = 40000 };
    dedup_filters *filters = new_filters((dedup_settings){.time_in_key = true, .rate = 1e-6});
    add_new_keys(filters, 0, INT64_C(3) * WINDOW, INT64_C(3) * KEYS, 4);
    dedup_filters_expire(filters, INT64_C(3) * WINDOW - 1);
    CHECK_INT(filters->keys, 2 * KEYS);
    const double two_generations = (double)filters->bytes;
    add_new_keys(filters, INT64_C(3) * WINDOW, WINDOW / 10, KEYS / 10, 4);
    CHECK((double)filters->bytes < two_generations * 1.15);
}

/* Each slice is sized from its own place in the generation before, not from its neighbour. */
static void a_burst_in_each_window_settles_on_one_stage(void) {
    dedup_filters *filters = new_filters((dedup_settings){.time_in_key = true, .rate = 1e-6});
    for (sleet_time start = 0; start < INT64_C(3) * WINDOW; start += WINDOW) {
        dedup_filters_expire(filters, start);
        add_new_keys(filters, start, 10, 5000, 1);
        CHECK(start ? filters->latest[0]->growths == 1 : filters->latest[0]->growths > 1);
        add_new_keys(filters, start + SLICE, WINDOW - SLICE, 30, 1);
    }
}

static void a_sparse_stream_does_not_pay_for_the_expected_keys(void) {
    dedup_filters *filters = new_filters((dedup_settings){.rate = 1e-6, .expected_keys = 1000000});
    for (sleet_time time = 0; time < INT64_C(50) * WINDOW; time += INT64_C(5) * WINDOW) {
        dedup_filters_expire(filters, time);
        add_new_keys(filters, time, 0, 1, 1);
        CHECK(time ? filters->bytes < 500 : filters->bytes > 40000);
    }
}

static void one_generation_in_one_group_stays_within_the_limit(void) {
    dedup_filters *filters =
        new_filters((dedup_settings){.rate = 1e-6, .expected_keys = UINT64_MAX, .limit = 64 << 10});
    CHECK(add_new_keys(filters, 0, WINDOW, 50000, 1) == 0);
    CHECK(forgotten > 0);
    CHECK_INT(forgotten + filters->keys, 50000);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_rate_holds_at_100_times_the_expected_keys),
        TEST(the_rate_holds_when_three_generations_are_probed),
        TEST(a_steady_stream_settles_on_one_stage_and_6_bytes_a_key),
        TEST(the_right_expected_keys_cost_no_more_than_the_keys),
        TEST(a_third_generation_takes_its_memory_a_slice_at_a_time),
        TEST(a_burst_in_each_window_settles_on_one_stage),
        TEST(a_sparse_stream_does_not_pay_for_the_expected_keys),
        TEST(one_generation_in_one_group_stays_within_the_limit),
    };
    return RUN_SUITE("dedup filters", cases, argc, argv);
}
