#include "support/bolt.h"

#include <sleet/merge.h>

static const sleet_fields *const by_name = SLEET_FIELDS("name");
static const sleet_harness_input timed = {.fields = SLEET_FIELDS("name", "ts"), .time = "ts"};
static const sleet_harness_input untimed = {.fields = SLEET_FIELDS("name", "version", "gone")};

static sleet_harness *start(sleet_merge_config config, sleet_harness_input input) {
    return bolt_start(&(sleet_harness_config){
        .bolt = {.type = &sleet_merge_operator, .config = &config},
        .inputs = SLEET_HARNESS_INPUTS(input, input),
        .options = {.state = scratch_path("state"), .credit_bytes = 4096},
        .time_unit = SLEET_UNIT_NS,
    });
}

static void push(sleet_harness *h, size_t input, const char *name, sleet_time time) {
    PUSH(h, input, sleet_text(name), sleet_timestamp(time));
}

static void by_time_tuples_leave_behind_the_watermark_with_ties_in_input_order(void) {
    sleet_harness *h = start((sleet_merge_config){0}, timed);
    push(h, 1, "b", 5);
    push(h, 1, "b", 3);
    push(h, 1, "b", INT64_MAX);
    WATERMARK(h, 1, 100);
    CHECK_TAKE(h, "");
    WATERMARK(h, 0, 5);
    CHECK_TAKE(h, "b,3\n");
    CHECK_INT(sleet_harness_output_watermark(h), 5);
    push(h, 0, "a", 5);
    push(h, 0, "a", 4);
    CHECK_CONTAINS(sleet_harness_take(h, "late"), "not sorted by time");
    FINISH(h);
    CHECK_TAKE(h, "a,5\nb,5\nb,9223372036854775807\n");
}

static void idle_inputs_let_all_leave_and_the_order_still_holds(void) {
    sleet_harness_input live = timed;
    live.idle_after = SLEET_SECONDS(1);
    sleet_harness *h = start((sleet_merge_config){0}, live);
    push(h, 0, "a", 7);
    bolt_let_pass(h, 3);
    CHECK_TAKE(h, "a,7\n");
    bolt_restore(h, 0);
    push(h, 1, "b", 6);
    CHECK_CONTAINS(sleet_harness_take(h, "late"), "idle");
}

static void with_no_lateness_stated_a_late_or_far_future_tuple_leaves_at_once(void) {
    sleet_harness_input live = timed;
    live.live = true;
    sleet_harness *h = start((sleet_merge_config){0}, live);
    push(h, 0, "a", SLEET_SECONDS(10));
    push(h, 0, "late", 1);
    push(h, 1, "glitch", INT64_MAX);
    CHECK_TAKE(h, "late,1\nglitch,9223372036854775807\n");
    FINISH(h);
    CHECK_TAKE(h, "a,10000000000\n");
    CHECK_INT(sleet_harness_count(h, "late"), 0);
}

static void a_fast_clock_makes_nothing_late_after_a_silence(void) {
    sleet_harness_input live = timed;
    live.live = true;
    live.lateness = live.idle_after = SLEET_SECONDS(1);
    sleet_harness *h = start((sleet_merge_config){0}, live);
    push(h, 0, "fast", INT64_MAX);
    bolt_let_pass(h, 3);
    push(h, 0, "a", SLEET_SECONDS(INT64_C(1704067203)));
    FINISH(h);
    CHECK_TAKE(h, "a,1704067203000000000\nfast,9223372036854775807\n");
}

static void silence_does_not_cancel_a_stated_lateness(void) {
    sleet_harness_input live = timed;
    live.live = true;
    live.lateness = live.idle_after = SLEET_SECONDS(1);
    sleet_harness *h = start((sleet_merge_config){0}, live);
    push(h, 0, "a", 7);
    bolt_let_pass(h, 3);
    push(h, 0, "b", 6);
    CHECK_TAKE(h, "a,7\nb,6\n");
}

static void by_key_an_unsorted_tuple_is_late_and_event_time_stands_still(void) {
    sleet_harness *h = start((sleet_merge_config){.key = by_name}, timed);
    WATERMARK(h, 0, 50);
    WATERMARK(h, 1, 50);
    push(h, 0, "b", 1);
    push(h, 1, "c", 2);
    CHECK_TAKE(h, "b,1\n");
    CHECK_INT(sleet_harness_tuple(h, NULL, 0)->late_by, 0);
    CHECK_INT(sleet_harness_output_watermark(h), SLEET_TIME_MIN);
    bolt_restore(h, 0);
    push(h, 0, "a", 3);
    CHECK_CONTAINS(sleet_harness_take(h, "late"), "not sorted by the key");
    CHECK_OK(sleet_harness_end(h, 0, &test_error));
    CHECK_TAKE(h, "c,2\n");
}

