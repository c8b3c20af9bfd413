/* Random joins against the model: every option, with random watermarks, batches and restores. */
#include "model.h"
#include "rig.h"

#include <sleet/text.h>

enum {
    KEYS_MAX = 40,
    FIRST_VALUE = 3
}; /* a reading's fields are site, device, ts and its values */

static const char *const field_names[] = {"site", "device", "ts", "x", "y", "z"};
static const char *const input_names[] = {"a", "b", "c"};
static const sleet_fields *const whole_key = SLEET_FIELDS("site", "device");

typedef struct trial {
    model world;
    sleet_fill fills[MODEL_COLUMNS];
    sleet_series series[MODEL_INPUTS];
    sleet_fields fields, value_fields;
    bool descending, restores, live, asof, keeps_late;
    sleet_harness *rig;
    size_t rows_seen;
    sleet_time passed_on; /* the join's output watermark when those rows had been seen */
} trial;

static trial current;

static bool one_in(uint64_t chances) {
    return random_below(chances) == 0;
}

static sleet_duration maybe_up_to(uint64_t most) {
    return one_in(2) ? 0 : 1 + (sleet_duration)random_below(most);
}

/* Making a trial */

static sleet_value site_of(size_t key) {
    return sleet_i64((int64_t)key % 3);
}

/* Some are short enough for a slot, and some spill. */
static sleet_value device_of(size_t key) {
    return sleet_string("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", key / 3 * 3);
}

static sleet_value random_value(void) {
    switch (random_below(12)) {
    case 0:
    case 1:
    case 2: return sleet_null();
    case 3: return device_of(random_below(KEYS_MAX));
    case 4: return sleet_bool(one_in(2));
    case 5: return sleet_f64((double)random_below(1000) / 8);
    default: return sleet_i64((int64_t)random_below(1000) - 500);
    }
}

static void choose_fills(trial *t) {
    const model *world = &t->world;
    const bool fills = !one_in(3);
    for (size_t i = 0; i < world->input_count * world->width; i++) {
        const char *series = input_names[i / world->width];
        sleet_fill *fill = &t->fills[i];
        fill->column = world->width == 1 ? series
                                         : scratch_printf("%s.%s", series,
                                                          t->value_fields.names[i % world->width]);
        fill->method = fills ? (sleet_fill_method)random_below(4) : SLEET_FILL_NONE;
        fill->max_gap = maybe_up_to(20);
        if (fill->method == SLEET_FILL_CONSTANT) fill->constant = sleet_text("no reading at all");
    }
}

static void choose_join(trial *t) {
    model *world = &t->world;
    const bool keyed = !one_in(6);
    world->input_count = 1 + random_below(MODEL_INPUTS);
    world->width = 1 + random_below(MODEL_WIDTH);
    world->key_count = keyed ? 1 + random_below(one_in(3) ? KEYS_MAX : 4) : 1;
    t->descending = one_in(4);
    t->fields = (sleet_fields){field_names, FIRST_VALUE + world->width};
    t->value_fields = (sleet_fields){field_names + FIRST_VALUE, world->width};
    for (size_t i = 0; i < world->input_count; i++) t->series[i].values = &t->value_fields;
    choose_fills(t);
    world->join = (sleet_time_join_config){
        .key = keyed ? whole_key : NULL,
        .series = {t->series, world->input_count},
        .kind = one_in(2) ? SLEET_JOIN_OUTER : (sleet_join_kind)random_below(3),
        .tolerance = maybe_up_to(8),
        .fills = {t->fills, world->input_count * world->width},
        .mark_filled = one_in(2),
        .ties = !t->live && one_in(5) ? SLEET_TIES_ALL : SLEET_TIES_LAST,
        .key_clocks = one_in(3),
        .late = t->keeps_late ? SLEET_LATE_KEEP : SLEET_LATE_DEFAULT};
    if (t->asof) {
        world->join.kind = SLEET_JOIN_ASOF;
        world->join.max_gap = maybe_up_to(20);
        world->join.tolerance = 0;
        world->join.fills.count = 0;
    }
    if (!world->join.key_clocks) return;
    world->join.lateness = maybe_up_to(12);
    if (t->live) world->join.max_wait = SLEET_SECONDS(maybe_up_to(8));
}

