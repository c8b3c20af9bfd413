/* The batch calls against the single ones, and both against a stream with a second subscriber, on
 * which no tuple takes the lane. */
#include "tests/runtime/probe.h"

enum { WIDTH = 3, ROWS_MAX = 400, CALLS = 60, TASKS_MAX = 3, TEXT_MAX = 200000 };

typedef enum way { BY_ROUTE, SINGLY, IN_BATCHES } way;

typedef struct shape {
    int filters, receivers;
    size_t key_width; /* of the fields in front; 0 for no grouping by fields */
    enum { ASCENDING, DESCENDING, TIMELESS } order;
} shape;

static struct {
    way way;
    shape shape;
    uint64_t digests[TASKS_MAX], count, late_count;
} run;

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
    if (run.way == IN_BATCHES) return sleet_emit_batch(ctx, values, WIDTH, count, late_by);
    for (size_t row = 0; row < count; row++)
        SLEET_TRY(sleet_emit_with(ctx, (sleet_values){&values[row * WIDTH], WIDTH},
                                  &(sleet_emit_options){.late_by = late_by[row]}));
    return SLEET_OK;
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

/* Each task gets its tuples from one other, so their order is fixed. */
static sleet_status digest(sleet_context *ctx, const sleet_tuple *in) {
    if (run.shape.key_width)
        CHECK_INT(in->key_hash, sleet_values_hash((sleet_values){in->values, run.shape.key_width}));
    uint64_t *sum = &run.digests[sleet_task_index(ctx)];
    *sum = sleet_values_hash(SLEET_VALUES(sleet_u64(*sum), sleet_u64(in->key_hash),
                                          sleet_i64(in->late_by), in->values[0], in->values[1],
                                          in->values[2]));
    run.count++;
    run.late_count += in->late_by > 0;
    return SLEET_OK;
}

static sleet_status ignore(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static uint64_t digest_of(way chosen, shape given) {
    static const sleet_operator maker = {
        .declare = declare_rows, .state_size = sizeof(int64_t), .next = make_rows};
    static const sleet_operator filter = {.process_batch = filter_rows};
    const sleet_fields in_front = {SLEET_FIELDS("key", "ts")->names, given.key_width};
    const sleet_fields *key = given.key_width ? &in_front : NULL;
    const sleet_component components[] = {
        {.name = "rows", .type = &maker},
        {.name = "filter",
         .type = &filter,
         .inputs = SLEET_INPUTS({.from = "rows", .fields = key}),
         .parallelism = given.filters},
        {.name = "digest",
         SLEET_BOLT(digest),
         .inputs = SLEET_INPUTS({.from = "filter", .fields = key}),
         .parallelism = given.receivers},
        {.name = "second",
         SLEET_BOLT(ignore),
         .inputs = SLEET_INPUTS({.from = "rows"}, {.from = "filter"})},
    };
    memset(&run, 0, sizeof run);
    run.way = chosen;
    run.shape = given;
    random_seed(1);
    const sleet_topology topology = {.components = {components, chosen == BY_ROUTE ? 4 : 3}};
    CHECK_OK(sleet_job_finish(start_job(&topology, NULL), &test_error));
    CHECK(run.count > 5000 && run.late_count > 500);
    CHECK_INT(count_of("filter", "emitted"), run.count);
    crash_job();
    return run.digests[0] + 3 * run.digests[1] + 5 * run.digests[2];
}

static void every_way_gives_the_same_tuples(void) {
    static const shape shapes[] = {
        {1, 1, 1, ASCENDING},
        {1, TASKS_MAX, 1, ASCENDING},
        {TASKS_MAX, TASKS_MAX, 1, ASCENDING},
        {1, 1, 0, DESCENDING},
        {TASKS_MAX, TASKS_MAX, 2, DESCENDING},
        {1, TASKS_MAX, 2, TIMELESS},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        const uint64_t expected = digest_of(BY_ROUTE, shapes[i]);
        CHECK_INT(digest_of(SINGLY, shapes[i]), expected);
        CHECK_INT(digest_of(IN_BATCHES, shapes[i]), expected);
    }
}

static sleet_status emit_a_timeless_row(sleet_context *ctx) {
    const sleet_value times[] = {sleet_timestamp(1), sleet_timestamp(2), sleet_i64(3)};
    return sleet_emit_batch(ctx, times, 1, 3, NULL);
}

static void a_schema_error_inside_a_batch_fails_the_job(void) {
    sleet_job *job = start_job(
        TOPOLOGY({.name = "rows",
                  SLEET_SPOUT(emit_a_timeless_row),
                  .fields = SLEET_FIELDS("ts"),
                  .time = "ts"},
                 {.name = "out", SLEET_BOLT(ignore), .inputs = SLEET_INPUTS({.from = "rows"})}),
        NULL);
    CHECK_STATUS(sleet_job_finish(job, &test_error), SLEET_ERR_TYPE);
    CHECK_CONTAINS(test_error.message, "the time field \"ts\" holds");
    CHECK_INT(count_of("rows", "emitted"), 2);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(every_way_gives_the_same_tuples),
        TEST(a_schema_error_inside_a_batch_fails_the_job),
    };
    return RUN_SUITE("batch emit", cases, argc, argv);
}
