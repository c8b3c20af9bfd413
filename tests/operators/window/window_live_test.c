/* Windows on a live stream that states no lateness. Times are seconds from the start of the test.
 */
#include "support/bolt.h"
#include "support/process.h"

#include <sleet/buffer.h>
#include <sleet/window.h>

#define EPOCH SLEET_SECONDS(INT64_C(1704067200))

enum { DEVICE, START, END, COUNT, SUM }; /* the fields of a row */

static const sleet_aggregates count_and_sum =
    SLEET_AGGREGATES({.kind = SLEET_COUNT}, {SLEET_SUM, .field = "value"});
static const sleet_fields *const by_device = SLEET_FIELDS("device");
static const sleet_harness_input live = {
    .fields = SLEET_FIELDS("device", "ts", "value"), .time = "ts", .live = true};
static size_t rows_taken;

static sleet_harness *start_on(sleet_harness_input input, sleet_window_config config) {
    config.key = by_device;
    config.aggregates = count_and_sum;
    if (!config.size) config.size = SLEET_MINUTES(1);
    rows_taken = 0;
    return bolt_start(&(sleet_harness_config){
        .bolt = {.type = &sleet_window_operator, .config = &config},
        .inputs = {&input, 1},
        .options.state = scratch_path("state"),
        .now = EPOCH,
    });
}

static sleet_harness *start(sleet_window_config config) {
    return start_on(live, config);
}

static void push(sleet_harness *h, const char *device, int64_t second, int value) {
    PUSH(h, 0, sleet_text(device), sleet_timestamp(EPOCH + SLEET_SECONDS(second)),
         sleet_i64(value));
}

/* The rows since the last call, as "device@start:count,sum ". */
static const char *rows(const sleet_harness *h) {
    const char *text = "";
    for (const sleet_tuple *row; (row = sleet_harness_tuple(h, NULL, rows_taken)); rows_taken++) {
        const sleet_value *at = row->values;
        text = scratch_printf("%s%.*s@%d:%d,%d ", text, (int)at[DEVICE].size, at[DEVICE].data,
                              (int)((at[START].time - EPOCH) / SLEET_SECONDS(1)),
                              (int)at[COUNT].i64, (int)at[SUM].i64);
    }
    return text;
}

static void each_key_goes_by_its_own_clock(void) {
    sleet_harness *h = start((sleet_window_config){0});
    for (int second = 0; second <= 60; second += 10) {
        push(h, "fast", second + 3600 + 20, 1);
        push(h, "right", second, 1);
        push(h, "slow", second - 600 + 40, 1);
        bolt_let_pass(h, 10);
        if (second == 10) CHECK_TEXT(rows(h), "");
    }
    CHECK_TEXT(rows(h), "slow@-600:2,2 fast@3600:4,4 right@0:6,6 ");
    CHECK_INT(sleet_harness_count(h, "rejects"), 0);
}

static void a_silent_keys_window_leaves_when_it_is_over(void) {
    sleet_harness *h = start((sleet_window_config){0});
    push(h, "a", -600 + 20, 1);
    bolt_let_pass(h, 20);
    bolt_restore(h, 2);
    bolt_let_pass(h, 24);
    CHECK_TEXT(rows(h), "");
    bolt_let_pass(h, 2);
    CHECK_TEXT(rows(h), "a@-600:1,1 ");
}

static void a_backlog_closes_its_windows_without_waiting(void) {
    sleet_harness *h = start((sleet_window_config){0});
    push(h, "a", 0, 100);
    for (int second = -180; second < 0; second += 20) push(h, "a", second, 1);
    CHECK_TEXT(rows(h), "a@-180:3,3 a@-120:3,3 ");
    FINISH(h);
    CHECK_TEXT(rows(h), "a@-60:3,3 a@0:1,100 ");
}

static void a_late_tuple_makes_its_windows_leave_again_whole(void) {
    sleet_harness *h = start((sleet_window_config){.slide = SLEET_SECONDS(30)});
    push(h, "a", 0, 1);
    push(h, "a", 40, 2);
    bolt_let_pass(h, 100);
    CHECK_TEXT(rows(h), "a@-30:1,1 a@0:2,3 a@30:1,2 ");
    bolt_restore(h, 3);
    push(h, "a", 10, 4);
    CHECK_TEXT(rows(h), "a@-30:2,5 a@0:3,7 ");
    FINISH(h);
    CHECK_TEXT(rows(h), "");
}

static void one_glitched_time_closes_no_other_window(void) {
    sleet_harness *h = start((sleet_window_config){0});
    push(h, "slow", -600, 1);
    push(h, "slow", 86400, 8);
    push(h, "slow", -599, 2);
    push(h, "slow", -598, 4);
    CHECK_TEXT(rows(h), "");
    FINISH(h);
    CHECK_TEXT(rows(h), "slow@-600:3,7 slow@86400:1,8 ");
}