static void choose_readings(model *world) {
    sleet_time now[MODEL_INPUTS] = {-50, -50, -50};
    sleet_time watermarks[MODEL_INPUTS] = {SLEET_TIME_MIN, SLEET_TIME_MIN, SLEET_TIME_MIN};
    const uint64_t density = 1 + random_below(6), disorder = 1 + random_below(10);
    world->reading_count = random_below(MODEL_READINGS);
    for (size_t i = 0, input = 0; i < world->reading_count; i++) {
        if (one_in(5)) input = random_below(world->input_count);
        if (one_in(density)) now[input] += one_in(30) ? 25 : 1;
        const sleet_time watermark = now[input] - (sleet_time)random_below(2 * disorder);
        if (one_in(6) && watermark > watermarks[input]) watermarks[input] = watermark;
        model_reading *reading = &world->readings[i];
        *reading = (model_reading){.input = input,
                                   .key = random_below(world->key_count),
                                   .time = now[input] - (sleet_time)random_below(disorder),
                                   .source_watermark = watermarks[input]};
        for (size_t v = 0; v < world->width; v++) reading->values[v] = random_value();
    }
}

static void start(trial *t) {
    const model *world = &t->world;
    const sleet_fields *part_of_key = SLEET_FIELDS("site");
    const sleet_fields *partition = world->join.key && one_in(3) ? part_of_key : NULL;
    sleet_harness_input sources[MODEL_INPUTS];
    sleet_input inputs[MODEL_INPUTS];
    for (size_t i = 0; i < world->input_count; i++) {
        sources[i] = (sleet_harness_input){.name = input_names[i],
                                           .fields = &t->fields,
                                           .time = "ts",
                                           .descending = t->descending,
                                           .idle_after = t->live ? SLEET_SECONDS(3) : 0};
        inputs[i] = (sleet_input){.from = input_names[i], .fields = partition};
    }
    remove_tree(scratch_path("state"));
    const sleet_harness_config config = {
        .bolt = {.type = &sleet_time_join_operator,
                 .config = &world->join,
                 .inputs = {inputs, world->input_count},
                 .parallelism = world->join.key ? 1 + (int)random_below(3) : 1},
        .inputs = {sources, world->input_count},
        .options = {.state = t->restores ? scratch_path("state") : NULL,
                    .credit_bytes = one_in(3) ? 1 : 0,
                    .log_level = SLEET_LOG_WARNING}};
    CHECK_OK(sleet_harness_new(&config, &t->rig, &test_error));
}

/* Feeding it */

static void write_tuple(const trial *t, const model_reading *reading, sleet_value *values) {
    values[0] = site_of(reading->key);
    values[1] = device_of(reading->key);
    values[2] = sleet_timestamp(sleet_time_mirror(reading->time, t->descending));
    memcpy(values + FIRST_VALUE, reading->values, sizeof reading->values);
}

static void check_no_row_is_behind_the_watermark(trial *t) {
    for (; t->rows_seen < sleet_harness_count(t->rig, NULL); t->rows_seen++) {
        const sleet_tuple *row = sleet_harness_tuple(t->rig, NULL, t->rows_seen);
        if ((t->live || t->keeps_late) && row->late_by) continue; /* check_order counts these */
        CHECK(sleet_time_mirror(sleet_tuple_time(row), t->descending) >= t->passed_on);
        CHECK_INT(row->late_by, 0);
    }
    t->passed_on = sleet_harness_output_watermark(t->rig);
}

static void feed(trial *t, size_t from, size_t to) {
    for (size_t i = from; i < to; i++) {
        const model_reading *reading = &t->world.readings[i];
        const model_reading *before = i > from ? reading - 1 : NULL;
        if (!before || before->input != reading->input ||
            before->source_watermark != reading->source_watermark)
            CHECK_OK(sleet_harness_watermark(t->rig, reading->input, reading->source_watermark,
                                             &test_error));
        if (t->live && one_in(10))
            CHECK_OK(sleet_harness_advance(t->rig, SLEET_SECONDS(maybe_up_to(4)), &test_error));
        sleet_value values[FIRST_VALUE + MODEL_WIDTH];
        write_tuple(t, reading, values);
        CHECK_OK(sleet_harness_queue(t->rig, reading->input,
                                     (sleet_values){values, t->fields.count}, &test_error));
        check_no_row_is_behind_the_watermark(t);
    }
}

