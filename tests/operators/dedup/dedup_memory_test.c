/* How Dedup's memory grows and shrinks, on more keys than a job under test could carry. */
#include "operators/dedup/saved.h"
#include "support/check.h"

#include <stdlib.h>

enum { WINDOW = 60000, SLICE = WINDOW / 4 };

static uint64_t forgotten;

static void free_memory(void *memory) {
    dedup_memory_release(memory);
    free(memory);
}

static dedup_memory *new_memory(dedup_settings settings) {
    settings.window = WINDOW;
    settings.key_width = 1;
    if (!settings.limit) settings.limit = 256 << 20;
    dedup_memory *memory = calloc(1, sizeof *memory);
    CHECK(memory);
    dedup_memory_init(memory, &settings);
    forgotten = 0;
    memory->forgotten = &forgotten;
    test_defer(free_memory, memory);
    random_seed(1);
    return memory;
}

static bool add(dedup_memory *memory, sleet_time time, uint32_t group, sleet_value value) {
    static char bytes[100000];
    dedup_key key = {sleet_value_hash(&value, 0), .time = time, .slice = dedup_slice(memory, time),
                     .group = group};
    if (memory->settings.exact) {
        key.bytes = (sleet_str){bytes, (size_t)(exact_encode(bytes, &value) - bytes)};
        key.hash = exact_hash(key.bytes);
    }
    bool seen;
    if (dedup_memory_add(memory, &key, memory->oldest_kept, &seen) != SLEET_OK ||
        memory->bytes > memory->settings.limit)
        fail_test(__FILE__, __LINE__, "out of memory, or past the limit");
    return seen;
}

/* Adds new keys evenly over `duration`, and returns the share that was taken for repeats. */
static double add_new_keys(dedup_memory *memory, sleet_time from, sleet_duration duration,
                           int64_t count, uint32_t groups) {
    double seen = 0;
    for (int64_t i = 0; i < count; i++)
        seen += add(memory, from + duration * i / count, (uint32_t)random_below(groups),
                    sleet_u64(random_next()));
    return seen / (double)count;
}

static void the_rate_holds_at_100_times_the_expected_keys(void) {
    const struct {
        sleet_duration duration;
        uint32_t groups;
    } shapes[] = {{SLICE, SLEET_KEY_GROUPS}, {0, SLEET_KEY_GROUPS}, {SLICE, 1}, {0, 1}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        dedup_memory *memory =
            new_memory((dedup_settings){.time_in_key = true, .rate = 1e-2, .expected_keys = 1000});
        add_new_keys(memory, 0, shapes[i].duration, 100000, shapes[i].groups);
        const double estimate = dedup_memory_rate(memory);
        const double measured = add_new_keys(memory, SLICE - 1, 0, 20000, shapes[i].groups);
        CHECK(measured <= 1e-2 && estimate <= 1e-2);
        CHECK(measured > estimate * 0.7 && measured < estimate * 1.3);
    }
}

static void the_rate_holds_when_three_generations_are_probed(void) {
    dedup_memory *memory = new_memory((dedup_settings){.rate = 1e-2, .expected_keys = 1000});
    add_new_keys(memory, 0, INT64_C(3) * WINDOW, 150000, SLEET_KEY_GROUPS);
    CHECK(add_new_keys(memory, WINDOW, WINDOW, 50000, SLEET_KEY_GROUPS) <= 1e-2);
}

static void a_steady_stream_settles_on_one_stage_and_6_bytes_a_key(void) {
    enum { GROUPS = 16, KEYS = GROUPS * 4000 };
    dedup_memory *memory =
        new_memory((dedup_settings){.time_in_key = true, .rate = 1e-6, .expected_keys = 4096});
    for (int generation = 0; generation < 4; generation++) {
        dedup_memory_expire(memory, (sleet_time)generation * WINDOW);
        const uint64_t before = memory->bytes;
        add_new_keys(memory, (sleet_time)generation * WINDOW, WINDOW, KEYS, GROUPS);
        CHECK((double)(memory->bytes - before) <= (generation ? KEYS * 6.3 : KEYS * 7.5));
        for (size_t group = 0; group < GROUPS; group++)
            CHECK(memory->latest[group]->growths <= (generation ? 1 : 4));
    }
    CHECK_INT(memory->keys, 2 * KEYS);
}

static void the_right_expected_keys_cost_no_more_than_the_keys(void) {
    enum { KEYS = 500000 };
    dedup_memory *memory =
        new_memory((dedup_settings){.time_in_key = true, .rate = 1e-6, .expected_keys = KEYS});
    add_new_keys(memory, 0, WINDOW, KEYS, SLEET_KEY_GROUPS);
    CHECK((double)memory->bytes <= KEYS * 6.4);
}

