/* SLEET_KEYED: its state, its timers, and what a restart makes of both. */
#include "support/bolt.h"

#include <sleet/sleet.h>

#define READINGS .fields = SLEET_FIELDS("device", "ts", "value"), .time = "ts"
static const sleet_harness_input by_watermark = {READINGS}, live = {READINGS, .live = true};

#define CONFIG(input, ...) \
    (&(sleet_harness_config){ \
        .bolt = {SLEET_KEYED(.reads = SLEET_FIELDS("value"), __VA_ARGS__)}, \
        .inputs = {&(input), 1}, \
        .options.state = scratch_path("state"), \
        .time_unit = SLEET_UNIT_S, \
    })
#define BY_DEVICE .key = SLEET_FIELDS("device")
#define READING(device, second, value) \
    sleet_text(device), sleet_timestamp(SLEET_SECONDS(second)), sleet_i64(value)

/* A running total, which a negative value ends */

static sleet_status add(sleet_row *row) {
    int64_t value, *total = row->state;
    SLEET_TRY(sleet_get_i64(&row->in[0], &value));
    if (value < 0) {
        row->keep = false;
        return sleet_row_forget(row);
    }
    *total += value;
    row->out[0] = sleet_i64(*total);
    return SLEET_OK;
}
#define TOTAL .writes = SLEET_FIELDS("total"), .process = add, .state_size = sizeof(int64_t)

static void state_follows_its_key_through_restarts(void) {
    sleet_harness *h = bolt_start(CONFIG(live, BY_DEVICE, TOTAL));
    for (int round = 1; round <= 4; round++) {
        for (int device = 0; device < 20; device++) {
            const char *name = scratch_printf("d%d", device);
            PUSH(h, 0, READING(name, round, device));
            CHECK_TAKE(h, scratch_printf("%s,%d,%d,%d\n", name, round, device, device * round));
        }
        bolt_restore(h, round % 3 + 1);
    }
}

static void a_bad_row_leaves_the_rest_of_its_batch_alone(void) {
    sleet_harness *h = bolt_start(CONFIG(live, BY_DEVICE, TOTAL));
    QUEUE(h, 0, READING("a", 1, 2));
    QUEUE(h, 0, sleet_text("a"), sleet_timestamp(SLEET_SECONDS(2)), sleet_text("ERR"));
    PUSH(h, 0, READING("a", 3, 5));
    CHECK_TAKE(h, "a,1,2,2\na,3,5,7\n");
    CHECK_CONTAINS(sleet_harness_take(h, "failed"), "ERR");
}

static void a_forgotten_key_starts_anew_and_frees_its_memory(void) {
    sleet_harness *h = bolt_start(CONFIG(live, BY_DEVICE, TOTAL));
    QUEUE(h, 0, READING("a", 1, 2));
    QUEUE(h, 0, READING("a", 2, -1));
    PUSH(h, 0, READING("a", 3, 5));
    PUSH(h, 0, READING("a", 4, 1));
    CHECK_TAKE(h, "a,1,2,2\na,3,5,5\na,4,1,6\n");
    CHECK(sleet_harness_gauge(h, "state_bytes") > 0);
    bolt_restore(h, 0);
    QUEUE(h, 0, READING("a", 5, -1));
    PUSH(h, 0, READING("a", 6, -1));
    CHECK(sleet_harness_gauge(h, "state_bytes") == 0);
    bolt_restore(h, 0);
    PUSH(h, 0, READING("a", 7, 1));
    CHECK_TAKE(h, "a,7,1,1\n");
}

static void a_silent_key_expires(void) {
    sleet_harness *h =
        bolt_start(CONFIG(live, BY_DEVICE, TOTAL, .expire_after = SLEET_SECONDS(10)));
    PUSH(h, 0, READING("a", 1, 2));
    PUSH(h, 0, READING("b", 1, 2));
    bolt_let_pass(h, 6);
    PUSH(h, 0, READING("b", 2, 2));
    bolt_let_pass(h, 6);
    sleet_harness_take(h, NULL);
    PUSH(h, 0, READING("a", 3, 1));
    PUSH(h, 0, READING("b", 3, 1));
    CHECK_TAKE(h, "a,3,1,1\nb,3,1,5\n");
}

