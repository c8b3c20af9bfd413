/* Which tasks get a tuple, and what it knows of where it came from. */
#include "tests/runtime/probe.h"

enum { TASKS = 6, KEYS = 50 };

static struct {
    int64_t length, keys;
    uint64_t by_task[TASKS];
    unsigned tasks_of_key[KEYS]; /* a bit for each */
} run;

/* Each task emits 0 to length, and names task n % 6 for direct subscribers. */
static sleet_status count_up(sleet_context *ctx) {
    int64_t *next = sleet_state(ctx);
    if (*next == run.length) return SLEET_END;
    const int64_t number = (*next)++, key = number % run.keys;
    const char bytes[] = {'k', (char)key};
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_i64(key), sleet_binary(bytes, sizeof bytes)),
                           &(sleet_emit_options){.task = (uint32_t)(number % TASKS)});
}

static sleet_status note_tasks(sleet_context *ctx) {
    note("%u/%u:%u,%u", sleet_task_index(ctx), sleet_task_count(ctx),
         sleet_task_count_of(ctx, "tally"), sleet_task_count_of(ctx, "nobody"));
    return SLEET_END;
}

static sleet_status tally(sleet_context *ctx, const sleet_tuple *in) {
    CHECK_INT(in->origin->target_task, sleet_task_index(ctx));
    CHECK(sleet_owns_group(ctx, sleet_key_group(in->key_hash)));
    run.by_task[sleet_task_index(ctx)]++;
    run.tasks_of_key[in->values[0].i64] |= 1U << sleet_task_index(ctx);
    return SLEET_OK;
}

static const sleet_operator counter = {.state_size = sizeof(int64_t), .next = count_up};

static sleet_status deal(sleet_input input, int spouts, int tasks, int64_t length, int64_t keys) {
    memset(&run, 0, sizeof run);
    run.length = length;
    run.keys = keys;
    input.from = "numbers";
    return sleet_job_finish(
        start_job(
            TOPOLOGY(
                {.name = "numbers",
                 .type = &counter,
                 .fields = SLEET_FIELDS("key", "bytes"),
                 .parallelism = spouts},
                {.name = "tally", SLEET_BOLT(tally), .inputs = {&input, 1}, .parallelism = tasks}),
            NULL),
        &test_error);
}

static void check_each_got(uint64_t count) {
    for (size_t task = 0; task < TASKS; task++) CHECK_INT(run.by_task[task], count);
}

static void shuffle_splits_exactly(void) {
    CHECK_OK(deal((sleet_input){.grouping = SLEET_BY_SHUFFLE}, 1, TASKS, 30000, KEYS));
    check_each_got(5000);
    CHECK_OK(deal((sleet_input){.grouping = SLEET_BY_SHUFFLE}, 10, TASKS, 3000, KEYS));
    check_each_got(5000);
    CHECK_OK(deal((sleet_input){.grouping = SLEET_BY_LOCAL_OR_SHUFFLE}, 1, TASKS, 600, KEYS));
    check_each_got(100);
}

static void equal_keys_meet_whichever_task_emits_them(void) {
    static const char *const fields[] = {"key", "bytes"};
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(deal((sleet_input){.fields = SLEET_FIELDS(fields[i])}, 4, TASKS, 500, KEYS));
        for (size_t key = 0; key < KEYS; key++)
            CHECK_INT(__builtin_popcount(run.tasks_of_key[key]), 1);
        for (size_t task = 0; task < TASKS; task++) CHECK(run.by_task[task] > 0);
    }
}

static void global_goes_to_the_lowest_task(void) {
    CHECK_OK(deal((sleet_input){.grouping = SLEET_BY_GLOBAL}, 3, TASKS, 100, KEYS));
    CHECK_INT(run.by_task[0], 300);
    CHECK_INT(count_of("tally", "received"), 300);
}

static void all_copies_to_every_task(void) {
    CHECK_OK(deal((sleet_input){.grouping = SLEET_BY_ALL}, 1, TASKS, 1, KEYS));
    check_each_got(1);
}

static void partial_key_alternates_one_key_between_two_tasks(void) {
    const sleet_input input = {.grouping = SLEET_BY_PARTIAL_KEY, .fields = SLEET_FIELDS("key")};
    CHECK_OK(deal(input, 1, TASKS, 1000, 1));
    CHECK_INT(__builtin_popcount(run.tasks_of_key[0]), 2);
    CHECK_INT(run.by_task[__builtin_ctz(run.tasks_of_key[0])], 500);
    CHECK_OK(deal(input, 1, 1, 10, KEYS));
    CHECK_INT(run.by_task[0], 10);
}