static void a_backlog_larger_than_the_credit_leaves_without_more_input(void) {
    enum { BACKLOG = 5000 };
    sleet_harness *h = start((sleet_merge_config){.key = by_name}, timed);
    for (int i = 0; i < BACKLOG; i++) QUEUE(h, 0, sleet_i64(i), sleet_timestamp(0));
    PUSH(h, 1, sleet_i64(BACKLOG), sleet_timestamp(0));
    CHECK_INT(sleet_harness_count(h, NULL), BACKLOG);
}

static void compaction_accounts_for_every_tuple(void) {
    sleet_harness *h = start(
        (sleet_merge_config){by_name, .max_versions = 1, .version = "version", .deleted = "gone"},
        untimed);
    PUSH(h, 0, sleet_text("a"), sleet_i64(2), sleet_bool(false));
    PUSH(h, 0, sleet_text("b"), sleet_i64(2), sleet_text("true"));
    PUSH(h, 0, sleet_text("c"), sleet_text("two"), sleet_null());
    PUSH(h, 0, sleet_text("c"), sleet_i64(2), sleet_text("maybe"));
    PUSH(h, 1, sleet_text("a"), sleet_i64(1), sleet_null());
    PUSH(h, 1, sleet_text("b"), sleet_i64(1), sleet_i64(0));
    FINISH(h);
    CHECK_TAKE(h, "a,2,false\n");
    CHECK_INT(sleet_harness_count(h, "malformed"), 2);
    CHECK_INT(sleet_harness_count(h, "overwritten"), 3);
    CHECK_CONTAINS(sleet_harness_take(h, "overwritten"), "a delete marker hides it");
}

static void at_the_limit_it_fails_and_names_the_input_that_it_waits_for(void) {
    sleet_harness *h = start((sleet_merge_config){by_name, .state_bytes_max = 10000}, timed);
    sleet_status status = SLEET_OK;
    for (int i = 0; i < 1000 && status == SLEET_OK; i++)
        status =
            sleet_harness_push(h, 0, SLEET_VALUES(sleet_i64(i), sleet_timestamp(0)), &test_error);
    CHECK_STATUS(status, SLEET_ERR_LIMIT);
    CHECK_CONTAINS(test_error.message, "input \"in1\" exceed its state_bytes_max of 10000");
}

static sleet_status emit_one(sleet_context *ctx) {
    SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_u64(sleet_task_index(ctx)))));
    return SLEET_END;
}

static void by_key_an_input_of_several_tasks_fails_the_job(void) {
    const sleet_topology topology = {
        .name = "split",
        .components = SLEET_COMPONENTS(
            {.name = "two", SLEET_SPOUT(emit_one), .fields = by_name, .parallelism = 2},
            {.name = "merge",
             SLEET_MERGE(.key = by_name),
             .inputs = SLEET_INPUTS({.from = "two"})}),
    };
    sleet_job *job;
    CHECK_OK(sleet_job_new(&topology, NULL, &job, &test_error));
    const sleet_status status = sleet_job_finish(job, &test_error);
    sleet_job_free(job);
    CHECK_STATUS(status, SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "\"two\" comes from several tasks");
}

static const char *refusal(sleet_merge_config config, sleet_harness_input input) {
    return bolt_refusal(&(sleet_harness_config){
        .bolt = {.type = &sleet_merge_operator, .config = &config}, .inputs = {&input, 1}});
}

static void wrong_settings_are_refused(void) {
    typedef sleet_merge_config config;
    CHECK_CONTAINS(refusal((config){0}, untimed), "name a key");
    CHECK_CONTAINS(refusal((config){.key = SLEET_FIELDS("nme")}, timed), "\"nme\"");
    CHECK_CONTAINS(refusal((config){.descending = true}, timed), "descending needs a key");
    CHECK_CONTAINS(refusal((config){.max_versions = 1}, timed), "max_versions needs a key");
    CHECK_CONTAINS(refusal((config){by_name, .deleted = "gone"}, untimed), "need max_versions");
    CHECK_CONTAINS(refusal((config){by_name, .max_versions = 1}, untimed), "the version field");
    CHECK_CONTAINS(refusal((config){by_name, .max_versions = 1, .deleted = "x"}, timed), "\"x\"");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(by_time_tuples_leave_behind_the_watermark_with_ties_in_input_order),
        TEST(idle_inputs_let_all_leave_and_the_order_still_holds),
        TEST(with_no_lateness_stated_a_late_or_far_future_tuple_leaves_at_once),
        TEST(a_fast_clock_makes_nothing_late_after_a_silence),
        TEST(silence_does_not_cancel_a_stated_lateness),
        TEST(by_key_an_unsorted_tuple_is_late_and_event_time_stands_still),
        TEST(a_backlog_larger_than_the_credit_leaves_without_more_input),
        TEST(compaction_accounts_for_every_tuple),
        TEST(at_the_limit_it_fails_and_names_the_input_that_it_waits_for),
        TEST(by_key_an_input_of_several_tasks_fails_the_job),
        TEST(wrong_settings_are_refused),
    };
    return RUN_SUITE("merge", cases, argc, argv);
}
