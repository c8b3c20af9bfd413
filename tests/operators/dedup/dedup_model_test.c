/* Dedup against a model that keeps every tuple that passed and looks through them all. */
#include "support/bolt.h"

#include <math.h>
#include <sleet/dedup.h>
#include <stdlib.h>

enum { SEEDS = 80, READINGS = 600, DEVICES_MAX = 30 };

typedef struct reading {
    int64_t device, time, value;
    bool passes, remembered;
} reading;

typedef struct scenario {
    bool time_in_key, descending, key_clocks;
    int64_t window, lateness;
    reading readings[READINGS];
} scenario;

static scenario run;

static void invent(void) {
    run = (scenario){.time_in_key = random_below(2),
                     .descending = random_below(2),
                     .window = 1 + (int64_t)random_below(40),
                     .lateness = 1 + (int64_t)random_below(20)};
    const uint64_t devices = 1 + random_below(DEVICES_MAX);
    int64_t now = -200;
    for (size_t i = 0; i < READINGS; i++) {
        now += (int64_t)random_below(random_below(100) ? 2 : 100);
        const int64_t time = now - (int64_t)random_below(random_below(5) ? 8 : 120);
        run.readings[i] = (reading){.device = (int64_t)random_below(devices),
                                    .time = run.descending ? -time : time,
                                    .value = (int64_t)random_below(10)};
        if (i && !random_below(3)) run.readings[i] = run.readings[i - 1 - random_below(i) % 80];
    }
}

static int64_t generation_of(const reading *of) {
    return (int64_t)floor((double)of->time / (double)run.window);
}

/* `frontier` is the watermark in real time. */
static bool expired(const reading *of, int64_t frontier) {
    const int64_t first = generation_of(of) * run.window, last = first + run.window - 1;
    return run.descending ? frontier < first - run.window : frontier > last + run.window;
}

static bool matches(const reading *a, const reading *b) {
    if (a->device != b->device || a->value != b->value) return false;
    return run.time_in_key ? a->time == b->time : llabs(generation_of(a) - generation_of(b)) <= 1;
}

/* Returns how many pass unchecked. */
static size_t model(void) {
    size_t unchecked = 0;
    int64_t frontiers[DEVICES_MAX];
    for (size_t i = 0; i < DEVICES_MAX; i++) frontiers[i] = run.descending ? INT64_MAX : INT64_MIN;
    for (reading *now = run.readings; now < run.readings + READINGS; now++) {
        int64_t *const frontier = &frontiers[run.key_clocks ? now->device : 0];
        const bool too_old = expired(now, *frontier);
        unchecked += too_old;
        now->passes = true;
        for (const reading *old = run.readings; old < now && !too_old; old++)
            if (old->remembered && !expired(old, *frontier) && matches(old, now))
                now->passes = false;
        now->remembered = now->passes && !too_old;
        const int64_t reached = now->time + (run.descending ? run.lateness : -run.lateness);
        if (run.descending ? reached < *frontier : reached > *frontier) *frontier = reached;
    }
    return unchecked;
}

static void feed(sleet_harness *h, size_t step) {
    const reading *r = &run.readings[step];
    QUEUE(h, 0, sleet_i64(r->device), sleet_timestamp(r->time), sleet_i64(r->value),
          sleet_u64(step));
}

/* The seeds take these in turn. */
static const sleet_dedup_config variants[] = {
    {.expected_keys = 1, .false_positive_rate = 1e-9},
    {.expected_keys = 1, .false_positive_rate = 1e-9, .mode = SLEET_DEDUP_EXACT},
    {0},
    {.key_clocks = true, .clock_key = SLEET_FIELDS("device")},
};

static void check_seed(uint64_t seed) {
    random_seed(seed);
    invent();
    sleet_dedup_config dedup = variants[seed % (sizeof variants / sizeof *variants)];
    dedup.key =
        run.time_in_key ? SLEET_FIELDS("device", "ts", "value") : SLEET_FIELDS("device", "value");
    dedup.window = run.window;
    dedup.lateness = dedup.key_clocks ? run.lateness : 0;
    run.key_clocks = dedup.key_clocks;
    size_t passing = 0;
    const bool by_device = random_below(2);
    const size_t unchecked = model();
    const sleet_harness_config config = {
        .bolt = {.type = &sleet_dedup_operator,
                 .config = &dedup,
                 .inputs = SLEET_INPUTS(
                     {.from = "in0", .fields = by_device ? SLEET_FIELDS("device") : NULL})},
        .inputs = SLEET_HARNESS_INPUTS({.fields = SLEET_FIELDS("device", "ts", "value", "step"),
                                        .time = "ts",
                                        .descending = run.descending,
                                        .lateness = run.lateness}),
        .options = {.state = scratch_path(scratch_printf("state%d", (int)seed))},
    };
    sleet_harness *h = bolt_start(&config);
    bolt_run_with_crashes(h, READINGS, 1, 5, feed);

    for (size_t i = 0; i < READINGS; i++) passing += run.readings[i].passes;
    CHECK_INT(sleet_harness_count(h, NULL), passing);
    for (size_t i = 0; i < passing; i++) {
        reading *passed = &run.readings[sleet_harness_tuple(h, NULL, i)->values[3].u64];
        CHECK(passed->passes);
        passed->passes = false;
    }
    CHECK_INT(sleet_harness_counter(h, "duplicate"), READINGS - passing);
    CHECK_INT(sleet_harness_counter(h, "unchecked"), unchecked);
}

static void it_agrees_with_the_model_through_crashes(void) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) check_seed(seed);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(it_agrees_with_the_model_through_crashes)};
    return RUN_SUITE("dedup model", cases, argc, argv);
}