static void expiry_goes_on_through_daily_restarts(void) {
    sleet_harness *h =
        bolt_start(CONFIG(live, BY_DEVICE, TOTAL, .expire_after = 30 * SLEET_HOURS(24)));
    PUSH(h, 0, READING("gone", 1, 2));
    PUSH(h, 0, READING("rare", 1, 2));
    for (int day = 1; day <= 31; day++) {
        ADVANCE(h, SLEET_HOURS(24));
        if (day == 29) PUSH(h, 0, READING("rare", 2, 2));
        bolt_restore(h, day % 3 + 1);
    }
    sleet_harness_take(h, NULL);
    PUSH(h, 0, READING("gone", 3, 1));
    PUSH(h, 0, READING("rare", 3, 1));
    CHECK_TAKE(h, "gone,3,1,1\nrare,3,1,5\n");
}

/* Runs a job to the end of its files, which gain a reading of each device on this day. */
static const char *totals_through_day(int day, const char *devices) {
    const char *lines = "device,value\n";
    for (; *devices; devices++) lines = scratch_printf("%s%c,1\n", lines, *devices);
    scratch_file(scratch_printf("day%d.csv", day), scratch_printf("%sday%d,-1\n", lines, day));
    const sleet_topology topology = {
        .components =
            SLEET_COMPONENTS({.name = "in", SLEET_FILE_SPOUT(.path = scratch_path("day*.csv"))},
                             {.name = "totals",
                              SLEET_FROM("in"),
                              SLEET_KEYED(BY_DEVICE, .reads = SLEET_FIELDS("value"), TOTAL,
                                          .expire_after = SLEET_HOURS(36))},
                             {.name = "out",
                              SLEET_FROM("totals"),
                              SLEET_FILE_SINK(.path = scratch_path("out.csv"))})};
    const sleet_time now = (20000 + day) * SLEET_HOURS(24);
    const sleet_options options = {
        .state = scratch_path("state"), .clock = &now, .log_level = SLEET_LOG_WARNING};
    sleet_job *job;
    CHECK_OK(sleet_job_new(&topology, &options, &job, &test_error));
    CHECK_OK(sleet_job_finish(job, &test_error));
    sleet_job_free(job);
    return read_file(scratch_path("out.csv"), NULL);
}

static void a_short_run_expires_the_keys_that_its_input_lacks(void) {
    totals_through_day(1, "ab");
    totals_through_day(3, "a");
    CHECK_TEXT(totals_through_day(4, "ab"),
               "device,value,total\na,1,1\nb,1,1\na,1,2\na,1,3\nb,1,1\n");
}

static void too_many_keys_fail_the_job_with_the_way_out(void) {
    sleet_harness *h = bolt_start(CONFIG(live, BY_DEVICE, TOTAL, .state_bytes_max = 4096));
    sleet_status status = SLEET_OK;
    for (int i = 0; status == SLEET_OK && i < 100; i++)
        status = sleet_harness_push(h, 0, SLEET_VALUES(READING(scratch_printf("%d", i), i, 1)),
                                    &test_error);
    CHECK_INT(status, SLEET_ERR_LIMIT);
    CHECK_CONTAINS(test_error.message, "`state_bytes_max` of 4096 bytes; raise that, or set `expi");
}

/* A state that has changed */

static void save_a_total_of_seven(void) {
    sleet_harness *h;
    sleet_harness_config *config = CONFIG(live, BY_DEVICE, TOTAL, .state_version = 1);
    config->options.log_level = SLEET_LOG_WARNING;
    CHECK_OK(sleet_harness_new(config, &h, &test_error));
    PUSH(h, 0, READING("a", 1, 7));
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    sleet_harness_free(h);
}

static sleet_status to_thousandths(const sleet_saved_state *saved, void *state) {
    int64_t litres, *total = state;
    if (saved->version != *total + 1 || saved->bytes.size != sizeof litres) return SLEET_ERR_STATE;
    memcpy(&litres, saved->bytes.data, sizeof litres);
    *total = litres * 1000;
    return SLEET_OK;
}

static sleet_status refuse_all(const sleet_saved_state *saved, void *state) {
    (void)saved, (void)state;
    return SLEET_ERR_STATE;
}

