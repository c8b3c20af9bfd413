/* The three ways to take and emit tuples give the same: singly, in batches, and in columns. */
#include "support/files.h"
#include "tests/runtime/probe.h"

enum { WIDTH = 3, ROWS_MAX = 400, CALLS = 60, TASKS_MAX = 3, TEXT_MAX = 200000 };

typedef enum way { SINGLY, IN_BATCHES, IN_COLUMNS, WAY_COUNT } way;

typedef struct shape {
    int filters, receivers;
    size_t key_width; /* of the fields in front; 0 for no grouping by fields */
    enum { ASCENDING, DESCENDING, TIMELESS } order;
    sleet_grouping grouping; /* of the receivers */
} shape;

static struct {
    way way;
    shape shape;
    uint64_t digests[TASKS_MAX], count, late_count;
    uint64_t sum, second_sum; /* of all tuples in any order, at each subscriber of the filter */
} run;

static sleet_batch columns; /* for the operator that is running */

static void release_columns(void *unused) {
    (void)unused;
    sleet_batch_release(&columns);
}

static sleet_job *start_run(const sleet_topology *topology) {
    test_defer(release_columns, NULL);
    return start_job(topology, NULL);
}

/* Emits rows that lie end to end, in the way of this run. */
static sleet_status emit_rows(sleet_context *ctx, const sleet_value *values, size_t width,
                              size_t count, const sleet_duration *late_by) {
    if (run.way == IN_BATCHES) return sleet_emit_batch(ctx, values, width, count, late_by);
    SLEET_TRY(sleet_batch_start(&columns, width, count));
    for (size_t row = 0; row < count; row++) {
        const sleet_emit_options options = {.late_by = late_by ? late_by[row] : 0};
        const sleet_value *first = values + row * width;
        SLEET_TRY(run.way == SINGLY ? sleet_emit_with(ctx, (sleet_values){first, width}, &options)
                                    : sleet_batch_append(&columns, first, options.late_by));
    }
    return sleet_emit_columns(ctx, &columns);
}

static sleet_value random_text(void) {
    static char text[TEXT_MAX + 26];
    for (size_t i = text[0] ? sizeof text : 0; i < sizeof text; i++) text[i] = (char)('a' + i % 26);
    const size_t most = random_below(50) ? 20 : random_below(30) ? 2000 : TEXT_MAX;
    const size_t offset = random_below(26);
    return sleet_string(text + offset, random_below(most));
}

static sleet_status declare_rows(sleet_context *ctx) {
    return sleet_declare_stream(ctx,
                                &(sleet_stream){.fields = SLEET_FIELDS("key", "ts", "text"),
                                                .time = run.shape.order == TIMELESS ? NULL : "ts",
                                                .descending = run.shape.order == DESCENDING});
}

static sleet_status make_rows(sleet_context *ctx) {
    int64_t *calls = sleet_state(ctx);
    if (++*calls > CALLS) return SLEET_END;
    static sleet_value values[ROWS_MAX * WIDTH];
    sleet_duration late_by[ROWS_MAX];
    const size_t count = random_below(ROWS_MAX);
    for (size_t row = 0; row < count; row++) {
        values[row * WIDTH] = random_below(4) ? random_text() : sleet_u64(random_below(9));
        const sleet_time time = *calls * 10 + (sleet_time)random_below(50);
        values[row * WIDTH + 1] =
            sleet_timestamp(sleet_time_mirror(time, run.shape.order == DESCENDING));
        values[row * WIDTH + 2] = random_below(4) ? sleet_null() : random_text();
        late_by[row] = random_below(10) ? 0 : (sleet_duration)random_below(10);
    }
    sleet_watermark_advance(ctx, *calls * 10 + 5);
    return emit_rows(ctx, values, WIDTH, count, late_by);
}

static sleet_status filter_rows(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    static bool keep[4096];
    CHECK(count <= sizeof keep);
    for (size_t i = 0; i < count; i++) keep[i] = in[i].values[1].time % 5;
    if (run.way == IN_BATCHES) return sleet_forward_batch(ctx, in, count, keep);
    for (size_t i = 0; i < count; i++)
        if (keep[i]) SLEET_TRY(sleet_forward(ctx, &in[i]));
    return SLEET_OK;
}

