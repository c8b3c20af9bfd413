/* Session windows. Times are seconds from the start of the harness's clock. */
#include "support/bolt.h"

#include <sleet/window.h>
#include <stdlib.h>

#define EPOCH SLEET_SECONDS(INT64_C(1704067200))

enum { DEVICE, START, END, COUNT, SUM, FIRST, LAST }; /* the fields of a row */

static const sleet_harness_input timed = {.fields = SLEET_FIELDS("device", "ts", "value", "note"),
                                          .time = "ts"};
static const sleet_aggregates aggregates =
    SLEET_AGGREGATES({.kind = SLEET_COUNT}, {SLEET_SUM, .field = "value"},
                     {SLEET_FIRST, .field = "note"}, {SLEET_LAST, .field = "note"});
static size_t rows_taken;

static sleet_harness *start(sleet_harness_input input, sleet_window_config config) {
    static int jobs;
    config.key = SLEET_FIELDS("device");
    if (!config.apply) config.aggregates = aggregates;
    rows_taken = 0;
    return bolt_start(&(sleet_harness_config){
        .bolt = {.type = &sleet_window_operator, .config = &config},
        .inputs = {&input, 1},
        .options = {.state = scratch_path(scratch_printf("state%d", jobs++)),
                    .log_level = SLEET_LOG_ERROR},
        .now = EPOCH});
}

static sleet_time at(int64_t second) {
    return EPOCH + SLEET_SECONDS(second);
}

static int second_of(const sleet_value *time) {
    return (int)((time->time - EPOCH) / SLEET_SECONDS(1));
}

static void push(sleet_harness *h, const char *device, int second, int value) {
    PUSH(h, 0, sleet_text(device), sleet_timestamp(at(second)), sleet_i64(value),
         sleet_text(scratch_printf("%d", value)));
}

/* The rows since the last call, as "device start-end:sum ". */
static const char *rows(const sleet_harness *h) {
    const char *text = "";
    for (const sleet_tuple *row; (row = sleet_harness_tuple(h, NULL, rows_taken)); rows_taken++) {
        const sleet_value *cells = row->values;
        text =
            scratch_printf("%s%.*s %d-%d:%d ", text, (int)cells[DEVICE].size, cells[DEVICE].data,
                           second_of(&cells[START]), second_of(&cells[END]), (int)cells[SUM].i64);
    }
    return text;
}

static void a_session_ends_after_a_gap(void) {
    sleet_harness *h =
        start(timed, (sleet_window_config){.gap = SLEET_SECONDS(10), .late = SLEET_LATE_REJECT});
    push(h, "p", 0, 1);
    push(h, "p", 9, 2);
    push(h, "p", 19, 4);
    push(h, "q", 5, 8);
    WATERMARK(h, 0, at(18));
    CHECK_TEXT(rows(h), "q 5-15:8 ");
    CHECK_INT(sleet_harness_output_watermark(h), at(0));
    WATERMARK(h, 0, at(19));
    CHECK_TEXT(rows(h), "p 0-19:3 ");
    push(h, "p", 18, 16);
    FINISH(h);
    CHECK_TEXT(rows(h), "p 19-29:4 ");
    CHECK_INT(sleet_harness_counter(h, "late"), 1);
}

static void a_late_tuple_joins_two_sessions_that_have_left(void) {
    sleet_harness_input live = timed;
    live.live = true;
    sleet_harness *h = start(live, (sleet_window_config){.gap = SLEET_SECONDS(10)});
    push(h, "p", 0, 1);
    bolt_let_pass(h, 14);
    CHECK_TEXT(rows(h), "");
    bolt_let_pass(h, 2);
    CHECK_TEXT(rows(h), "p 0-10:1 ");
    push(h, "p", 16, 2);
    bolt_let_pass(h, 16);
    CHECK_TEXT(rows(h), "p 16-26:2 ");
    bolt_restore(h, 2);
    push(h, "p", 8, 4);
    bolt_let_pass(h, 16);
    CHECK_TEXT(rows(h), "p 16-16:0 p 0-26:7 ");
}

static sleet_status emit_bounds(sleet_context *ctx, const sleet_window *window,
                                const void *config) {
    (void)config;
    return sleet_emit(ctx,
                      SLEET_VALUES(*window->key.items, sleet_timestamp(window->start),
                                   sleet_i64((int64_t)window->count), window->tuples[1].values[2]));
}

static void an_apply_function_gets_the_tuples_of_sessions_that_were_joined(void) {
    sleet_harness *h =
        start(timed, (sleet_window_config){.gap = SLEET_SECONDS(10), .apply = emit_bounds});
    push(h, "p", 16, 1);
    push(h, "p", 0, 2);
    push(h, "p", 8, 3);
    FINISH(h);
    CHECK_TAKE(h, "p,2024-01-01T00:00:00Z,3,3\n");
}

