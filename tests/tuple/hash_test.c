#include "support/check.h"
#include "support/files.h"
#include "tuple/samples.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define HASH(...) sleet_values_hash(SLEET_VALUES(__VA_ARGS__))

/* If this fails, saved state would be restored into the wrong tasks. */
static void hashes_never_change(void) {
    const sleet_values values = SLEET_VALUES(
        sleet_null(), sleet_bool(true), sleet_i64(7), sleet_i64(-7), sleet_u64(UINT64_MAX),
        sleet_f64(21.5), sleet_f64(NAN), sleet_timestamp(SLEET_SECONDS(1704067200)), sleet_text(""),
        sleet_text("p1"), sleet_text("device-00042"), sleet_binary("p1", 2),
        sleet_text(scratch_printf("%300s", "long")));
    const char *hashes = scratch_printf("%016" PRIx64, sleet_values_hash(values));
    for (size_t i = 0; i < values.count; i++)
        hashes = scratch_printf("%s %016" PRIx64, hashes, sleet_value_hash(&values.items[i], 0));
    CHECK_TEXT(hashes, "665f8acf636b72b3 b70fb2cc55af013f 25f31cc6c3559f2d 2030fc13b9326314 "
                       "4aacca9265fe5912 26c60fed1979ff92 b8736495dfb8570f 6afc2085f6a11ac7 "
                       "bc27ce4e74257443 9db4cbd7045c21bd 7520e019ed399882 5184515ba20d5d16 "
                       "84a69cf18b0e7b6f 6987ecdecaa27683");
}

static void field_boundaries_and_order_count(void) {
    CHECK(HASH(sleet_text("p1"), sleet_text("temp")) != HASH(sleet_text("p"), sleet_text("1temp")));
    CHECK(HASH(sleet_text(""), sleet_text("a")) != HASH(sleet_text("a"), sleet_text("")));
    CHECK(HASH(sleet_i64(1), sleet_i64(2)) != HASH(sleet_i64(2), sleet_i64(1)));
    CHECK(HASH(sleet_null()) != HASH(sleet_null(), sleet_null()));
    CHECK(HASH(sleet_i64(-1)) != HASH(sleet_u64(UINT64_MAX)));
}

static void values_hash_alike_just_when_equal(void) {
    random_seed(2);
    enum { COUNT = 3000 };
    sleet_value values[COUNT];
    uint64_t hashes[COUNT];
    size_t equal_across_types = 0;
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = sample_value();
        hashes[i] = HASH(sleet_text("before"), values[i]);
        for (size_t j = 0; j < i; j++) {
            const bool equal = sleet_value_equal(&values[i], &values[j]);
            if (equal != (hashes[i] == hashes[j]))
                fail_test(__FILE__, __LINE__, "samples %zu and %zu", i, j);
            equal_across_types += equal && values[i].type != values[j].type;
        }
    }
    CHECK(equal_across_types > 50);
}

static void each_input_bit_flips_each_output_bit_half_the_time(void) {
    enum { ROUNDS = 1024, MOST_BIAS = 96 }; /* six standard deviations */
    for (unsigned in = 0; in < 64; in++) {
        int flips[64] = {0};
        for (uint64_t time = 0; time < ROUNDS; time++) {
            const uint64_t plain = time * 1000000000, flipped = plain ^ UINT64_C(1) << in;
            const uint64_t change = HASH(sleet_timestamp((sleet_time)plain)) ^
                                    HASH(sleet_timestamp((sleet_time)flipped));
            for (unsigned out = 0; out < 64; out++) flips[out] += (int)(change >> out & 1);
        }
        for (unsigned out = 0; out < 64; out++) CHECK(abs(flips[out] - ROUNDS / 2) < MOST_BIAS);
    }
}

static int by_value(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void regular_readings_spread_evenly_and_never_collide(void) {
    enum { DEVICES = 256, TIMES = 512, COUNT = DEVICES * TIMES, GROUPS = 128, MOST_BIAS = 192 };
    uint64_t *hashes = scratch_alloc(COUNT * sizeof *hashes);
    int by_top[GROUPS] = {0}, by_bottom[GROUPS] = {0};
    for (int i = 0; i < COUNT; i++) {
        char device[16];
        snprintf(device, sizeof device, "d%05d", i % DEVICES);
        const int64_t second = i / DEVICES;
        hashes[i] =
            HASH(sleet_text(device), sleet_timestamp(SLEET_SECONDS(second)), sleet_f64(0.5));
        by_top[hashes[i] >> 57]++;
        by_bottom[hashes[i] % GROUPS]++;
    }
    for (int i = 0; i < GROUPS; i++)
        CHECK(abs(by_top[i] - COUNT / GROUPS) < MOST_BIAS &&
              abs(by_bottom[i] - COUNT / GROUPS) < MOST_BIAS);
    qsort(hashes, COUNT, sizeof *hashes, by_value);
    for (int i = 1; i < COUNT; i++) CHECK(hashes[i - 1] != hashes[i]);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(hashes_never_change),
        TEST(field_boundaries_and_order_count),
        TEST(values_hash_alike_just_when_equal),
        TEST(each_input_bit_flips_each_output_bit_half_the_time),
        TEST(regular_readings_spread_evenly_and_never_collide),
    };
    return RUN_SUITE("hash", cases, argc, argv);
}