static void feed_with_crashes(trial *t) {
    const size_t count = t->world.reading_count;
    size_t saved = 0;
    for (int crash = 0; t->restores && crash < 2; crash++) {
        const size_t next = saved + random_below(count - saved + 1);
        feed(t, saved, next);
        saved = next;
        CHECK_OK(sleet_harness_checkpoint(t->rig, &test_error));
        feed(t, saved, saved + random_below(count - saved + 1) / 4);
        const int tasks = t->world.join.key ? 1 + (int)random_below(5) : 1;
        CHECK_OK(sleet_harness_restart(t->rig, tasks, &test_error));
        t->rows_seen = sleet_harness_count(t->rig, NULL);
        t->passed_on = SLEET_TIME_MIN;
    }
    feed(t, saved, count);
}

/* Checking it */

static size_t key_of_row(const trial *t, const sleet_tuple *row) {
    return t->world.join.key ? (size_t)row->values[0].i64 + row->values[1].size : 0;
}

static void check_row(const trial *t, const sleet_tuple *row, const model_row *expected) {
    const sleet_time_join_config *join = &t->world.join;
    CHECK_INT(key_of_row(t, row), expected->key);
    CHECK_INT(sleet_time_mirror(sleet_tuple_time(row), t->descending), expected->time);
    const sleet_value *cells = row->values + sleet_fields_count(join->key) + 1;
    const size_t width = t->world.input_count * t->world.width;
    const sleet_value *mark = cells + width;
    for (size_t i = 0; i < width; i++) {
        CHECK(sleet_value_equal(&cells[i], &expected->filled[i]));
        if (t->asof || !join->mark_filled || t->fills[i].method == SLEET_FILL_NONE) continue;
        CHECK_INT(mark++->u64, expected->real[i].type != expected->filled[i].type);
    }
    CHECK_INT(sleet_tuple_size(row), mark - row->values);
}

/* Late rows leave in the order of their readings, but the inputs may take turns in any way. */
static void check_late_row(trial *t, const sleet_tuple *row) {
    model *world = &t->world;
    const sleet_values cells = {row->values + sleet_fields_count(world->join.key) + 1,
                                world->input_count * world->width};
    for (model_row *each = world->late_rows; each < world->late_rows + world->late_row_count;
         each++)
        if (each->key == key_of_row(t, row) &&
            each->time == sleet_time_mirror(sleet_tuple_time(row), t->descending) &&
            sleet_values_equal(cells, (sleet_values){each->real, cells.count})) {
            check_row(t, row, each);
            *each = world->late_rows[--world->late_row_count];
            return;
        }
    fail_test(__FILE__, __LINE__, "a late row that the model lacks");
}

static void check_rows(trial *t) {
    const model *world = &t->world;
    const size_t count = sleet_harness_count(t->rig, NULL);
    CHECK_INT(count, world->row_count + world->late_row_count);
    const model_row *expected = world->rows;
    for (size_t key = 0; key < world->key_count; key++)
        for (size_t i = 0; i < count; i++) {
            const sleet_tuple *row = sleet_harness_tuple(t->rig, NULL, i);
            if (key_of_row(t, row) != key) continue;
            if (row->late_by)
                check_late_row(t, row);
            else
                check_row(t, row, expected++);
        }
    CHECK_INT(expected - world->rows, world->row_count);
}

/* The text of the reading's reject, hashed with its source. Only a late one has all its fields. */
static uint64_t reject_hash(const trial *t, const model_reading *reading) {
    const size_t skipped = t->world.join.key || strcmp(reading->fate, "late") == 0 ? 0 : 2;
    const sleet_fields fields = {field_names + skipped, t->fields.count - skipped};
    sleet_value values[FIRST_VALUE + MODEL_WIDTH];
    write_tuple(t, reading, values);
    sleet_buffer text = {0};
    CHECK_OK(sleet_values_to_json(&fields, values + skipped, &text));
    const uint64_t hash = sleet_values_hash(
        SLEET_VALUES(sleet_text(input_names[reading->input]), sleet_string(text.data, text.size)));
    sleet_buffer_release(&text);
    return hash;
}