static void wrong_settings_are_refused(void) {
    const sleet_window_config configs[] = {
        {.gap = 1, .size = 1}, {.gap = 1, .count = 1}, {.gap = -1}, {.gap = 1, .slide = 1}};
    const char *const causes[] = {"or a gap", "or a gap", "`gap`", "slide goes with size"};
    for (size_t i = 0; i < sizeof configs / sizeof *configs; i++) {
        sleet_window_config config = configs[i];
        config.aggregates = aggregates;
        CHECK_CONTAINS(bolt_refusal(&(sleet_harness_config){
                           .bolt = {.type = &sleet_window_operator, .config = &config},
                           .inputs = {&timed, 1}}),
                       causes[i]);
    }
}

/* The model: what a table holds once it has merged all rows by their keys and starts. */

enum { KEYS = 3, TUPLES = 120, SECONDS = 400, SECOND_MIN = -SECONDS };

typedef struct session {
    int end, count, sum, first, last;
} session;

static struct {
    int key, second, watermark; /* the last is mirrored, as `second` is on a descending stream */
} tuples[TUPLES];
static const char *const names[KEYS] = {"a", "b", "c"};
static bool descending, live;

static int real_second(size_t tuple) {
    return descending ? -tuples[tuple].second : tuples[tuple].second;
}

static void feed(sleet_harness *h, size_t step) {
    const sleet_time watermark = at(descending ? -tuples[step].watermark : tuples[step].watermark);
    if (live)
        ADVANCE(h, SLEET_SECONDS(step % 7));
    else
        WATERMARK(h, 0, sleet_time_mirror(watermark, descending));
    push(h, names[tuples[step].key], real_second(step), (int)step);
}

static void add_to_model(session *table, int *start, size_t tuple, int gap) {
    const int second = real_second(tuple);
    if (*start < SECOND_MIN || second >= table[*start].end) {
        *start = second;
        table[second].first = (int)tuple;
    }
    session *open = &table[*start];
    *open =
        (session){second + gap, open->count + 1, open->sum + (int)tuple, open->first, (int)tuple};
}

static void check_key(const sleet_harness *h, int key, int gap, bool keeps_late) {
    session expected_room[2 * SECONDS] = {0}, merged_room[2 * SECONDS] = {0};
    session *expected = expected_room - SECOND_MIN, *merged = merged_room - SECOND_MIN;
    for (int second = SECOND_MIN, start = SECOND_MIN - 1; second < SECONDS; second++)
        for (size_t i = 0; i < TUPLES; i++)
            if (tuples[i].key == key && real_second(i) == second &&
                (keeps_late || tuples[i].second >= tuples[i].watermark))
                add_to_model(expected, &start, i, gap);

    for (size_t i = 0; i < sleet_harness_count(h, NULL); i++) {
        const sleet_tuple *row = sleet_harness_tuple(h, NULL, i);
        const sleet_value *cells = row->values;
        if (*cells[DEVICE].data != *names[key]) continue;
        session *stored = &merged[second_of(&cells[START])];
        CHECK(keeps_late || (!stored->count && cells[COUNT].i64 && !row->late_by));
        CHECK(stored->count || cells[COUNT].i64);
        *stored = (session){0};
        if (!cells[COUNT].i64) continue;
        int notes[2];
        for (size_t n = 0; n < 2; n++)
            notes[n] = (int)strtol(
                scratch_printf("%.*s", (int)cells[FIRST + n].size, cells[FIRST + n].data), NULL,
                10);
        *stored = (session){second_of(&cells[END]), (int)cells[COUNT].i64, (int)cells[SUM].i64,
                            notes[0], notes[1]};
    }
    CHECK(memcmp(expected_room, merged_room, sizeof merged_room) == 0);
}

static void sessions_agree_with_a_model(void) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        random_seed(seed);
        live = seed % 3 == 0;
        descending = !live && !random_below(3);
        const bool keeps_late = seed % 3 != 1;
        const int gap = 1 + (int)random_below(12), disorder = 1 + (int)random_below(60);
        for (int i = 0, watermark = -100; i < TUPLES; i++) {
            if (!random_below(3)) watermark = 2 * i - disorder / 2;
            tuples[i].key = (int)random_below(KEYS);
            tuples[i].second = 2 * i - (int)random_below((uint64_t)disorder);
            tuples[i].watermark = watermark;
        }
        sleet_harness_input input = timed;
        input.live = live;
        input.descending = descending;
        sleet_harness *h = start(
            input, (sleet_window_config){.gap = SLEET_SECONDS(gap),
                                         .late = keeps_late ? SLEET_LATE_KEEP : SLEET_LATE_REJECT});
        bolt_run_with_crashes(h, TUPLES, 1, 3, feed);
        for (int key = 0; key < KEYS; key++) check_key(h, key, gap, keeps_late);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_session_ends_after_a_gap),
        TEST(a_late_tuple_joins_two_sessions_that_have_left),
        TEST(an_apply_function_gets_the_tuples_of_sessions_that_were_joined),
        TEST(wrong_settings_are_refused),
        TEST(sessions_agree_with_a_model),
    };
    return RUN_SUITE("window sessions", cases, argc, argv);
}