static void a_changed_state_is_refused_or_migrated(void) {
    save_a_total_of_seven();
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, BY_DEVICE, TOTAL, .state_version = 2)),
                   "bolt \"bolt\": its saved state has version 1 and 8 bytes, but `state_version` "
                   "is 2 and `state_size` 8; convert it with a function in `migrate`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, BY_DEVICE, .writes = SLEET_FIELDS("total"),
                                       .process = add, .state_size = 16, .state_version = 1)),
                   "`state_version` is 1 and `state_size` 16");
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, BY_DEVICE, TOTAL, .migrate = refuse_all)),
                   "`migrate` refuses it");

    sleet_harness *h =
        bolt_start(CONFIG(live, BY_DEVICE, TOTAL, .state_version = 2, .migrate = to_thousandths));
    bolt_restore(h, 2); /* the migrated state is saved as such, and not migrated again */
    PUSH(h, 0, READING("a", 2, 1));
    CHECK_TAKE(h, "a,2,1,7001\n");
}

/* Wall timers */

static sleet_status await_next(sleet_row *row) {
    return sleet_row_wake_after(row,
                                row->in[0].i64 ? SLEET_SECONDS(row->in[0].i64) : SLEET_FOREVER);
}

static sleet_status tell_silent(sleet_row *row) {
    CHECK(!row->state);
    if (sleet_row_key(row).items[0].data[0] == '!') return sleet_row_set_aside(row, "no alarm");
    return sleet_row_emit(row, SLEET_VALUES(sleet_text("silent")));
}
#define SILENCE .emits = SLEET_FIELDS("alert"), .process = await_next, .wall_timer = tell_silent

static void a_wall_timer_moves_fires_once_and_is_cancelled(void) {
    sleet_harness *h =
        bolt_start(CONFIG(live, BY_DEVICE, SILENCE, .expire_after = SLEET_MILLIS(1)));
    PUSH(h, 0, READING("a", 100, 10));
    PUSH(h, 0, READING("b", 100, 10));
    PUSH(h, 0, READING("c", 100, 10));
    PUSH(h, 0, READING("!", 100, 10));
    bolt_let_pass(h, 9);
    PUSH(h, 0, READING("a", 109, 10));
    PUSH(h, 0, READING("c", 109, 0));
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 1);
    CHECK_TAKE(h, "b,110,silent\n");
    CHECK_CONTAINS(sleet_harness_take(h, "failed"),
                   "in a timer: no alarm,{\\\"device\\\":\\\"!\\\"}");
    bolt_let_pass(h, 8);
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 30);
    CHECK_TAKE(h, "a,119,silent\n");
    PUSH(h, 0, READING("a", 200, 10));
    FINISH(h);
    CHECK_TAKE(h, "");
}

static void a_wall_timer_outlives_a_crash_and_waits_for_the_backlog(void) {
    sleet_harness *h = bolt_start(CONFIG(live, BY_DEVICE, SILENCE));
    PUSH(h, 0, READING("gone", 0, 30));
    PUSH(h, 0, READING("queued", 0, 30));
    PUSH(h, 0, READING("hourly", 0, 3600));
    PUSH(h, 0, READING("daily", 0, 86400));
    bolt_let_pass(h, 29);
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    ADVANCE(h, SLEET_HOURS(2)); /* stands for the time that the job is down */
    CHECK_OK(sleet_harness_restart(h, 3, &test_error));

    bolt_let_pass(h, 29);
    PUSH(h, 0, READING("queued", 20, 0));
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 1);
    CHECK_TAKE(h, "gone,30,silent\n");
    bolt_let_pass(h, 329);
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 1);
    CHECK_TAKE(h, "hourly,3600,silent\n");

    bolt_restore(h, 1);
    ADVANCE(h, SLEET_SECONDS(86400 - 29 - 7200 - 360 - 1));
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 1);
    CHECK_TAKE(h, "daily,86400,silent\n");
}

/* Event timers: the sum of each burst, which ends after a gap of 10 s */

static sleet_status join_burst(sleet_row *row) {
    int64_t *digits = row->state;
    *digits = *digits % 1000000 * 10 + row->in[0].i64; /* shows the order too */
    return sleet_row_wake_at(row, row->time + SLEET_SECONDS(10));
}

static sleet_status end_burst(sleet_row *row) {
    SLEET_TRY(sleet_row_emit(row, SLEET_VALUES(sleet_i64(*(int64_t *)row->state))));
    return sleet_row_forget(row);
}
#define BURSTS \
    .emits = SLEET_FIELDS("digits"), .process = join_burst, .event_timer = end_burst, \
    .state_size = sizeof(int64_t)

