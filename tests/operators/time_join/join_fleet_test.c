/* Random live fleets under the join's defaults: wrong clocks, glitches, delays, backlogs and
 * crashes. However the rows fall, a table that merges them must end with every reading. */
#include "rig.h"
#include "support/bolt.h"

#include <stdlib.h>

enum { SEEDS = 40, DEVICES = 4, SECONDS = 60, INPUTS = 2, READINGS = DEVICES * SECONDS * INPUTS };

typedef struct reading {
    int64_t device;
    size_t input;
    sleet_time time;
    sleet_duration arrival; /* from the start */
} reading;

/* A reading's value is its place here. */
static reading readings[READINGS];
static size_t reading_count;

static int by_arrival(const void *left, const void *right) {
    const reading *a = left, *b = right;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static void invent_device(int64_t device) {
    static const int offsets[] = {0, 0, 9, 120, -120, 3600};
    const sleet_time zero = SLEET_SECONDS(1704067200 + offsets[random_below(COUNT(offsets))]);
    const int64_t away = (int64_t)random_below(SECONDS), back = away + (int64_t)random_below(30);
    for (int64_t second = 0; second < SECONDS; second++) {
        const sleet_duration glitch = random_below(40) ? 0 : SLEET_HOURS(1000);
        for (size_t input = 0; input < INPUTS; input++) {
            if (!random_below(5)) continue;
            const int64_t sent = second >= away && second < back ? back : second;
            const int64_t delay_ms = (int64_t)random_below(random_below(10) ? 2000 : 20000);
            readings[reading_count++] =
                (reading){device, input, zero + SLEET_SECONDS(second) + glitch,
                          SLEET_SECONDS(sent) + SLEET_MILLIS(delay_ms)};
        }
    }
}

static void feed(sleet_harness *rig, size_t step) {
    const reading *next = &readings[step];
    ADVANCE(rig, next->arrival - (step ? next[-1].arrival : 0));
    QUEUE(rig, next->input, sleet_i64(next->device), sleet_timestamp(next->time), sleet_u64(step));
}

/* No later row may have a cell, real or filled, where the reading has been stored. */
static void check_reading(const sleet_harness *rig, size_t place) {
    const reading *sent = &readings[place];
    bool is_stored = false;
    for (size_t i = 0; i < sleet_harness_count(rig, NULL); i++) {
        const sleet_tuple *row = sleet_harness_tuple(rig, NULL, i);
        const sleet_value *cell = &row->values[2 + sent->input];
        if (row->values[0].i64 != sent->device || sleet_tuple_time(row) != sent->time ||
            cell->type == SLEET_NULL)
            continue;
        CHECK(!is_stored);
        is_stored = cell->type != SLEET_F64 && cell->u64 == place;
    }
    CHECK(is_stored);
}

static void test_merging_the_rows_gives_every_reading_once(void) {
    uint64_t late_rows = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        random_seed(seed);
        reading_count = 0;
        for (int64_t device = 0; device < DEVICES; device++) invent_device(device);
        qsort(readings, reading_count, sizeof *readings, by_arrival);

        sleet_fill fill = {.method = (sleet_fill_method)(seed % 4)};
        if (fill.method == SLEET_FILL_CONSTANT) fill.constant = sleet_f64(-1);
        remove_tree(scratch_path("state"));
        sleet_harness *rig = rig_start(&(rig_config){
            .join = {BY_DEVICE, .fills = {&fill, 1}}, .live = true, .checkpoints = true});
        bolt_run_with_crashes(rig, reading_count, 1, 3, feed);
        CHECK_COUNTER(rig, "used", reading_count);
        for (size_t i = 0; i < reading_count; i++) check_reading(rig, i);
        late_rows += sleet_harness_counter(rig, "late_rows");
    }
    CHECK(late_rows > SEEDS);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(test_merging_the_rows_gives_every_reading_once)};
    return RUN_SUITE("join_fleet", cases, argc, argv);
}
