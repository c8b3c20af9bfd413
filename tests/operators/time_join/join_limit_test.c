/* A live join's memory levels off, and no reading is lost for it. */
#include "rig.h"
#include "support/bolt.h"

#include <stdio.h>

static const sleet_time zero = SLEET_SECONDS(1704067200); /* the harness's clock */

static void send(sleet_harness *h, size_t input, int device, sleet_time time) {
    char name[16];
    snprintf(name, sizeof name, "d%d", device);
    QUEUE(h, input, sleet_text(name), sleet_timestamp(time), sleet_i64(device));
}

static void at_the_limit_the_longest_silent_keys_are_written_out(void) {
    enum { LIMIT = 200000, KEYS = 5000 };
    const sleet_fills previous = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS});
    const rig_config jobs[] = {
        {.join = {BY_DEVICE}},
        {.join = {BY_DEVICE, .fills = previous}},
        {.join = {BY_DEVICE, .fills = previous}, .lateness = SLEET_HOURS(1)},
        {.join = {BY_DEVICE, .key_clocks = true, .lateness = SLEET_HOURS(1)}},
    };
    for (size_t i = 0; i < COUNT(jobs); i++) {
        rig_config job = jobs[i];
        job.live = true;
        job.join.state_bytes_max = LIMIT;
        sleet_harness *h = rig_start(&job);
        for (int device = 1; device <= KEYS; device++) {
            send(h, A, device, zero);
            if (device % 50) continue;
            send(h, B, 0, zero - KEYS + device);
            ADVANCE(h, 1);
            CHECK(sleet_harness_gauge(h, "state_bytes") <= LIMIT);
        }
        CHECK(sleet_harness_count(h, NULL) > KEYS / 2);
        CHECK_COUNTER(h, "forgotten_early", sleet_harness_count(h, NULL));
        CHECK(strstr(sleet_harness_take(h, NULL), "d0,") == NULL);
        finish(h);
        CHECK_COUNTER(h, "used", KEYS + KEYS / 50);
        CHECK_INT(sleet_harness_count(h, NULL), KEYS + KEYS / 50);
    }
}

static void by_default_the_clocks_of_ever_new_keys_level_off(void) {
    enum { STEP = 5000, KEYS = 200000 };
    sleet_harness *h = rig_start(&(rig_config){.join = {BY_DEVICE}, .live = true});
    double most[2] = {0, 0}; /* in each half */
    for (int device = 0; device < KEYS; device++) {
        send(h, A, device, zero);
        if ((device + 1) % STEP) continue;
        bolt_let_pass(h, 6);
        const double bytes = sleet_harness_gauge(h, "state_bytes");
        if (bytes > most[2 * device / KEYS]) most[2 * device / KEYS] = bytes;
    }
    CHECK(most[0] > 0 && most[1] < 1.1 * most[0]);
    CHECK_COUNTER(h, "forgotten_early", 0);
    CHECK_COUNTER(h, "used", KEYS);
}

static void linear_fill_gives_up_on_a_dead_series(void) {
    enum { ROWS = 5000 };
    const sleet_time begin = zero - SLEET_SECONDS(ROWS);
    sleet_harness *h = rig_start(
        &(rig_config){.join = {BY_DEVICE, .fills = SLEET_FILLS({.method = SLEET_FILL_LINEAR})},
                      .live = true,
                      .lateness = SLEET_SECONDS(1)});
    send(h, B, 0, begin);
    WATERMARK(h, B, zero);
    for (int second = 0; second < ROWS; second++) {
        send(h, A, 0, begin + SLEET_SECONDS(second));
        if (second != 3600) continue;
        ADVANCE(h, 1);
        CHECK_INT(sleet_harness_count(h, NULL), 1);
    }
    ADVANCE(h, 1);
    CHECK_INT(sleet_harness_count(h, NULL), ROWS - 2);
}

/* A table merges the later row over the earlier one. */
static void a_late_row_follows_the_filled_row_of_its_time(void) {
    for (int key_clocks = 0; key_clocks < 2; key_clocks++) {
        remove_tree(scratch_path("state"));
        sleet_harness *h = rig_open(
            &(rig_config){.join = {BY_DEVICE, .fills = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS}),
                                   .key_clocks = key_clocks, .late = SLEET_LATE_KEEP},
                          .checkpoints = true});
        put_int(h, B, "p", 1, 10);
        put_int(h, B, "p", 9, 90);
        WATERMARK(h, B, 9);
        put_int(h, B, "p", 5, 50);
        bolt_restore(h, 2);
        put_int(h, A, "p", 5, 1);
        put_int(h, A, "p", 7, 2);
        pass(h, 7);
        CHECK_ROWS(h, "p,1,null,10\np,5,1,10\np,5,null,50\n");
        finish(h);
        sleet_harness_free(h);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(at_the_limit_the_longest_silent_keys_are_written_out),
        TEST(by_default_the_clocks_of_ever_new_keys_level_off),
        TEST(linear_fill_gives_up_on_a_dead_series),
        TEST(a_late_row_follows_the_filled_row_of_its_time),
    };
    return RUN_SUITE("join_limit", cases, argc, argv);
}