static void tuples_and_event_timers_come_in_order_of_time(void) {
    sleet_harness *h = bolt_start(CONFIG(by_watermark, BY_DEVICE, BURSTS));
    QUEUE(h, 0, READING("a", 25, 4));
    QUEUE(h, 0, READING("a", 5, 2));
    QUEUE(h, 0, READING("a", 5, 3));
    PUSH(h, 0, READING("a", 1, 1));
    bolt_restore(h, 2);
    WATERMARK(h, 0, SLEET_SECONDS(14));
    CHECK_TAKE(h, "");
    bolt_restore(h, 1);
    WATERMARK(h, 0, SLEET_SECONDS(30));
    CHECK_TAKE(h, "a,15,123\n");
    CHECK_INT(sleet_harness_tuple(h, NULL, 0)->late_by, 0);
    FINISH(h);
    CHECK_TAKE(h, "a,35,4\n");
}

static void event_time_goes_on_while_the_input_is_idle(void) {
    const sleet_harness_input stated = {READINGS, .live = true, .lateness = SLEET_SECONDS(3),
                                        .idle_after = SLEET_SECONDS(1)};
    sleet_harness *h = bolt_start(CONFIG(stated, BY_DEVICE, BURSTS));
    PUSH(h, 0, READING("a", 100, 1));
    bolt_let_pass(h, 13);
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 2);
    CHECK_TAKE(h, "a,110,1\n");
}

static void a_live_key_goes_by_its_own_clock(void) {
    sleet_harness *h = bolt_start(CONFIG(live, BY_DEVICE, BURSTS));
    QUEUE(h, 0, READING("slow", 0, 1));
    PUSH(h, 0, READING("fast", 5000, 7));
    QUEUE(h, 0, READING("slow", 9, 2));
    PUSH(h, 0, READING("slow", 19, 3));
    CHECK_TAKE(h, "slow,19,12\n");

    bolt_let_pass(h, 4);
    PUSH(h, 0, READING("slow", 20, 4));
    bolt_let_pass(h, 10);
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 1);
    CHECK_TAKE(h, "fast,5010,7\n");
    bolt_restore(h, 2);
    bolt_let_pass(h, 15);
    CHECK_TAKE(h, "slow,30,34\n");
}

/* Sets its timer again each time, `config` seconds on. */
static sleet_status tick(sleet_row *row) {
    SLEET_TRY(sleet_row_emit(row, SLEET_VALUES(sleet_i64(0))));
    return sleet_row_wake_at(row, row->time + SLEET_SECONDS(*(const int *)row->config));
}
#define TICKS(seconds) \
    .emits = SLEET_FIELDS("n"), .process = join_burst, .event_timer = tick, .state_size = 8, \
    .config = (&(const int){seconds})

static void a_timer_that_sets_itself_stops_at_the_end(void) {
    sleet_harness *h = bolt_start(CONFIG(by_watermark, TICKS(20)));
    PUSH(h, 0, READING("a", 0, 1));
    WATERMARK(h, 0, SLEET_SECONDS(55));
    CHECK_TAKE(h, "10,0\n30,0\n50,0\n");
    FINISH(h);
    CHECK_TAKE(h, "70,0\n");
}

static void a_time_far_ahead_fires_a_timer_only_so_often(void) {
    sleet_harness *h = bolt_start(CONFIG(live, TICKS(1)));
    PUSH(h, 0, READING("a", 0, 1));
    PUSH(h, 0, READING("a", 4000000000, 1));
    CHECK_INT(sleet_harness_count(h, NULL), 100000);
}

