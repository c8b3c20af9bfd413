/* Keyed state, through the calls of <sleet/keyed.h> in running bolts. */
#include "support/bolt.h"
#include "tests/runtime/probe.h"

#include <inttypes.h>

static const sleet_fields *const by_key = SLEET_FIELDS("key");
static const sleet_harness_input timed = {.fields = SLEET_FIELDS("key", "ts"), .time = "ts"};

/* The bolt under test. Its config says what keyed state it opens, and what it does with a row. */

typedef struct subject_config {
    sleet_keyed_config keyed;
    sleet_status (*take)(sleet_context *ctx, int64_t *block, const sleet_tuple *in);
} subject_config;

static sleet_keyed *keyed; /* of the task that opened last, for the tests that have only one */

static sleet_keyed *keyed_of(const sleet_context *ctx) {
    return *(sleet_keyed **)sleet_state(ctx);
}

static int64_t number_of(const void *block) {
    return sleet_keyed_key(keyed, block).items->i64;
}

static int64_t *block_of(int64_t number) {
    int64_t *block = sleet_keyed_block(keyed, SLEET_VALUES(sleet_i64(number)));
    CHECK(block);
    return block;
}

static sleet_status subject_open(sleet_context *ctx) {
    sleet_keyed_config config = ((const subject_config *)sleet_config(ctx))->keyed;
    if (!config.key) config.key = by_key;
    if (!config.block_size) config.block_size = sizeof(int64_t);
    SLEET_TRY(sleet_keyed_open(ctx, &config, sleet_state(ctx)));
    keyed = keyed_of(ctx);
    return SLEET_OK;
}

static sleet_status subject_process(sleet_context *ctx, sleet_batch *in) {
    const subject_config *config = sleet_config(ctx);
    void *blocks[SLEET_BATCH_ROWS_MAX];
    SLEET_TRY(sleet_keyed_blocks(keyed_of(ctx), in, blocks));
    for (size_t row = 0; config->take && row < in->count; row++)
        SLEET_TRY(config->take(ctx, blocks[row], sleet_input_tuple(ctx, in, row)));
    return SLEET_OK;
}

static sleet_status subject_timer(sleet_context *ctx) {
    (void)ctx;
    for (void *block;
         (block = sleet_keyed_take_due(keyed, SLEET_WALL_TIMER, sleet_keyed_now(keyed)));)
        note("due%" PRId64, number_of(block));
    return SLEET_OK;
}

static sleet_status subject_save(sleet_context *ctx) {
    size_t cursor = 0;
    for (const int64_t *block; (block = sleet_keyed_next(keyed_of(ctx), &cursor));) {
        const sleet_values key = sleet_keyed_key(keyed_of(ctx), block);
        sleet_value record[3] = {sleet_i64(*block)};
        memcpy(record + 1, key.items, key.count * sizeof *record);
        SLEET_TRY(sleet_save(ctx, sleet_keyed_group(keyed_of(ctx), block),
                             (sleet_values){record, 1 + key.count}));
    }
    return SLEET_OK;
}

static sleet_status subject_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    int64_t *block =
        sleet_keyed_block(keyed_of(ctx), (sleet_values){record.items + 1, record.count - 1});
    CHECK(block);
    CHECK_INT(sleet_keyed_group(keyed_of(ctx), block), key_group);
    *block = record.items->i64;
    return SLEET_OK;
}

static const sleet_operator subject = {
    .name = "subject",
    .config_size = sizeof(subject_config),
    .state_size = sizeof(sleet_keyed *),
    .open = subject_open,
    .process_columns = subject_process,
    .timer = subject_timer,
    .save = subject_save,
    .restore = subject_restore,
};

static sleet_harness *start(subject_config config) {
    notes();
    const sleet_harness_input inputs[] = {timed, timed};
    return bolt_start(&(sleet_harness_config){.bolt = {.type = &subject, .config = &config},
                                              .inputs = {inputs, 2},
                                              .options = {.state = scratch_path("state")}});
}

static void give(sleet_harness *h, size_t input, int64_t key, sleet_time time) {
    PUSH(h, input, sleet_i64(key), sleet_timestamp(time));
}

/* Blocks */

static void set_to_seven(sleet_context *ctx, void *block) {
    (void)ctx;
    CHECK_INT(*(int64_t *)block, 0);
    *(int64_t *)block = 7;
}

