#include "operators/dedup/bloom_filter.h"
#include "support/check.h"

#include <math.h>
#include <stdlib.h>

enum { BATCH = 1000 };

static uint64_t hash_of(uint64_t number) {
    return sleet_values_hash(SLEET_VALUES(sleet_u64(number)));
}

static sleet_bloom *new_bloom(uint64_t keys, double rate) {
    sleet_bloom *bloom;
    CHECK_OK(sleet_bloom_new(keys, rate, &bloom, &test_error));
    return bloom;
}

static double measured_rate(const sleet_bloom *bloom, uint64_t trials) {
    uint64_t hashes[BATCH], found = 0;
    for (uint64_t done = 0; done < trials; done += BATCH) {
        for (size_t i = 0; i < BATCH; i++) hashes[i] = random_next();
        found += sleet_bloom_contains_batch(bloom, hashes, BATCH, NULL);
    }
    return (double)found / (double)trials;
}

static void it_finds_every_key_that_was_added(void) {
    sleet_bloom *bloom = new_bloom(1000, 1e-6);
    CHECK(sleet_bloom_rate(bloom) == 0);
    for (uint64_t key = 0; key < 1000; key++) CHECK(!sleet_bloom_add(bloom, hash_of(key)));
    for (uint64_t key = 0; key < 1000; key++) CHECK(sleet_bloom_add(bloom, hash_of(key)));
    for (uint64_t key = 1000; key < 20000; key++) sleet_bloom_add(bloom, hash_of(key));
    for (uint64_t key = 0; key < 20000; key++) CHECK(sleet_bloom_contains(bloom, hash_of(key)));
    CHECK(sleet_bloom_rate(bloom) > 0.1);
    sleet_bloom_free(bloom);
}

/* `slack` is the chance error allowed, as a share of the estimate. */
static void check_rate(double stated, uint64_t trials, double slack) {
    enum { KEYS = 100000 };
    random_seed(1);
    sleet_bloom *bloom = new_bloom(KEYS, stated);
    for (uint64_t key = 0; key < KEYS; key++) sleet_bloom_add(bloom, hash_of(key));
    const double estimate = sleet_bloom_rate(bloom), measured = measured_rate(bloom, trials);
    sleet_bloom_free(bloom);
    CHECK(estimate <= stated && estimate > stated * 0.85);
    if (fabs(measured - estimate) > estimate * slack)
        fail_test(__FILE__, __LINE__, "measured %g, estimated %g", measured, estimate);
}

static void the_rate_holds_at_1e_2(void) {
    check_rate(1e-2, 1000000, 0.05);
}

static void the_rate_holds_at_1e_4(void) {
    check_rate(1e-4, 5000000, 0.15);
}

static void the_rate_holds_at_1e_6(void) {
    check_rate(1e-6, 20000000, 0.7);
}

static void ten_million_keys_at_one_percent_take_13_mb(void) {
    sleet_bloom *bloom = new_bloom(10000000, 0.01);
    CHECK(sleet_bloom_bytes(bloom) <= 13000000);
    sleet_bloom_free(bloom);
    CHECK(100e6 / bloom_density_for(0.01).keys_per_block * sizeof(bloom_block) <= 130e6);
}

static void a_batch_answers_as_single_calls_do(void) {
    random_seed(2);
    sleet_bloom *batched = new_bloom(2000, 0.05), *single = new_bloom(2000, 0.05);
    for (size_t count = 0; count < 100; count++) {
        uint64_t hashes[100];
        bool before[100], found[100];
        for (size_t i = 0; i < count; i++) hashes[i] = hash_of(random_below(4000));
        sleet_bloom_contains_batch(batched, hashes, count, before);
        size_t found_count = sleet_bloom_add_batch(batched, hashes, count, found);
        for (size_t i = 0; i < count; i++)
            CHECK(before[i] == sleet_bloom_contains(single, hashes[i]));
        for (size_t i = 0; i < count; i++) {
            CHECK(found[i] == sleet_bloom_add(single, hashes[i]));
            found_count -= found[i];
        }
        CHECK_INT(found_count, 0);
    }
    CHECK(sleet_bloom_rate(batched) == sleet_bloom_rate(single));
    sleet_bloom_free(batched);
    sleet_bloom_free(single);
}

static void vector_and_portable_probes_give_the_same_bits(void) {
    bloom_probe *fastest = bloom_probe_fastest();
    if (fastest == bloom_probe_portable) skip_test("this processor has no vector probe");
    random_seed(3);
    for (unsigned round = 0; round < 400; round++) {
        const unsigned probes = round % 2 ? 8 : 16;
        bloom_block vector = {0}, portable = {0};
        for (int i = 0; i < 300; i++) {
            const uint64_t hash = random_next();
            const bool add = random_below(2);
            CHECK(fastest(&vector, hash, probes, add) ==
                  bloom_probe_portable(&portable, hash, probes, add));
            CHECK(!memcmp(&vector, &portable, sizeof vector));
        }
    }
}

/* Checkpoints hold these bits. */
static void the_bits_of_a_key_never_change(void) {
    const uint64_t hash = UINT64_C(0x0123456789abcdef);
    const uint32_t low[BLOOM_LANES] = {30, 23, 13, 26, 6, 21, 29, 22};
    const uint32_t high[BLOOM_LANES] = {10, 7, 21, 9, 25, 18, 6, 8};
    sleet_bloom bloom;
    CHECK_OK(bloom_init(&bloom, 100, 16));
    bloom_add(&bloom, hash);
    for (size_t lane = 0; lane < BLOOM_LANES; lane++) {
        CHECK_INT(bloom.blocks[4].low[lane], UINT32_C(1) << low[lane]);
        CHECK_INT(bloom.blocks[4].high[lane], UINT32_C(1) << high[lane]);
    }
    free(bloom.blocks);
}

static void wrong_sizes_are_refused(void) {
    sleet_bloom *bloom;
    const double rates[] = {0, -1, 0.6, 1e-13, NAN};
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
        CHECK_STATUS(sleet_bloom_new(10, rates[i], &bloom, &test_error), SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, "from 1e-12 to 0.5");
    }
    CHECK_STATUS(sleet_bloom_new(UINT64_MAX, 0.01, &bloom, &test_error), SLEET_ERR_LIMIT);
    sleet_bloom *refused = bloom = new_bloom(0, 1e-12);
    CHECK(sleet_bloom_new(10, 0, &refused, NULL) != SLEET_OK && !refused);
    CHECK(!sleet_bloom_add(bloom, hash_of(1)) && sleet_bloom_contains(bloom, hash_of(1)));
    sleet_bloom_free(bloom);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(it_finds_every_key_that_was_added),
        TEST(the_rate_holds_at_1e_2),
        TEST(the_rate_holds_at_1e_4),
        TEST(the_rate_holds_at_1e_6),
        TEST(ten_million_keys_at_one_percent_take_13_mb),
        TEST(a_batch_answers_as_single_calls_do),
        TEST(vector_and_portable_probes_give_the_same_bits),
        TEST(the_bits_of_a_key_never_change),
        TEST(wrong_sizes_are_refused),
    };
    return RUN_SUITE("bloom", cases, argc, argv);
}