static void check_fate(const trial *t, const char *fate) {
    size_t count = 0;
    uint64_t expected = 0, actual = 0;
    for (size_t i = 0; i < t->world.reading_count; i++) {
        if (strcmp(t->world.readings[i].fate, fate) != 0) continue;
        count++;
        expected += reject_hash(t, &t->world.readings[i]);
    }
    CHECK_COUNTER(t->rig, fate, count);
    for (size_t i = 0; i < sleet_harness_count(t->rig, fate); i++) {
        const sleet_tuple *reject = sleet_harness_tuple(t->rig, fate, i);
        actual += sleet_values_hash(
            SLEET_VALUES(*sleet_tuple_named(reject, "source"), *sleet_tuple_named(reject, "text")));
    }
    CHECK_INT(actual, expected);
}

/* What the wall clock cuts short depends on timing, but each key's rows stay in order, other
 * than those of readings that came after the wait. */
static void check_order(const trial *t) {
    sleet_time last[KEYS_MAX];
    for (size_t key = 0; key < KEYS_MAX; key++) last[key] = SLEET_TIME_MIN;
    size_t late_rows = 0;
    for (size_t i = 0; i < sleet_harness_count(t->rig, NULL); i++) {
        const sleet_tuple *row = sleet_harness_tuple(t->rig, NULL, i);
        const sleet_time time = sleet_time_mirror(sleet_tuple_time(row), t->descending);
        late_rows += row->late_by > 0;
        if (row->late_by) continue;
        CHECK(time > last[key_of_row(t, row)] ||
              (t->world.join.ties == SLEET_TIES_ALL && time == last[key_of_row(t, row)]));
        last[key_of_row(t, row)] = time;
    }
    CHECK_COUNTER(t->rig, "late_rows", late_rows);
}

static void free_rig(void *what) {
    trial *t = what;
    sleet_harness_free(t->rig);
    t->rig = NULL;
}

static void run_trials(uint64_t first_seed, uint64_t count, const trial *kind) {
    trial *t = &current;
    test_defer(free_rig, t);
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        random_seed(seed);
        *t = *kind;
        t->passed_on = SLEET_TIME_MIN;
        choose_join(t);
        choose_readings(&t->world);
        start(t);
        feed_with_crashes(t);
        finish(t->rig);
        check_no_row_is_behind_the_watermark(t);
        CHECK_COUNTER(t->rig, "received", t->world.reading_count);
        check_order(t);
        if (!t->live) {
            model_run(&t->world);
            check_rows(t);
            check_fate(t, "late");
            check_fate(t, "overwritten");
            check_fate(t, "unmatched");
        }
        free_rig(t);
    }
}

static void test_agrees_with_the_model(void) {
    run_trials(0, 200, &(trial){0});
}

static void test_agrees_with_the_model_across_restores(void) {
    run_trials(1000, 80, &(trial){.restores = true});
}

static void test_idleness_and_max_wait_keep_the_order_and_the_account(void) {
    run_trials(2000, 60, &(trial){.live = true});
    run_trials(3000, 20, &(trial){.live = true, .restores = true});
    run_trials(3500, 20, &(trial){.live = true, .restores = true, .asof = true});
}

static void test_as_of_agrees_with_the_model(void) {
    run_trials(4000, 60, &(trial){.asof = true});
    run_trials(5000, 30, &(trial){.asof = true, .restores = true});
}

static void test_late_readings_that_are_kept_agree_with_the_model(void) {
    run_trials(6000, 60, &(trial){.keeps_late = true});
    run_trials(7000, 15, &(trial){.keeps_late = true, .restores = true});
    run_trials(8000, 15, &(trial){.keeps_late = true, .restores = true, .asof = true});
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_agrees_with_the_model),
        TEST(test_agrees_with_the_model_across_restores),
        TEST(test_as_of_agrees_with_the_model),
        TEST(test_late_readings_that_are_kept_agree_with_the_model),
        TEST(test_idleness_and_max_wait_keep_the_order_and_the_account),
    };
    return RUN_SUITE("join_model", cases, argc, argv);
}
