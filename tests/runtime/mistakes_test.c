/* The usual mistakes in a first operator get a message, and neither a hang nor damaged memory. */
#include "support/files.h"
#include "tests/runtime/probe.h"

#define WITH_BOLT(operator) \
    TOPOLOGY({INLET("in")}, \
             {.name = "mine", .type = &(operator), .inputs = SLEET_INPUTS({.from = "in"})})

static sleet_status ignore(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static sleet_status put_off(sleet_context *ctx) {
    (void)ctx;
    return SLEET_AGAIN;
}

static sleet_status put_off_input_end(sleet_context *ctx, size_t input) {
    (void)input;
    return put_off(ctx);
}

static sleet_status restore_nothing(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)ctx, (void)key_group, (void)record;
    return SLEET_OK;
}

static void a_callback_that_is_not_resumable_cannot_put_its_work_off(void) {
    static const sleet_operator saver = {
        .process = ignore, .save = put_off, .restore = restore_nothing};
    static const sleet_operator ender = {.process = ignore, .input_end = put_off_input_end};
    const sleet_operator *const types[] = {&saver, &ender};
    static const char *const callbacks[] = {"save", "input_end"};
    for (size_t i = 0; i < 2; i++) {
        sleet_job *job =
            start_job(WITH_BOLT(*types[i]), &(sleet_options){.state = scratch_path(callbacks[i])});
        sleet_inlet_end(inlet_named("in"));
        sleet_status status = SLEET_OK;
        while (status == SLEET_OK) status = sleet_job_step(job, 0, &test_error);
        CHECK_STATUS(status, SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message,
                       scratch_printf("bolt \"mine\": %s cannot return SLEET_AGAIN", callbacks[i]));
    }
}

static sleet_status emit_too_few(sleet_context *ctx, const sleet_tuple *in) {
    sleet_emit(ctx, SLEET_VALUES(in->values[0]));
    return SLEET_OK;
}