static void a_block_starts_anew_and_stays_at_its_address(void) {
    enum { KEYS = 5000 };
    start((subject_config){.keyed = {.block_size = 24, .init = set_to_seven}});
    int64_t **blocks = scratch_alloc(KEYS * sizeof *blocks);
    for (int round = 0; round < 2; round++) {
        for (int64_t key = 0; key < KEYS; key++) {
            blocks[key] = block_of(key);
            CHECK((uintptr_t)blocks[key] % _Alignof(max_align_t) == 0);
            CHECK(blocks[key][0] == 7 && blocks[key][1] == 0 && blocks[key][2] == 0);
            blocks[key][0] = blocks[key][1] = blocks[key][2] = key;
        }
        CHECK(sleet_keyed_block(keyed, SLEET_VALUES(sleet_f64(3))) == blocks[3]);
        size_t cursor = 0, walked = 0;
        for (int64_t *block; (block = sleet_keyed_next(keyed, &cursor)); walked++) {
            CHECK(block == blocks[number_of(block)] && block[2] == number_of(block));
            sleet_keyed_remove(keyed, block);
        }
        CHECK_INT(walked, KEYS);
        CHECK_INT(sleet_keyed_count(keyed), 0);
    }
}

/* Ids. Two bolts in a row each forget every key at once, so ids are freed and given to other keys
 * while batches that have them wait between the two. */

enum { FLOOD_ROWS = 150000 };

static struct {
    uint64_t made, checked, batches_with_ids, batches_without;
    sleet_key_id greatest_id;
    sleet_batch own;
} flood;

static sleet_status make_new_keys(sleet_context *ctx) {
    for (size_t more = random_below(1500); more && flood.made < FLOOD_ROWS; more--) {
        char name[32];
        snprintf(name, sizeof name, "device-%" PRIu64, flood.made++);
        SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_text(name))));
    }
    return flood.made < FLOOD_ROWS ? SLEET_OK : SLEET_END;
}

/* It passes its input on, or every other time a batch of the keys that it writes. */
static sleet_status check_and_forget(sleet_context *ctx, sleet_batch *in) {
    sleet_keyed *own = keyed_of(ctx);
    const size_t count = in->count;
    ++*(in->keys.rows == count ? &flood.batches_with_ids : &flood.batches_without);
    void *blocks[SLEET_BATCH_ROWS_MAX];
    SLEET_TRY(sleet_keyed_blocks(own, in, blocks));
    SLEET_TRY(sleet_batch_start(&flood.own, 1, count));
    for (size_t row = 0; row < count; row++, flood.own.count++, flood.checked++) {
        const sleet_value key = sleet_batch_get(in, sleet_batch_column(in, 0), row);
        CHECK(sleet_value_equal(sleet_keyed_key(own, blocks[row]).items, &key));
        if (in->keys.ids[row] > flood.greatest_id) flood.greatest_id = in->keys.ids[row];
        SLEET_TRY(sleet_keyed_write_key(own, blocks[row], &flood.own));
        CHECK(sleet_owns_group(ctx, sleet_keyed_group(own, blocks[row])));
    }
    SLEET_TRY(sleet_emit_columns(ctx, random_below(2) ? in : &flood.own));
    for (size_t row = 0; row < count; row++) sleet_keyed_remove(own, blocks[row]);
    CHECK_INT(sleet_keyed_bytes(own), 0);
    return SLEET_OK;
}

static void ids_travel_between_bolts_and_are_used_again(void) {
    static const sleet_operator type = {.state_size = sizeof(sleet_keyed *),
                                        .open = subject_open,
                                        .process_columns = check_and_forget};
    static const subject_config config = {0};
    for (int tasks = 1; tasks <= 3; tasks += 2) {
        random_seed((uint64_t)tasks);
        memset(&flood, 0, sizeof flood);
        sleet_job *job =
            start_job(TOPOLOGY({.name = "keys", SLEET_SPOUT(make_new_keys), .fields = by_key},
                               {.name = "first",
                                .type = &type,
                                .config = &config,
                                .inputs = SLEET_INPUTS({.from = "keys"})},
                               {.name = "second",
                                .type = &type,
                                .config = &config,
                                .parallelism = tasks,
                                .inputs = SLEET_INPUTS({.from = "first", .fields = by_key})}),
                      NULL);
        CHECK_OK(sleet_job_finish(job, &test_error));
        sleet_batch_release(&flood.own);
        CHECK_INT(flood.checked, 2 * FLOOD_ROWS);
        CHECK(flood.greatest_id < 2 * SLEET_BATCH_ROWS_MAX);
        if (tasks == 1) CHECK(flood.batches_with_ids > flood.batches_without / 2);
    }
}