static void a_third_generation_takes_its_memory_a_slice_at_a_time(void) {
    enum { KEYS = 40000 };
    dedup_memory *memory = new_memory((dedup_settings){.time_in_key = true, .rate = 1e-6});
    add_new_keys(memory, 0, INT64_C(3) * WINDOW, INT64_C(3) * KEYS, 4);
    dedup_memory_expire(memory, INT64_C(3) * WINDOW - 1);
    CHECK_INT(memory->keys, 2 * KEYS);
    const double two_generations = (double)memory->bytes;
    add_new_keys(memory, INT64_C(3) * WINDOW, WINDOW / 10, KEYS / 10, 4);
    CHECK((double)memory->bytes < two_generations * 1.15);
}

/* Each slice is sized from its own place in the generation before, not from its neighbour. */
static void a_burst_in_each_window_settles_on_one_stage(void) {
    dedup_memory *memory = new_memory((dedup_settings){.time_in_key = true, .rate = 1e-6});
    for (sleet_time start = 0; start < INT64_C(3) * WINDOW; start += WINDOW) {
        dedup_memory_expire(memory, start);
        add_new_keys(memory, start, 10, 5000, 1);
        CHECK(start ? memory->latest[0]->growths == 1 : memory->latest[0]->growths > 1);
        add_new_keys(memory, start + SLICE, WINDOW - SLICE, 30, 1);
    }
}

static void a_sparse_stream_does_not_pay_for_the_expected_keys(void) {
    dedup_memory *memory = new_memory((dedup_settings){.rate = 1e-6, .expected_keys = 1000000});
    for (sleet_time time = 0; time < INT64_C(50) * WINDOW; time += INT64_C(5) * WINDOW) {
        dedup_memory_expire(memory, time);
        add_new_keys(memory, time, 0, 1, 1);
        CHECK(time ? memory->bytes < 500 : memory->bytes > 40000);
    }
}

static void one_generation_in_one_group_stays_within_the_limit(void) {
    for (int exact = 0; exact < 2; exact++) {
        dedup_memory *memory = new_memory((dedup_settings){
            .exact = exact, .rate = 1e-6, .expected_keys = UINT64_MAX, .limit = 64 << 10});
        CHECK(add_new_keys(memory, 0, WINDOW, 50000, 1) == 0);
        CHECK(forgotten > 0);
        CHECK_INT(forgotten + memory->keys, 50000);
    }
}

static void a_key_too_long_for_the_limit_passes_and_costs_no_other(void) {
    static char text[90000];
    dedup_memory *memory = new_memory((dedup_settings){.exact = true, .limit = 64 << 10});
    CHECK(!add(memory, 0, 0, sleet_i64(1)));
    CHECK(!add(memory, 0, 0, sleet_string(text, sizeof text)));
    CHECK_INT(forgotten, 1);
    CHECK(add(memory, 0, 0, sleet_i64(1)));
}

/* Restores one set from a head and the bytes that follow it. */
static sleet_status restore(bool exact, int64_t keys, int64_t size, int64_t room, sleet_str bytes) {
    dedup_memory *memory = new_memory((dedup_settings){.exact = exact, .rate = 1e-6});
    dedup_restorer restorer = {0};
    SLEET_TRY(dedup_restore(&restorer, memory, 0,
                            SLEET_VALUES(sleet_i64(0), sleet_i64(0), sleet_i64(keys),
                                         sleet_i64(size), sleet_i64(4), sleet_i64(room))));
    SLEET_TRY(
        dedup_restore(&restorer, memory, 0, SLEET_VALUES(sleet_binary(bytes.data, bytes.size))));
    return dedup_restore_finish(&restorer, memory);
}

static void damaged_records_are_refused(void) {
    static const char block[65];
    const sleet_str key = {"\x61\x02p1", 4};
    CHECK_OK(restore(true, 1, 4, 8, key));
    CHECK_STATUS(restore(true, 2, 4, 8, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore(true, 5, 4, 8, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore(true, 1, 4, 3, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore(true, 1, 5, 8, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore(true, 1, 4, 8, (sleet_str){"\x61\x09p1", 4}), SLEET_ERR_STATE);
    CHECK_OK(restore(false, 1, 64, 0, (sleet_str){block, 64}));
    CHECK_STATUS(restore(false, 1, 64, 0, (sleet_str){block, 65}), SLEET_ERR_STATE);
    CHECK_STATUS(restore(false, 1, 65, 0, (sleet_str){block, 65}), SLEET_ERR_STATE);
    CHECK_STATUS(restore(false, -1, 64, 0, (sleet_str){block, 64}), SLEET_ERR_STATE);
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
        TEST(a_key_too_long_for_the_limit_passes_and_costs_no_other),
        TEST(damaged_records_are_refused),
    };
    return RUN_SUITE("dedup memory", cases, argc, argv);
}