static void direct_goes_to_the_named_task(void) {
    CHECK_OK(deal((sleet_input){.grouping = SLEET_BY_DIRECT}, 1, TASKS, 60, TASKS));
    for (unsigned key = 0; key < TASKS; key++) CHECK_INT(run.tasks_of_key[key], 1U << key);
    CHECK_STATUS(deal((sleet_input){.grouping = SLEET_BY_DIRECT}, 1, 2, 60, TASKS),
                 SLEET_ERR_RANGE);
    CHECK_TEXT(
        test_error.message,
        "spout \"numbers\": a tuple was sent to task 2 of \"tally\", whose tasks are 0 to 1");
}

static void a_sender_knows_how_many_tasks_there_are(void) {
    start_job(TOPOLOGY({.name = "asker", SLEET_SPOUT(note_tasks), .parallelism = 2},
                       {.name = "tally",
                        SLEET_BOLT(tally),
                        .inputs = SLEET_INPUTS({.from = "asker"}),
                        .parallelism = 3}),
              NULL);
    settle();
    CHECK_TEXT(notes(), "0/2:3,0 1/2:3,0");
}

static size_t choose_last(const void *config, sleet_values values, uint32_t task_count,
                          uint32_t *chosen) {
    (void)values;
    const size_t count = *(const size_t *)config;
    for (uint32_t i = 0; i < count; i++) chosen[i] = task_count - 1 - i;
    return count;
}

static void a_custom_grouping_may_pick_several_but_not_none(void) {
    CHECK_OK(
        deal((sleet_input){.choose = choose_last, .choose_config = &(size_t){2}}, 1, TASKS, 7, 1));
    CHECK_INT(run.tasks_of_key[0], 0x30);
    CHECK_INT(count_of("tally", "received"), 14);
    CHECK_STATUS(
        deal((sleet_input){.choose = choose_last, .choose_config = &(size_t){0}}, 1, TASKS, 7, 1),
        SLEET_ERR_RANGE);
    CHECK_CONTAINS(test_error.message, "the custom grouping of \"tally\" chose 0 tasks");
}

static sleet_status sort_by_parity(sleet_context *ctx, const sleet_tuple *in) {
    size_t odd;
    SLEET_TRY(sleet_stream_find(ctx, "odd", &odd));
    if (in->values[0].i64 % 2 == 0) return sleet_forward(ctx, in);
    return sleet_emit_with(ctx, SLEET_VALUES(in->values[0]), &(sleet_emit_options){.stream = odd});
}

static sleet_status describe(sleet_context *ctx, const sleet_tuple *in) {
    const sleet_origin *origin = in->origin;
    CHECK_INT(origin->created, sleet_wall_time(ctx));
    CHECK(!in->id);
    note("%s/%s:%zu,input%zu,%s", origin->schema->component, origin->schema->stream,
         sleet_tuple_size(in), origin->input, origin->batched ? "batched" : "alone");
    return SLEET_OK;
}

static void a_tuple_knows_its_stream_and_origin(void) {
    fake_clock = 77;
    start_job(
        TOPOLOGY({INLET("in")},
                 {.name = "sort",
                  SLEET_BOLT(sort_by_parity),
                  .inputs = SLEET_INPUTS({.from = "in"}),
                  .streams = SLEET_STREAMS({.name = "odd", .fields = SLEET_FIELDS("n")})},
                 {.name = "out",
                  SLEET_BOLT(describe),
                  .inputs = SLEET_INPUTS({.from = "sort"}, {.from = "sort", .stream = "odd"})}),
        NULL);
    push("in", 1, 0);
    CHECK_TEXT(notes(), "sort/odd:1,input1,alone");
    CHECK_OK(
        sleet_inlet_push(inlet_named("in"), SLEET_VALUES(sleet_i64(2), sleet_timestamp(0)), NULL));
    push("in", 4, 0);
    CHECK_TEXT(notes(), "sort/default:2,input0,batched sort/default:2,input0,batched");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(shuffle_splits_exactly),
        TEST(equal_keys_meet_whichever_task_emits_them),
        TEST(global_goes_to_the_lowest_task),
        TEST(all_copies_to_every_task),
        TEST(partial_key_alternates_one_key_between_two_tasks),
        TEST(direct_goes_to_the_named_task),
        TEST(a_sender_knows_how_many_tasks_there_are),
        TEST(a_custom_grouping_may_pick_several_but_not_none),
        TEST(a_tuple_knows_its_stream_and_origin),
    };
    return RUN_SUITE("grouping", cases, argc, argv);
}