/* Timers in event time */

enum { MODEL_KEYS = 150, MODEL_TIMERS = 3 };

static struct {
    int64_t *blocks[MODEL_KEYS]; /* NULL for a key that is not there */
    sleet_time due[MODEL_KEYS][MODEL_TIMERS];
    uint64_t spread; /* of the times */
} model;

static void model_forget(size_t key) {
    model.blocks[key] = NULL;
    for (size_t timer = 0; timer < MODEL_TIMERS; timer++) model.due[key][timer] = SLEET_TIME_MAX;
}

static sleet_time model_first(size_t timer) {
    sleet_time first = SLEET_TIME_MAX;
    for (size_t key = 0; key < MODEL_KEYS; key++)
        if (model.due[key][timer] < first) first = model.due[key][timer];
    return first;
}

static sleet_time any_time(void) {
    if (random_below(50)) return (sleet_time)random_below(model.spread) - 3;
    return random_below(2) ? SLEET_TIME_MIN : SLEET_TIME_MAX;
}

static void set_or_remove(size_t key, size_t timer) {
    if (model.blocks[key] && random_below(5) == 0) {
        sleet_keyed_remove(keyed, model.blocks[key]);
        model_forget(key);
        return;
    }
    const sleet_time time = any_time();
    model.blocks[key] = block_of((int64_t)key);
    CHECK_OK(sleet_keyed_wake_by(keyed, model.blocks[key], timer, time));
    if (time < model.due[key][timer]) model.due[key][timer] = time;
}

/* It may stop before the last, and changes timers between the takes. */
static void take_some(size_t timer, sleet_time through) {
    for (size_t most = random_below(80); most; most--) {
        const sleet_time first = model_first(timer);
        const int64_t *block = sleet_keyed_take_due(keyed, timer, through);
        CHECK((block != NULL) == (first <= through && first != SLEET_TIME_MAX));
        if (!block) return;
        const size_t key = (size_t)number_of(block);
        CHECK(block == model.blocks[key] && model.due[key][timer] == first);
        model.due[key][timer] = SLEET_TIME_MAX;

        const int64_t *soon = sleet_keyed_upcoming(keyed, timer);
        if (soon) CHECK(model.due[number_of(soon)][timer] != SLEET_TIME_MAX);
        if (random_below(3) == 0) set_or_remove(key, timer);
        if (random_below(3) == 0) set_or_remove(random_below(MODEL_KEYS), timer);
    }
}

static void timers_agree_with_the_model(void) {
    start((subject_config){.keyed = {.timers = MODEL_TIMERS}});
    for (size_t key = 0; key < MODEL_KEYS; key++) model_forget(key);
    for (uint64_t seed = 1; seed <= 24; seed++) {
        random_seed(seed);
        model.spread = UINT64_C(2) << seed % 12;
        for (int step = 0; step < 300; step++) {
            const size_t timer = random_below(MODEL_TIMERS);
            for (size_t changes = random_below(100); changes; changes--)
                set_or_remove(random_below(MODEL_KEYS), timer);
            if (random_below(2)) CHECK_INT(sleet_keyed_first_due(keyed, timer), model_first(timer));
            if (random_below(2)) take_some(timer, any_time());
        }
    }
}

static void timers_that_never_come_due_leave_nothing_behind(void) {
    enum { KEPT = 100 };
    start((subject_config){.keyed = {.timers = 1}});
    for (int64_t key = 0; key < KEPT; key++)
        CHECK_OK(sleet_keyed_wake_by(keyed, block_of(key), 0, key / 3));
    for (int64_t key = KEPT; key < 50000; key++) {
        CHECK_OK(sleet_keyed_wake_by(keyed, block_of(key), 0, SLEET_SECONDS(key)));
        sleet_keyed_remove(keyed, block_of(key));
    }
    CHECK(sleet_keyed_bytes(keyed) < 1 << 20);
    for (int64_t key = 0; key < KEPT; key++)
        CHECK(sleet_keyed_take_due(keyed, 0, SLEET_TIME_MAX) == block_of(key));
    CHECK(!sleet_keyed_take_due(keyed, 0, SLEET_TIME_MAX));
}