static void a_timer_that_would_never_move_on_fails_the_job(void) {
    sleet_harness *h = bolt_start(CONFIG(by_watermark, TICKS(0)));
    PUSH(h, 0, READING("a", 0, 1));
    CHECK_STATUS(sleet_harness_watermark(h, 0, SLEET_SECONDS(55), &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "a later time than its own");
}

/* Any disorder, batches, crashes and tasks give the bursts of the sorted input. */

enum { DEVICES = 5, STEPS = 400, DISORDER = 30 };
static struct { int device, second, digit; } steps[STEPS];

static void feed(sleet_harness *h, size_t i) {
    QUEUE(h, 0, sleet_i64(steps[i].device), sleet_timestamp(SLEET_SECONDS(steps[i].second)),
          sleet_i64(steps[i].digit));
    if (!random_below(20)) WATERMARK(h, 0, SLEET_SECONDS((int)i));
}

static void check_bursts_of(const sleet_harness *h, int device) {
    int64_t digits = 0, ends_at = -1;
    size_t next = 0;
    for (int second = 0; second <= STEPS + DISORDER + 10; second++) {
        if (second == ends_at) {
            const sleet_tuple *burst;
            do CHECK(burst = sleet_harness_tuple(h, NULL, next++));
            while (burst->values[0].i64 != device);
            CHECK_INT(burst->values[1].time, SLEET_SECONDS(second));
            CHECK_INT(burst->values[2].i64, digits);
            digits = 0;
        }
        for (size_t i = 0; i < STEPS; i++) {
            if (steps[i].device != device || steps[i].second != second) continue;
            digits = digits % 1000000 * 10 + steps[i].digit;
            ends_at = second + 10;
        }
    }
    for (const sleet_tuple *rest; (rest = sleet_harness_tuple(h, NULL, next++));)
        CHECK(rest->values[0].i64 != device);
}

static void random_runs_match_the_sorted_input(void) {
    for (uint64_t seed = 1; seed <= 20; seed++) {
        random_seed(seed);
        for (int i = 0; i < STEPS; i++) {
            steps[i].device = (int)random_below(DEVICES);
            steps[i].second = i + (int)random_below(DISORDER);
            steps[i].digit = 1 + (int)random_below(9);
        }
        sleet_harness_config *config = CONFIG(by_watermark, BY_DEVICE, BURSTS);
        config->options.state = scratch_path(scratch_printf("state-%d", (int)seed));
        sleet_harness *h = bolt_start(config);
        bolt_run_with_crashes(h, STEPS, 1, 4, feed);
        for (int device = 0; device < DEVICES; device++) check_bursts_of(h, device);
    }
}

static void mistakes_are_caught_in_the_plan(void) {
    const sleet_harness_input untimed = {.fields = SLEET_FIELDS("device", "value")},
                              descending = {READINGS, .descending = true};
    CHECK_TEXT(bolt_refusal(CONFIG(live, .key = SLEET_FIELDS("devce"), TOTAL)),
               "bolt \"bolt\": key: input \"in0\" has no field \"devce\"; the fields are "
               "\"device\", \"ts\", \"value\"");
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, .state_size = 8)), "a function in `process`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, .process = add)), "it needs `state_size`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, TOTAL, .emits = SLEET_FIELDS("x"))), "it has both");
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, TOTAL, .replaces = "old")), "function in `migrate`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(live, TOTAL, .expire_after = 3600)), "give it a unit");
    CHECK_CONTAINS(bolt_refusal(CONFIG(untimed, BURSTS)), "needs an input with event time");
    CHECK_CONTAINS(bolt_refusal(CONFIG(descending, BURSTS)), "whose times ascend");
    CHECK_CONTAINS(
        bolt_refusal(CONFIG(live, .process = add, .state_size = 8, .emits = SLEET_FIELDS("ts"))),
        "its output has the key, the event time and then `emits`");
}

static void a_timer_without_its_function_fails_the_job(void) {
    sleet_harness *h = bolt_start(CONFIG(live, .process = await_next, .state_size = 1));
    CHECK_STATUS(sleet_harness_push(h, 0, SLEET_VALUES(READING("a", 1, 1)), &test_error),
                 SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "sleet_row_wake_after needs a function in `wall_timer`");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(state_follows_its_key_through_restarts),
        TEST(a_bad_row_leaves_the_rest_of_its_batch_alone),
        TEST(a_forgotten_key_starts_anew_and_frees_its_memory),
        TEST(a_silent_key_expires),
        TEST(expiry_goes_on_through_daily_restarts),
        TEST(a_short_run_expires_the_keys_that_its_input_lacks),
        TEST(too_many_keys_fail_the_job_with_the_way_out),
        TEST(a_changed_state_is_refused_or_migrated),
        TEST(a_wall_timer_moves_fires_once_and_is_cancelled),
        TEST(a_wall_timer_outlives_a_crash_and_waits_for_the_backlog),
        TEST(tuples_and_event_timers_come_in_order_of_time),
        TEST(event_time_goes_on_while_the_input_is_idle),
        TEST(a_live_key_goes_by_its_own_clock),
        TEST(a_timer_that_sets_itself_stops_at_the_end),
        TEST(a_time_far_ahead_fires_a_timer_only_so_often),
        TEST(a_timer_that_would_never_move_on_fails_the_job),
        TEST(random_runs_match_the_sorted_input),
        TEST(mistakes_are_caught_in_the_plan),
        TEST(a_timer_without_its_function_fails_the_job),
    };
    return RUN_SUITE("keyed_bolt", cases, argc, argv);
}