static sleet_status filter_columns(sleet_context *ctx, sleet_batch *in) {
    const sleet_column times = sleet_batch_column(in, 1);
    uint16_t kept[SLEET_BATCH_ROWS_MAX];
    size_t count = 0;
    for (size_t row = 0; row < in->count; row++)
        if ((sleet_time)times.words[row] % 5) kept[count++] = (uint16_t)row;
    sleet_batch_keep(in, kept, count);
    return sleet_emit_columns(ctx, in);
}

static uint64_t hash_of_tuple(const sleet_tuple *in) {
    return sleet_values_hash(sleet_tuple_values(in)) ^ (uint64_t)in->late_by;
}

/* Each task gets its tuples from one other, so their order is fixed. */
static sleet_status digest(sleet_context *ctx, const sleet_tuple *in) {
    if (run.shape.key_width && run.shape.grouping != SLEET_BY_PARTIAL_KEY)
        CHECK_INT(in->key_hash, sleet_values_hash((sleet_values){in->values, run.shape.key_width}));
    uint64_t *sum = &run.digests[sleet_task_index(ctx)];
    *sum = sleet_values_hash(SLEET_VALUES(sleet_u64(*sum), sleet_u64(in->key_hash),
                                          sleet_i64(in->late_by), in->values[0], in->values[1],
                                          in->values[2]));
    run.sum += hash_of_tuple(in);
    run.count++;
    run.late_count += in->late_by > 0;
    return SLEET_OK;
}