/* Wall timers and expiry */

static sleet_status wake_after_its_time(sleet_context *ctx, int64_t *block, const sleet_tuple *in) {
    SLEET_TRY(sleet_keyed_wake_by(keyed, block, SLEET_WALL_TIMER,
                                  sleet_time_add(sleet_keyed_now(keyed), sleet_tuple_time(in))));
    return sleet_forward(ctx, in);
}

static void note_release(sleet_context *ctx, void *block) {
    (void)ctx;
    note("gone%" PRId64, number_of(block));
}

static bool has_a_number(sleet_context *ctx, void *block) {
    (void)ctx;
    return *(int64_t *)block != 0;
}

static void a_wall_timer_calls_the_operator_once(void) {
    sleet_harness *h = start((subject_config){{.wall_timer = true}, wake_after_its_time});
    give(h, 0, 1, SLEET_SECONDS(5));
    give(h, 0, 2, SLEET_SECONDS(9));
    give(h, 0, 2, SLEET_SECONDS(3));
    give(h, 0, 1, SLEET_SECONDS(7));
    bolt_let_pass(h, 2);
    CHECK_TEXT(notes(), "");
    bolt_let_pass(h, 1);
    CHECK_TEXT(notes(), "due2");
    give(h, 0, 3, SLEET_TIME_MIN);
    CHECK_TEXT(notes(), "due3");
    bolt_let_pass(h, 20);
    CHECK_TEXT(notes(), "due1");
}

static sleet_context *slow_sink;

static sleet_status start_paused(sleet_context *ctx) {
    sleet_input_pause(slow_sink = ctx, true);
    return SLEET_OK;
}