static void report_for_minutes(sleet_harness *h, int first, int end) {
    for (int minute = first; minute < end; minute++) {
        push(h, "a", INT64_C(60) * minute, 1);
        ADVANCE(h, SLEET_MINUTES(1));
    }
}

static void a_forgotten_window_never_leaves_in_part(void) {
    sleet_harness *h = start((sleet_window_config){.history = 2});
    report_for_minutes(h, 0, 5);
    ADVANCE(h, SLEET_HOURS(48));
    report_for_minutes(h, 2885, 2886);
    bolt_restore(h, 2);
    bolt_let_pass(h, 6);
    rows(h);

    push(h, "a", 30, 2);
    CHECK_CONTAINS(sleet_harness_take(h, "late"), "history");
    push(h, "a", 270, 2);   /* the window in which it fell silent */
    push(h, "a", 6000, 2);  /* one that it never had */
    push(h, "a", -6000, 2); /* and one before all that is forgotten */
    FINISH(h);
    CHECK_TEXT(rows(h), "a@240:2,3 a@-6000:1,2 a@6000:1,2 ");
    CHECK_INT(sleet_harness_count(h, "late"), 1);
}

static void memory_levels_off(void) {
    sleet_harness *h = start((sleet_window_config){0});
    report_for_minutes(h, 0, 201);
    const double bytes = sleet_harness_gauge(h, "state_bytes");
    report_for_minutes(h, 201, 1001);
    CHECK(sleet_harness_gauge(h, "state_bytes") < 1.1 * bytes);
}

static void ever_new_keys_do_not_fail_the_job(void) {
    sleet_harness *h = start((sleet_window_config){.state_bytes_max = 100000});
    for (int minute = 0; minute < 1000; minute++) {
        push(h, scratch_printf("d%d", minute), INT64_C(60) * minute, 1);
        ADVANCE(h, SLEET_MINUTES(1));
    }
    push(h, "d0", 1, 1);
    FINISH(h);
    CHECK_INT(sleet_harness_count(h, NULL), 1000);
    CHECK_INT(sleet_harness_count(h, "late"), 1);
}

static void the_rule_can_be_stated_either_way(void) {
    sleet_harness *h = start((sleet_window_config){.late = SLEET_LATE_REJECT});
    push(h, "a", 0, 1);
    bolt_let_pass(h, 66);
    push(h, "a", 1, 2);
    push(h, "b", 1, 2);
    FINISH(h);
    CHECK_TEXT(rows(h), "a@0:1,1 b@0:1,2 ");
    CHECK_INT(sleet_harness_count(h, "late"), 1);

    remove_tree(scratch_path("state"));
    const sleet_harness_input file = {
        .fields = live.fields, .time = "ts", .lateness = SLEET_NO_TIME};
    h = start_on(file, (sleet_window_config){.late = SLEET_LATE_KEEP});
    push(h, "a", 0, 1);
    push(h, "b", 60, 1);
    push(h, "a", 1, 2);
    CHECK_TEXT(rows(h), "a@0:1,1 a@0:2,3 ");
}

static void a_fast_clock_does_not_hurry_the_idle_clock(void) {
    sleet_harness_input stated = live;
    stated.lateness = stated.idle_after = SLEET_SECONDS(5);
    sleet_harness *h = start_on(stated, (sleet_window_config){0});
    push(h, "ok", 0, 1);
    push(h, "fast", 120, 1);
    bolt_let_pass(h, 20);
    push(h, "ok", 20, 1);
    FINISH(h);
    CHECK_TEXT(rows(h), "ok@0:2,2 fast@120:1,1 ");
}

static void silence_does_not_cancel_a_stated_lateness(void) {
    sleet_harness_input stated = live;
    stated.lateness = SLEET_MINUTES(15);
    stated.idle_after = SLEET_SECONDS(10);
    sleet_harness *h = start_on(stated, (sleet_window_config){0});
    push(h, "a", 0, 1);
    bolt_let_pass(h, 14 * 60);
    push(h, "a", 1, 2);
    bolt_let_pass(h, 17 * 60);
    CHECK_TEXT(rows(h), "a@0:2,3 ");
}

/* Against a model: a table that merges rows by key and start. */

enum { KEYS = 3, STEPS = 300, SLOTS = 400, SLOT_SECONDS = 10 };
static struct reading { int key, second, pause; } readings[STEPS];
static const char *const keys[KEYS] = {"0", "1", "2"};

static void feed(sleet_harness *h, size_t step) {
    push(h, keys[readings[step].key], readings[step].second, (int)step);
    ADVANCE(h, SLEET_SECONDS(readings[step].pause));
}

static void invent(void) {
    for (int step = 0, now = 1000; step < STEPS; now += readings[step++].pause) {
        const int key = (int)random_below(KEYS);
        const int glitch = random_below(6) ? 0 : (int)random_below(1200) - 600;
        readings[step] = (struct reading){key, now + 100 * key + glitch, (int)random_below(8)};
    }
}