static sleet_status ignore(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static sleet_status add_up(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    run.second_sum += hash_of_tuple(in);
    return SLEET_OK;
}

static size_t choose_by_time(const void *config, sleet_values values, uint32_t task_count,
                             uint32_t *chosen) {
    (void)config;
    chosen[0] = (uint32_t)(values.items[1].u64 % task_count);
    return 1;
}

static uint64_t digest_of(way chosen, shape given, bool has_more_subscribers) {
    static const sleet_operator maker = {
        .declare = declare_rows, .state_size = sizeof(int64_t), .next = make_rows};
    static const sleet_operator by_rows = {.process_batch = filter_rows},
                                by_columns = {.process_columns = filter_columns};
    const sleet_fields in_front = {SLEET_FIELDS("key", "ts")->names, given.key_width};
    const sleet_fields *key = given.key_width ? &in_front : NULL;
    const sleet_component components[] = {
        {.name = "rows", .type = &maker},
        {.name = "filter",
         .type = chosen == IN_COLUMNS ? &by_columns : &by_rows,
         .inputs = SLEET_INPUTS({.from = "rows", .fields = key}),
         .parallelism = given.filters},
        {.name = "digest",
         SLEET_BOLT(digest),
         .inputs =
             SLEET_INPUTS({.from = "filter",
                           .fields = key,
                           .grouping = given.grouping,
                           .choose = given.grouping == SLEET_BY_CUSTOM ? choose_by_time : NULL}),
         .parallelism = given.receivers},
        {.name = "second", SLEET_BOLT(add_up), .inputs = SLEET_INPUTS({.from = "filter"})},
        {.name = "third", SLEET_BOLT(ignore), .inputs = SLEET_INPUTS({.from = "rows"})},
    };
    memset(&run, 0, sizeof run);
    run.way = chosen;
    run.shape = given;
    random_seed(1);
    const sleet_topology topology = {.components = {components, has_more_subscribers ? 5 : 3}};
    CHECK_OK(sleet_job_finish(start_run(&topology), &test_error));
    const uint64_t copies = given.grouping == SLEET_BY_ALL ? TASKS_MAX : 1;
    CHECK(run.count > 5000 && run.late_count > 500);
    CHECK_INT(count_of("filter", "emitted") * copies, run.count);
    if (has_more_subscribers) CHECK_INT(run.second_sum * copies, run.sum);
    crash_job();
    return run.digests[0] + 3 * run.digests[1] + 5 * run.digests[2];
}

static void every_way_gives_the_same_tuples(void) {
    static const shape shapes[] = {
        {1, 1, 1, ASCENDING, SLEET_BY_FIELDS},
        {1, TASKS_MAX, 1, ASCENDING, SLEET_BY_FIELDS},
        {TASKS_MAX, TASKS_MAX, 1, ASCENDING, SLEET_BY_FIELDS},
        {1, 1, 0, DESCENDING, SLEET_BY_DEFAULT},
        {TASKS_MAX, TASKS_MAX, 2, DESCENDING, SLEET_BY_FIELDS},
        {1, TASKS_MAX, 2, TIMELESS, SLEET_BY_FIELDS},
        {1, TASKS_MAX, 0, ASCENDING, SLEET_BY_SHUFFLE},
        {1, TASKS_MAX, 0, ASCENDING, SLEET_BY_LOCAL_OR_SHUFFLE},
        {1, TASKS_MAX, 1, ASCENDING, SLEET_BY_PARTIAL_KEY},
        {1, TASKS_MAX, 0, ASCENDING, SLEET_BY_ALL},
        {1, TASKS_MAX, 0, ASCENDING, SLEET_BY_GLOBAL},
        {1, TASKS_MAX, 0, ASCENDING, SLEET_BY_DIRECT},
        {1, TASKS_MAX, 0, ASCENDING, SLEET_BY_CUSTOM},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        const uint64_t expected = digest_of(SINGLY, shapes[i], true);
        for (way chosen = SINGLY; chosen < WAY_COUNT; chosen++)
            CHECK_INT(digest_of(chosen, shapes[i], false), expected);
        CHECK_INT(digest_of(IN_COLUMNS, shapes[i], true), expected);
    }
}

/* Rows at fault */

static sleet_status emit_a_timeless_row(sleet_context *ctx) {
    const sleet_value times[] = {sleet_timestamp(1), sleet_timestamp(2), sleet_i64(3)};
    return emit_rows(ctx, times, 1, 3, NULL);
}

static void a_schema_error_inside_a_batch_fails_the_job(void) {
    for (run.way = SINGLY; run.way < WAY_COUNT; run.way++) {
        sleet_job *job = start_run(TOPOLOGY(
            {.name = "rows",
             SLEET_SPOUT(emit_a_timeless_row),
             .fields = SLEET_FIELDS("ts"),
             .time = "ts"},
            {.name = "out", SLEET_BOLT(ignore), .inputs = SLEET_INPUTS({.from = "rows"})}));
        CHECK_STATUS(sleet_job_finish(job, &test_error), SLEET_ERR_TYPE);
        CHECK_CONTAINS(test_error.message, "the time field \"ts\" holds");
        if (run.way != IN_COLUMNS) CHECK_INT(count_of("rows", "emitted"), 2);
    }
}

static sleet_status emit_ever_larger_rows(sleet_context *ctx) {
    enum { HALF = SLEET_TUPLE_BYTES_MAX / 2 };
    const char *zeros = sleet_config(ctx);
    const sleet_value rows[4][2] = {
        {sleet_binary(zeros, 1), sleet_null()},
        {sleet_binary(zeros, HALF), sleet_binary(zeros, HALF)},
        {sleet_binary(zeros, HALF), sleet_binary(zeros, HALF + 1)},
        {sleet_binary(zeros, 2), sleet_null()},
    };
    CHECK_STATUS(emit_rows(ctx, (const sleet_value *)rows, 2, 4, NULL), SLEET_ERR_LIMIT);
    return SLEET_END;
}

static sleet_status note_size(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    note("%u", in->values[0].size + in->values[1].size);
    return SLEET_OK;
}

static void the_size_limit_is_on_each_row(void) {
    const char *zeros = scratch_alloc(SLEET_TUPLE_BYTES_MAX / 2 + 1);
    for (run.way = SINGLY; run.way < WAY_COUNT; run.way++) {
        sleet_job *job = start_run(TOPOLOGY(
            {.name = "rows",
             SLEET_SPOUT(emit_ever_larger_rows),
             .config = zeros,
             .fields = SLEET_FIELDS("a", "b")},
            {.name = "out", SLEET_BOLT(note_size), .inputs = SLEET_INPUTS({.from = "rows"})}));
        CHECK_OK(sleet_job_finish(job, &test_error));
        CHECK_TEXT(notes(), "1 16777216");
    }
}

/* Lateness */

static sleet_status emit_late_rows(sleet_context *ctx) {
    for (size_t i = 0; i < *(const size_t *)sleet_config(ctx); i++)
        SLEET_TRY(sleet_emit_with(ctx, SLEET_VALUES(sleet_i64(1), sleet_timestamp(5)),
                                  &(sleet_emit_options){.late_by = 7}));
    return SLEET_END;
}

static sleet_status remake_row(sleet_context *ctx, const sleet_tuple *in) {
    return emit_rows(ctx, in->values, 2, 1, NULL);
}

static sleet_status remake_rows(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    for (size_t i = 0; i < count; i++) SLEET_TRY(remake_row(ctx, &in[i]));
    return SLEET_OK;
}

static const char *remade(sleet_operator type, size_t count) {
    sleet_job *job = start_run(
        TOPOLOGY({.name = "rows",
                  SLEET_SPOUT(emit_late_rows),
                  .config = &count,
                  .fields = SLEET_FIELDS("key", "ts"),
                  .time = "ts"},
                 {.name = "remake", .type = &type, .inputs = SLEET_INPUTS({.from = "rows"})},
                 {.name = "out", .type = &probe, .inputs = SLEET_INPUTS({.from = "remake"})}));
    CHECK_OK(sleet_job_finish(job, &test_error));
    crash_job();
    return notes();
}

static void lateness_is_inherited_in_process_alone_whatever_the_size_of_the_batch(void) {
    for (run.way = SINGLY; run.way < WAY_COUNT; run.way++) {
        CHECK_TEXT(remade((sleet_operator){.process_batch = remake_rows}, 1), "1@5 end0 end");
        CHECK_TEXT(remade((sleet_operator){.process_batch = remake_rows}, 2), "1@5 1@5 end0 end");
        CHECK_TEXT(remade((sleet_operator){.process = remake_row}, 2), "1@5-7 1@5-7 end0 end");
    }
}

/* Holds and NACKs. A tuple is a number, which tells what the bolt does with it. */

enum { NUMBERS = 700, SINK_FAILS_EVERY = 7 };
enum { FORWARD, DROP, NACK, HOLD, HOLD_AND_FAIL, FATE_COUNT };

static struct {
    sleet_hold *holds[NUMBERS];
    uint64_t emitted;
    int acks[NUMBERS], fails[NUMBERS], arrivals[NUMBERS];
} numbers;

/* The last hundred are not tracked. */
static bool is_tracked(uint64_t number) {
    return number < NUMBERS - 100;
}

static sleet_status emit_number(sleet_context *ctx) {
    if (numbers.emitted == NUMBERS) return SLEET_END;
    const uint64_t number = numbers.emitted++;
    return sleet_emit_with(
        ctx, SLEET_VALUES(sleet_u64(number)),
        &(sleet_emit_options){.message_id = is_tracked(number) ? number + 1 : 0});
}

static sleet_status count_ack(sleet_context *ctx, uint64_t message_id) {
    (void)ctx;
    numbers.acks[message_id - 1]++;
    return SLEET_OK;
}

static sleet_status count_fail(sleet_context *ctx, uint64_t message_id) {
    (void)ctx;
    numbers.fails[message_id - 1]++;
    return SLEET_OK;
}

static sleet_status sort_row(sleet_context *ctx, const sleet_tuple *in) {
    const uint64_t number = in->values->u64;
    switch (number % FATE_COUNT) {
    case FORWARD: return sleet_forward(ctx, in);
    case DROP: return SLEET_OK;
    case NACK: return SLEET_NACK;
    default: return sleet_hold_take(ctx, in, &numbers.holds[number]);
    }
}

static sleet_status sort_columns(sleet_context *ctx, sleet_batch *in) {
    if (sleet_job_mode(ctx) == SLEET_ACKED) CHECK_INT(in->count, 1);
    uint16_t failed[SLEET_BATCH_ROWS_MAX];
    size_t failed_count = 0;
    SLEET_TRY(sleet_batch_start(&columns, 1, in->count));
    for (size_t row = 0; row < in->count; row++) {
        const sleet_tuple *tuple = sleet_input_tuple(ctx, in, row);
        const uint64_t number = tuple->values->u64, fate = number % FATE_COUNT;
        if (fate == FORWARD) SLEET_TRY(sleet_batch_append(&columns, tuple->values, 0));
        if (fate == NACK) failed[failed_count++] = (uint16_t)row;
        if (fate >= HOLD) SLEET_TRY(sleet_hold_take(ctx, tuple, &numbers.holds[number]));
    }
    SLEET_TRY(sleet_emit_columns(ctx, columns.count == in->count ? in : &columns));
    sleet_batch_keep(in, failed, failed_count);
    CHECK(!sleet_input_tuple(ctx, in, failed_count));
    return failed_count ? SLEET_NACK : SLEET_OK;
}

static sleet_status emit_held(sleet_context *ctx, sleet_hold *hold) {
    const sleet_values values = sleet_tuple_values(sleet_hold_tuple(hold));
    if (run.way != IN_COLUMNS)
        return sleet_emit_with(ctx, values,
                               &(sleet_emit_options){.anchors = &hold, .anchor_count = 1});
    SLEET_TRY(sleet_batch_start(&columns, 1, 1));
    SLEET_TRY(sleet_batch_append(&columns, values.items, 0));
    return sleet_hold_emit_columns(ctx, hold, &columns);
}

static sleet_status end_holds(sleet_context *ctx) {
    for (size_t number = 0; number < NUMBERS; number++) {
        sleet_hold *hold = numbers.holds[number];
        if (!hold) continue;
        numbers.holds[number] = NULL;
        if (number % FATE_COUNT == HOLD) SLEET_TRY(emit_held(ctx, hold));
        SLEET_TRY(number % FATE_COUNT == HOLD ? sleet_hold_ack(ctx, hold)
                                              : sleet_hold_fail(ctx, hold, NULL));
    }
    return SLEET_OK;
}

static sleet_status fail_some(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    numbers.arrivals[in->values->u64]++;
    return in->values->u64 % SINK_FAILS_EVERY ? SLEET_OK : SLEET_NACK;
}

static void check_fates(way chosen, bool acked) {
    static const sleet_operator spout = {.next = emit_number, .ack = count_ack, .fail = count_fail},
                                by_rows = {.process = sort_row, .flush = end_holds},
                                by_columns = {.process_columns = sort_columns, .flush = end_holds};
    run.way = chosen;
    memset(&numbers, 0, sizeof numbers);
    sleet_job *job = start_run(&(sleet_topology){
        .components = SLEET_COMPONENTS(
            {.name = "numbers", .type = &spout, .fields = SLEET_FIELDS("number")},
            {.name = "sort",
             .type = chosen == IN_COLUMNS ? &by_columns : &by_rows,
             .inputs = SLEET_INPUTS({.from = "numbers"})},
            {.name = "sink", SLEET_BOLT(fail_some), .inputs = SLEET_INPUTS({.from = "sort"})}),
        .acked = acked});
    CHECK_OK(sleet_job_finish(job, &test_error));

    size_t set_aside = 0;
    for (size_t number = 0; number < NUMBERS; number++) {
        const size_t fate = number % FATE_COUNT;
        const bool arrives = fate == FORWARD || fate == HOLD, is_failed = !arrives && fate != DROP;
        const bool can_fail = acked && is_tracked(number);
        const bool fails = can_fail && (is_failed || (arrives && number % SINK_FAILS_EVERY == 0));
        CHECK_INT(numbers.arrivals[number], arrives);
        CHECK_INT(numbers.fails[number], fails);
        CHECK_INT(numbers.acks[number], is_tracked(number) && !fails);
        set_aside += is_failed && !can_fail;
    }
    CHECK_INT(count_of("sort", "failed"), set_aside);
}

static void holds_and_nacks_end_the_same_way_in_columns(void) {
    for (int acked = 0; acked < 2; acked++) {
        check_fates(SINGLY, acked);
        check_fates(IN_COLUMNS, acked);
    }
}

static sleet_status drop_and_nack(sleet_context *ctx, sleet_batch *in) {
    (void)ctx;
    sleet_batch_keep(in, NULL, 0);
    return SLEET_NACK;
}

static void a_nack_spares_the_rows_that_were_dropped_in_acked_mode_too(void) {
    static const size_t count = 3;
    sleet_job *job = start_run(&(sleet_topology){
        .components = SLEET_COMPONENTS({.name = "rows",
                                        SLEET_SPOUT(emit_late_rows),
                                        .config = &count,
                                        .fields = SLEET_FIELDS("key", "ts")},
                                       {.name = "drop",
                                        .type = &(sleet_operator){.process_columns = drop_and_nack},
                                        .inputs = SLEET_INPUTS({.from = "rows"})}),
        .acked = true});
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_INT(count_of("drop", "received"), count);
    CHECK_INT(count_of("drop", "failed"), 0);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(every_way_gives_the_same_tuples),
        TEST(a_schema_error_inside_a_batch_fails_the_job),
        TEST(the_size_limit_is_on_each_row),
        TEST(lateness_is_inherited_in_process_alone_whatever_the_size_of_the_batch),
        TEST(holds_and_nacks_end_the_same_way_in_columns),
        TEST(a_nack_spares_the_rows_that_were_dropped_in_acked_mode_too),
    };
    return RUN_SUITE("batch emit", cases, argc, argv);
}