static sleet_status drop_rows(sleet_context *ctx, sleet_batch *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static void the_clock_stands_still_while_the_output_is_full(void) {
    static const sleet_operator sink = {.start = start_paused, .process_columns = drop_rows};
    static const subject_config config = {
        {.wall_timer = true, .expire_after = SLEET_SECONDS(20), .release = note_release},
        wake_after_its_time};
    sleet_job *job = start_job(
        TOPOLOGY({INLET("in")},
                 {.name = "keys",
                  .type = &subject,
                  .config = &config,
                  .inputs = SLEET_INPUTS({.from = "in"})},
                 {.name = "sink", .type = &sink, .inputs = SLEET_INPUTS({.from = "keys"})}),
        &(sleet_options){.credit_bytes = 1});
    push("in", 1, SLEET_SECONDS(10));
    pass_time(SLEET_SECONDS(4));
    const sleet_values row = SLEET_VALUES(sleet_i64(1), sleet_timestamp(SLEET_SECONDS(10)));
    while (sleet_inlet_push(inlet_named("in"), row, NULL) == SLEET_OK) settle();
    pass_time(SLEET_MINUTES(60));
    CHECK_INT(sleet_keyed_now(keyed), SLEET_SECONDS(4));

    sleet_input_pause(slow_sink, false);
    pass_time(SLEET_SECONDS(6) - 1);
    CHECK_TEXT(notes(), "");
    CHECK_INT(sleet_job_timeout(job), 1);
    pass_time(1);
    CHECK_TEXT(notes(), "due1");
    pass_time(SLEET_SECONDS(14) - 1);
    CHECK_TEXT(notes(), "");
    pass_time(1);
    CHECK_TEXT(notes(), "gone1");
}

static sleet_status keep_its_time(sleet_context *ctx, int64_t *block, const sleet_tuple *in) {
    (void)ctx;
    *block = sleet_tuple_time(in);
    return SLEET_OK;
}

static void a_silent_key_expires_unless_it_is_busy(void) {
    sleet_harness *h = start((subject_config){
        {.expire_after = SLEET_SECONDS(10), .is_busy = has_a_number, .release = note_release},
        keep_its_time});
    give(h, 0, 1, 0);
    give(h, 0, 2, 0);
    give(h, 0, 3, 1);
    int64_t *busy = block_of(3);
    bolt_let_pass(h, 9);
    give(h, 1, 2, 0);
    CHECK_TEXT(notes(), "");
    bolt_let_pass(h, 1);
    CHECK_TEXT(notes(), "gone1");
    *busy = 0;
    bolt_let_pass(h, 9);
    CHECK_TEXT(notes(), "gone2");
    bolt_let_pass(h, 1);
    CHECK_TEXT(notes(), "gone3");
    CHECK_INT(sleet_keyed_bytes(keyed), 0);

    give(h, 0, 4, 1);
    FINISH(h);
    CHECK_TEXT(notes(), "gone4");
}

/* Key clocks */

static sleet_status note_lateness(sleet_context *ctx, int64_t *block, const sleet_tuple *in) {
    (void)ctx;
    note("%" PRId64, sleet_keyed_observe(keyed, block, in->origin->input, sleet_tuple_time(in)));
    return SLEET_OK;
}

static void each_key_has_a_clock_for_each_input_that_has_not_ended(void) {
    sleet_harness *h = start((subject_config){{.key_clocks = true, .lateness = 5}, note_lateness});
    give(h, 0, 1, 100);
    give(h, 0, 1, 95);
    give(h, 0, 1, 92);
    give(h, 0, 2, 10);
    CHECK_INT(sleet_keyed_watermark(keyed, block_of(1)), SLEET_TIME_MIN);
    give(h, 1, 1, 50);
    CHECK_TEXT(notes(), "0 0 3 0 0");
    CHECK_INT(sleet_keyed_watermark(keyed, block_of(1)), 45);
    CHECK_INT(sleet_keyed_watermarks(keyed, block_of(1))[0], 95);

    CHECK_OK(sleet_harness_end(h, 1, &test_error));
    CHECK_INT(sleet_keyed_watermark(keyed, block_of(1)), 95);
    CHECK_INT(sleet_keyed_watermark(keyed, block_of(2)), 5);
    sleet_keyed_remove(keyed, block_of(1));
    CHECK_INT(sleet_keyed_watermark(keyed, block_of(1)), SLEET_TIME_MIN);
}

static void with_no_lateness_a_repeated_time_is_not_late(void) {
    sleet_harness *h =
        start((subject_config){{.key_clocks = true, .lateness = SLEET_NO_TIME}, note_lateness});
    give(h, 0, 1, 100);
    give(h, 0, 1, 100);
    give(h, 0, 1, 99);
    CHECK_TEXT(notes(), "0 0 1");
}

static void without_key_clocks_a_key_has_the_watermark_of_its_task(void) {
    sleet_harness *h = start((subject_config){0});
    WATERMARK(h, 0, 30);
    WATERMARK(h, 1, 20);
    CHECK_INT(sleet_keyed_watermark(keyed, block_of(1)), 20);
    CHECK(!sleet_keyed_watermarks(keyed, block_of(1)));
}

/* Memory and checkpoints */

static void free_buffer(sleet_context *ctx, void *block) {
    (void)ctx;
    const sleet_buffer *owned = block;
    sleet_keyed_resize(keyed, owned->data, owned->size, 0);
}

static void the_count_of_bytes_meets_the_limit_and_returns_to_zero(void) {
    enum { LIMIT = 100000, OWNED = 1000 };
    start((subject_config){.keyed = {.block_size = sizeof(sleet_buffer),
                                     .bytes_max = LIMIT,
                                     .timers = 2,
                                     .release = free_buffer}});
    int64_t keys = 0;
    for (; !sleet_keyed_is_over_limit(keyed); keys++) {
        sleet_buffer *owned = (sleet_buffer *)block_of(keys);
        owned->data = sleet_keyed_resize(keyed, sleet_keyed_resize(keyed, NULL, 0, 10), 10, OWNED);
        owned->size = OWNED;
        CHECK_OK(sleet_keyed_wake_by(keyed, owned, (size_t)keys % 2, keys));
    }
    CHECK(keys < LIMIT / OWNED && keys > LIMIT / OWNED / 2);
    const ptrdiff_t excess = (ptrdiff_t)sleet_keyed_bytes(keyed) - LIMIT;
    sleet_keyed_account(keyed, -excess);
    CHECK(!sleet_keyed_is_over_limit(keyed));
    sleet_keyed_account(keyed, excess);
    while (keys) sleet_keyed_remove(keyed, block_of(--keys));
    CHECK_INT(sleet_keyed_bytes(keyed), 0);

    static const char long_name[LIMIT];
    CHECK(sleet_keyed_block(keyed, SLEET_VALUES(sleet_binary(long_name, LIMIT))));
    CHECK(sleet_keyed_is_over_limit(keyed));
}

/* Says which keys have changed, and then saves them. */
static const char *changes(sleet_harness *h) {
    note(sleet_keyed_changed(keyed) ? "some" : "none");
    size_t cursor = 0;
    for (const void *block; (block = sleet_keyed_next(keyed, &cursor));)
        if (sleet_keyed_block_changed(keyed, block)) note("%" PRId64, number_of(block));
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    return notes();
}

static void it_knows_what_changed_since_the_last_save(void) {
    sleet_harness *h = start((subject_config){.keyed = {.timers = 1}});
    CHECK_TEXT(changes(h), "none");
    int64_t *one = block_of(1), *two = block_of(2);
    CHECK_OK(sleet_keyed_wake_by(keyed, two, 0, 5));
    CHECK_TEXT(changes(h), "some 1 2");
    CHECK(!sleet_keyed_take_due(keyed, 0, 4));
    CHECK_TEXT(changes(h), "none");
    give(h, 0, 1, 0);
    CHECK_TEXT(changes(h), "some 1");
    CHECK(sleet_keyed_take_due(keyed, 0, 5) == two);
    CHECK_TEXT(changes(h), "some 2");
    sleet_keyed_mark_changed(keyed, one);
    CHECK_TEXT(changes(h), "some 1");
    sleet_keyed_remove(keyed, one);
    CHECK_TEXT(changes(h), "some");
    CHECK_TEXT(changes(h), "none");
}

static sleet_status emit_count(sleet_context *ctx, int64_t *block, const sleet_tuple *in) {
    return sleet_emit(ctx, SLEET_VALUES(in->values[0], sleet_timestamp(++*block)));
}

/* The key is more than the partition, and the first input has no partition at all. */
static void blocks_follow_their_tuples_to_another_number_of_tasks(void) {
    enum { KEYS = 200, ROUNDS = 5 };
    const subject_config config = {{.key = SLEET_FIELDS("ts", "key")}, emit_count};
    const sleet_harness_input inputs[] = {timed, timed};
    sleet_harness *h = bolt_start(&(sleet_harness_config){
        .bolt = {.type = &subject,
                 .config = &config,
                 .parallelism = 2,
                 .inputs = SLEET_INPUTS({.from = "in0", .grouping = SLEET_BY_ALL},
                                        {.from = "in1", .fields = by_key})},
        .inputs = {inputs, 2},
        .options = {.state = scratch_path("state")}});
    for (size_t round = 0; round < ROUNDS; round++) {
        for (int key = 0; key < KEYS; key++)
            QUEUE(h, 1, sleet_i64(key / 2), sleet_timestamp(key % 2));
        bolt_restore(h, (int)(round * 3 % 7 + 1));
        CHECK_INT(sleet_harness_count(h, NULL), (round + 1) * KEYS);
        for (size_t i = 0; i < KEYS; i++)
            CHECK_INT(sleet_harness_tuple(h, NULL, round * KEYS + i)->values[1].time, round + 1);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_block_starts_anew_and_stays_at_its_address),
        TEST(ids_travel_between_bolts_and_are_used_again),
        TEST(timers_agree_with_the_model),
        TEST(timers_that_never_come_due_leave_nothing_behind),
        TEST(a_wall_timer_calls_the_operator_once),
        TEST(the_clock_stands_still_while_the_output_is_full),
        TEST(a_silent_key_expires_unless_it_is_busy),
        TEST(each_key_has_a_clock_for_each_input_that_has_not_ended),
        TEST(with_no_lateness_a_repeated_time_is_not_late),
        TEST(without_key_clocks_a_key_has_the_watermark_of_its_task),
        TEST(the_count_of_bytes_meets_the_limit_and_returns_to_zero),
        TEST(it_knows_what_changed_since_the_last_save),
        TEST(blocks_follow_their_tuples_to_another_number_of_tasks),
    };
    return RUN_SUITE("keyed", cases, argc, argv);
}