static void a_tuple_that_does_not_fit_fails_the_job_though_the_error_is_ignored(void) {
    static const sleet_operator type = {.process = emit_too_few};
    sleet_job *job = start_job(WITH_BOLT(type), NULL);
    CHECK_OK(
        sleet_inlet_push(inlet_named("in"), SLEET_VALUES(sleet_i64(1), sleet_timestamp(1)), NULL));
    CHECK_STATUS(sleet_job_finish(job, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "bolt \"mine\": a tuple has 1 value, but the fields");
}

static sleet_status note_state(sleet_context *ctx, const sleet_tuple *in) {
    (void)in;
    note("%s", sleet_state(ctx) ? "some" : "none");
    return SLEET_OK;
}

static void an_operator_without_a_state_size_has_no_state(void) {
    static const sleet_operator type = {.process = note_state};
    start_job(WITH_BOLT(type), NULL);
    push("in", 1, 1);
    CHECK_TEXT(notes(), "none");
}

/* The calls that need a task, with their arguments. */
#define EACH_TASK_CALL(X) \
    X(sleet_output_schema, ctx, 0) \
    X(sleet_emit_batch, ctx, NULL, 0, 0, NULL) \
    X(sleet_forward_batch, ctx, NULL, 0, NULL) \
    X(sleet_emit_columns, ctx, &(sleet_batch){0}) \
    X(sleet_input_tuple, ctx, &(sleet_batch){0}, 0) \
    X(sleet_keyed_open, ctx, &(sleet_keyed_config){0}, &(sleet_keyed *){0}) \
    X(sleet_progress_set, ctx, 0.5) \
    X(sleet_task_index, ctx) \
    X(sleet_task_count, ctx) \
    X(sleet_task_count_of, ctx, "in") \
    X(sleet_input_partition, ctx, 0) \
    X(sleet_trouble_set, ctx, "away") \
    X(sleet_trouble_clear, ctx) \
    X(sleet_timer_set, ctx, 1) \
    X(sleet_wake, ctx) \
    X(sleet_wake_when, ctx, 0, SLEET_READABLE) \
    X(sleet_input_pause, ctx, true) \
    X(sleet_counter, ctx, "things", &(uint64_t *){0}) \
    X(sleet_gauge, ctx, "level", SLEET_GAUGE_SUM, &(double *){0}) \
    X(sleet_emit, ctx, sleet_tuple_values(&made)) \
    X(sleet_emit_with, ctx, sleet_tuple_values(&made), &(sleet_emit_options){0}) \
    X(sleet_forward, ctx, &made) \
    X(sleet_output_full, ctx) \
    X(sleet_watermark_advance, ctx, 1) \
    X(sleet_silence_reset, ctx) \
    X(sleet_watermark_limit, ctx, 1) \
    X(sleet_watermark, ctx) \
    X(sleet_set_aside, ctx, &(sleet_reject){0}) \
    X(sleet_reject_is_read, ctx, SLEET_LATE) \
    X(sleet_owns_group, ctx, 0) \
    X(sleet_home_group, ctx) \
    X(sleet_checkpoint_number, ctx) \
    X(sleet_state_folder, ctx, &(const char *){0}) \
    X(sleet_state_id, ctx) \
    X(sleet_file_claim, ctx, scratch_path("claimed"), 0, 0, &(int){0}) \
    X(sleet_fence_folder, ctx) \
    X(sleet_hold_take, ctx, &made, &(sleet_hold *){0})

/* Makes the call that its config names, and ignores the result. */
static sleet_status call_too_early(sleet_context *ctx) {
    const sleet_origin origin = {.schema = sleet_input_schema(ctx, 0)};
    const sleet_value values[] = {sleet_i64(1), sleet_timestamp(1)};
    const sleet_tuple made = {.values = values, .origin = &origin};
    const char *name = sleet_config(ctx);
#define CALL(call, ...) \
    if (strcmp(name, #call) == 0) call(__VA_ARGS__);
    EACH_TASK_CALL(CALL)
    if (strcmp(name, "sleet_state") == 0) ++*(int *)sleet_state(ctx);
    if (strcmp(name, "sleet_run_flag") == 0) *sleet_run_flag(ctx) = true;
    return SLEET_OK;
}

static void a_call_that_needs_a_task_fails_the_plan_in_declare(void) {
    static const sleet_operator type = {
        .declare = call_too_early, .state_size = sizeof(int), .process = ignore};
#define NAME(call, ...) #call,
    static const char *const calls[] = {"sleet_state", "sleet_run_flag", EACH_TASK_CALL(NAME)};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        const sleet_topology *topology =
            TOPOLOGY({INLET("in")}, {.name = "mine",
                                     .type = &type,
                                     .config = calls[i],
                                     .inputs = SLEET_INPUTS({.from = "in"})});
        CHECK_STATUS(sleet_topology_check(topology, &test_error), SLEET_ERR_INVALID);
        CHECK_TEXT(
            test_error.message,
            scratch_printf("bolt \"mine\": %s belongs in open or later, not in declare", calls[i]));
    }
}

static sleet_status save(sleet_context *ctx) {
    return sleet_save(ctx, 0, SLEET_VALUES(sleet_i64(1)));
}

static void declare_has_nothing_to_save(void) {
    static const sleet_operator type = {.declare = save, .process = ignore};
    CHECK_STATUS(sleet_topology_check(WITH_BOLT(type), &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "sleet_save belongs in the save callback");
}

/* Keyed state and columns. Each mistake is made on the first row, and its result is ignored. */

typedef enum keyed_mistake {
    SECOND_TIMER,
    WALL_TIMER,
    WILD_TIMER,
    NO_KEY_CLOCKS,
    NO_SUCH_INPUT,
    KEY_LACKS_PARTITION,
    OTHER_KEY,
    NOT_AN_INPUT,
    KEY_WITHOUT_ROOM,
    ROW_WITHOUT_ROOM,
    KEYED_MISTAKE_COUNT
} keyed_mistake;

static sleet_status open_keys(sleet_context *ctx) {
    const keyed_mistake *mistake = sleet_config(ctx);
    const sleet_keyed_config config = {
        .key = SLEET_FIELDS(*mistake == KEY_LACKS_PARTITION ? "ts" : "key"),
        .timers = 1,
        .key_clocks = *mistake == NO_SUCH_INPUT,
        .expire_after = SLEET_SECONDS(1),
    };
    return sleet_keyed_open(ctx, &config, sleet_state(ctx));
}

static sleet_status make_mistake(sleet_context *ctx, sleet_batch *in) {
    sleet_keyed *keyed = *(sleet_keyed **)sleet_state(ctx);
    void *block;
    SLEET_TRY(sleet_keyed_blocks(keyed, in, &block));
    for (size_t timer = 1; timer < 100; timer++) {
        CHECK(!sleet_keyed_take_due(keyed, timer, SLEET_TIME_MAX) &&
              !sleet_keyed_upcoming(keyed, timer));
        CHECK_INT(sleet_keyed_first_due(keyed, timer), SLEET_TIME_MAX);
    }
    switch (*(const keyed_mistake *)sleet_config(ctx)) {
    case SECOND_TIMER: sleet_keyed_wake_by(keyed, block, 1, 0); break;
    case WALL_TIMER: sleet_keyed_wake_by(keyed, block, SLEET_WALL_TIMER, 0); break;
    case WILD_TIMER: sleet_keyed_wake_by(keyed, block, SLEET_WALL_TIMER + 1, 0); break;
    case NO_KEY_CLOCKS: sleet_keyed_observe(keyed, block, 0, 0); break;
    case NO_SUCH_INPUT: sleet_keyed_observe(keyed, block, 1, 0); break;
    case KEY_LACKS_PARTITION: sleet_keyed_group(keyed, block); break;
    case OTHER_KEY: sleet_keyed_group(keyed, sleet_keyed_block(keyed, (sleet_values){0})); break;
    case NOT_AN_INPUT: sleet_keyed_blocks(keyed, &(sleet_batch){0}, &block); break;
    case KEY_WITHOUT_ROOM: sleet_keyed_write_key(keyed, block, &(sleet_batch){0}); break;
    default:
        SLEET_TRY(sleet_emit_columns(ctx, in));
        in->count++;
        sleet_emit_columns(ctx, in);
    }
    return SLEET_OK;
}

static void a_misused_call_on_keys_or_columns_fails_the_job_though_it_is_ignored(void) {
    static const sleet_operator type = {
        .state_size = sizeof(sleet_keyed *), .open = open_keys, .process_columns = make_mistake};
    static const char *const messages[] = {
        [SECOND_TIMER] = "sleet_keyed_wake_by needs a timer that the config gives",
        [WALL_TIMER] = "sleet_keyed_wake_by needs a timer that the config gives",
        [WILD_TIMER] = "sleet_keyed_wake_by needs a timer that the config gives",
        [NO_KEY_CLOCKS] = "sleet_keyed_observe needs key_clocks",
        [NO_SUCH_INPUT] =
            "sleet_keyed_observe needs key_clocks in the config, and the number of an input",
        [KEY_LACKS_PARTITION] = "sleet_keyed_group needs a key that has the fields",
        [OTHER_KEY] = "sleet_keyed_group needs a key that has the fields",
        [NOT_AN_INPUT] = "sleet_keyed_blocks needs the input of process_columns",
        [KEY_WITHOUT_ROOM] = "sleet_keyed_write_key needs a batch that has been started",
        [ROW_WITHOUT_ROOM] = "a batch has more rows than room",
    };
    static keyed_mistake mistake;
    for (mistake = 0; mistake < KEYED_MISTAKE_COUNT; mistake++) {
        sleet_job *job = start_job(
            TOPOLOGY({INLET("in")},
                     {.name = "mine",
                      .type = &type,
                      .config = &mistake,
                      .inputs = SLEET_INPUTS({.from = "in", .fields = SLEET_FIELDS("key")})}),
            NULL);
        CHECK_OK(sleet_inlet_push(inlet_named("in"), SLEET_VALUES(sleet_i64(1), sleet_timestamp(1)),
                                  NULL));
        CHECK_STATUS(sleet_job_finish(job, &test_error), SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, scratch_printf("bolt \"mine\": %s", messages[mistake]));
    }
}

static sleet_status open_keys_twice(sleet_context *ctx) {
    sleet_keyed *keyed;
    SLEET_TRY(sleet_keyed_open(ctx, sleet_config(ctx), &keyed));
    return sleet_keyed_open(ctx, sleet_config(ctx), &keyed);
}

static const char *keyed_refusal(sleet_keyed_config config) {
    static const sleet_operator type = {.open = open_keys_twice, .process = ignore};
    CHECK(try_job(TOPOLOGY({INLET("in")}, {.name = "mine",
                                           .type = &type,
                                           .config = &config,
                                           .inputs = SLEET_INPUTS({.from = "in"})}),
                  NULL) != SLEET_OK);
    return test_error.message;
}

static void keyed_state_that_cannot_work_is_not_opened(void) {
    CHECK_CONTAINS(keyed_refusal((sleet_keyed_config){0}), "only one");
    CHECK_CONTAINS(keyed_refusal((sleet_keyed_config){.timers = 5}), "at most 4 timers");
    CHECK_CONTAINS(keyed_refusal((sleet_keyed_config){.wall_timer = true}), "timer callback");
    CHECK_CONTAINS(keyed_refusal((sleet_keyed_config){.key = SLEET_FIELDS("kye")}), "\"kye\"");
}

static sleet_status hold(sleet_context *ctx, const sleet_tuple *in) {
    return sleet_hold_take(ctx, in, sleet_state(ctx));
}

static sleet_status do_nothing(sleet_context *ctx) {
    (void)ctx;
    return SLEET_OK;
}

static sleet_status ask_for_time(sleet_context *ctx) {
    sleet_hold_reset_timeout(ctx, *(sleet_hold **)sleet_state(ctx));
    return SLEET_OK;
}

static void note_warning(void *state, sleet_log_level level, const char *component,
                         const char *message) {
    (void)state;
    if (level == SLEET_LOG_WARNING) note("%s: %s", component, message);
}

/* The bolt holds a tuple from the first second on. Returns how the job stands after `seconds`. */
static sleet_status hold_for(int seconds, sleet_operator type, const char *state) {
    type.state_size = sizeof(sleet_hold *);
    type.process = hold;
    sleet_job *job = start_job(TOPOLOGY({INLET("in")}, {.name = "mine",
                                                        .type = &type,
                                                        .inputs = SLEET_INPUTS({.from = "in"}),
                                                        .timer_every = SLEET_SECONDS(7)}),
                               &(sleet_options){.state = state, .log = note_warning});
    push("in", 1, 1);
    if (!state) end("in");
    sleet_status status = SLEET_AGAIN;
    while (status == SLEET_AGAIN && seconds--) {
        fake_clock += SLEET_SECONDS(1);
        do status = sleet_job_step(job, 0, &test_error);
        while (status == SLEET_OK);
    }
    crash_job();
    return status;
}

static void holds_that_a_timer_never_ends_fail_the_job(void) {
    const sleet_operator type = {.timer = do_nothing};
    CHECK_STATUS(hold_for(29, type, scratch_path("soon")), SLEET_AGAIN);
    CHECK_STATUS(hold_for(32, type, scratch_path("late")), SLEET_ERR_TIMEOUT);
    CHECK_CONTAINS(test_error.message,
                   "bolt \"mine\": its holds have kept a checkpoint waiting for 30s");
    CHECK_STATUS(hold_for(32, type, NULL), SLEET_ERR_TIMEOUT);
    CHECK_CONTAINS(test_error.message, "kept the end of input waiting");
}

static void a_bolt_that_asks_for_time_keeps_its_holds(void) {
    CHECK_STATUS(hold_for(100, (sleet_operator){.timer = ask_for_time}, scratch_path("state")),
                 SLEET_AGAIN);
    CHECK_TEXT(notes(), "");
}

static void holds_that_wait_for_a_wake_get_one_warning(void) {
    const sleet_operator type = {.timer = do_nothing, .wake = do_nothing};
    CHECK_STATUS(hold_for(100, type, scratch_path("state")), SLEET_AGAIN);
    CHECK_TEXT(notes(), "mine: its holds have kept a checkpoint waiting for 30s");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_callback_that_is_not_resumable_cannot_put_its_work_off),
        TEST(a_tuple_that_does_not_fit_fails_the_job_though_the_error_is_ignored),
        TEST(an_operator_without_a_state_size_has_no_state),
        TEST(a_call_that_needs_a_task_fails_the_plan_in_declare),
        TEST(declare_has_nothing_to_save),
        TEST(a_misused_call_on_keys_or_columns_fails_the_job_though_it_is_ignored),
        TEST(keyed_state_that_cannot_work_is_not_opened),
        TEST(holds_that_a_timer_never_ends_fail_the_job),
        TEST(a_bolt_that_asks_for_time_keeps_its_holds),
        TEST(holds_that_wait_for_a_wake_get_one_warning),
    };
    return RUN_SUITE("mistakes", cases, argc, argv);
}