static bool was_set_aside(const char *rejects, int step) {
    return strstr(rejects, scratch_printf("\"value\\\":%d}", step));
}

static void check_seed(uint64_t seed) {
    random_seed(seed);
    invent();
    const int slots = 1 + (int)random_below(4), slide = 1 + (int)random_below((uint64_t)slots);
    const size_t history = seed % 2 ? SLOTS : 2;
    remove_tree(scratch_path("state"));
    sleet_harness *h = start((sleet_window_config){.size = slots * SLEET_SECONDS(SLOT_SECONDS),
                                                   .slide = slide * SLEET_SECONDS(SLOT_SECONDS),
                                                   .history = history});
    bolt_run_with_crashes(h, STEPS, 1, 3, feed);

    int64_t(*sums)[SLOTS] = scratch_alloc(KEYS * sizeof *sums);
    for (const sleet_tuple *row; (row = sleet_harness_tuple(h, NULL, rows_taken)); rows_taken++) {
        const sleet_value *at = row->values;
        sums[at[DEVICE].data[0] - '0'][(at[START].time - EPOCH) / SLEET_SECONDS(SLOT_SECONDS)] =
            at[SUM].i64;
    }
    const char *rejects = sleet_harness_take(h, "late");
    if (history == SLOTS) CHECK_TEXT(rejects, "");
    for (int step = 0; step < STEPS; step++) {
        if (was_set_aside(rejects, step)) continue;
        const int slot = readings[step].second / SLOT_SECONDS;
        for (int first = slot - slots + 1; first <= slot; first++)
            if ((EPOCH / SLEET_SECONDS(SLOT_SECONDS) + first) % slide == 0)
                sums[readings[step].key][first] -= step;
    }
    for (int key = 0; key < KEYS; key++)
        for (int slot = 0; slot < SLOTS; slot++) CHECK_INT(sums[key][slot], 0);
}

static void the_last_row_of_each_window_is_whole_through_crashes(void) {
    for (uint64_t seed = 1; seed <= 16; seed++) check_seed(seed);
}

/* Such a Window saves the records of layout 1. */
static void a_checkpoint_without_a_history_resumes_with_one(void) {
    sleet_harness_input stated = live;
    stated.lateness = SLEET_NO_TIME;
    sleet_harness *h = start_on(stated, (sleet_window_config){.slide = SLEET_SECONDS(30)});
    push(h, "a", -100, 1);
    push(h, "a", -50, 2);
    push(h, "a", -20, 4);
    CHECK_TEXT(rows(h), "a@-150:1,1 a@-120:1,1 a@-90:1,2 ");
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    CHECK_EXIT(RUN("mv", scratch_path("state"), scratch_path("old")), 0);
    CHECK_EXIT(RUN("cp", "-r", scratch_path("old"), scratch_path("state")), 0);

    h = start((sleet_window_config){.slide = SLEET_SECONDS(30)});
    push(h, "a", -55, 8);
    push(h, "a", -10, 16);
    bolt_let_pass(h, 70);
    CHECK_TEXT(rows(h), "a@-60:3,22 a@-30:2,20 ");
    CHECK_INT(sleet_harness_count(h, "late"), 1);
}

/* tests/fixtures/window-2/README.md says what this checkpoint holds. */
static void a_checkpoint_of_layout_2_resumes(void) {
    CHECK_EXIT(RUN("cp", "-r", FIXTURE, scratch_path("state")), 0);
    sleet_harness *h = start((sleet_window_config){.history = 2});
    push(h, "a", 30, 2);
    push(h, "a", 570, 2);
    push(h, "a", 630, 2);
    FINISH(h);
    CHECK_TEXT(rows(h), "a@540:2,3 a@600:2,3 ");
    CHECK_INT(sleet_harness_count(h, "late"), 1);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(each_key_goes_by_its_own_clock),
        TEST(a_silent_keys_window_leaves_when_it_is_over),
        TEST(a_backlog_closes_its_windows_without_waiting),
        TEST(a_late_tuple_makes_its_windows_leave_again_whole),
        TEST(one_glitched_time_closes_no_other_window),
        TEST(a_forgotten_window_never_leaves_in_part),
        TEST(memory_levels_off),
        TEST(ever_new_keys_do_not_fail_the_job),
        TEST(the_rule_can_be_stated_either_way),
        TEST(a_fast_clock_does_not_hurry_the_idle_clock),
        TEST(silence_does_not_cancel_a_stated_lateness),
        TEST(the_last_row_of_each_window_is_whole_through_crashes),
        TEST(a_checkpoint_without_a_history_resumes_with_one),
        TEST(a_checkpoint_of_layout_2_resumes),
    };
    return RUN_SUITE("window_live", cases, argc, argv);
}
