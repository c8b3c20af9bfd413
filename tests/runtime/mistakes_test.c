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

static sleet_status count(sleet_context *ctx) {
    uint64_t *counter;
    return sleet_counter(ctx, "things", &counter);
}

static sleet_status watch(sleet_context *ctx) {
    return sleet_wake_when(ctx, 0, SLEET_READABLE);
}

static sleet_status save(sleet_context *ctx) {
    return sleet_save(ctx, 0, SLEET_VALUES(sleet_i64(1)));
}

static void declare_has_no_task_to_act_on(void) {
    static const sleet_operator types[] = {
        {.declare = count, .process = ignore},
        {.declare = watch, .process = ignore},
        {.declare = save, .process = ignore},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        CHECK_STATUS(sleet_topology_check(WITH_BOLT(types[i]), &test_error), SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, "belongs in");
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_callback_that_is_not_resumable_cannot_put_its_work_off),
        TEST(a_tuple_that_does_not_fit_fails_the_job_though_the_error_is_ignored),
        TEST(an_operator_without_a_state_size_has_no_state),
        TEST(declare_has_no_task_to_act_on),
    };
    return RUN_SUITE("mistakes", cases, argc, argv);
}
