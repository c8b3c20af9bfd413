/* Short bolts one behind another: their keys, their groupings, and a job that changes. */
#include "runtime/plan/plan.h"
#include "support/check.h"
#include "support/files.h"

#include <sleet/sleet.h>

#define DEVICE SLEET_FIELDS("device")
#define INLET \
    { \
        .name = "in", .fields = SLEET_FIELDS("device", "ts"), .time = "ts", \
        SLEET_INLET(.live = true) \
    }
#define COUNT(from, field) \
    SLEET_FROM(from), SLEET_KEYED(.key = DEVICE, .writes = SLEET_FIELDS(field), .process = count, \
                                  .state_size = sizeof(int64_t))

static sleet_status count(sleet_row *row) {
    row->out[0] = sleet_i64(++*(int64_t *)row->state);
    return SLEET_OK;
}

static sleet_status keep_first_letter(sleet_row *row) {
    row->out[0].size = 1;
    return SLEET_OK;
}

static const char *seen;

static sleet_status note_last_value(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    seen = scratch_printf("%s%d ", seen, (int)in->values[sleet_tuple_size(in) - 1].i64);
    return SLEET_OK;
}
#define OUT(from) \
    { .name = "out", SLEET_FROM(from), SLEET_BOLT(note_last_value) }

/* Pushes a tuple for each device as one batch, and returns what reached the output. */
static const char *run(sleet_components components, sleet_options options,
                       const char *const *devices,
                       sleet_status (*end)(sleet_job *job, sleet_error *err)) {
    const sleet_topology topology = {.components = components};
    options.log_level = SLEET_LOG_WARNING;
    seen = "";
    sleet_job *job;
    sleet_inlet *inlet;
    CHECK_OK(sleet_job_new(&topology, &options, &job, &test_error));
    CHECK_OK(sleet_job_inlet(job, "in", &inlet, &test_error));
    for (; *devices; devices++)
        CHECK_OK(sleet_inlet_push(inlet, SLEET_VALUES(sleet_text(*devices), sleet_timestamp(0)),
                                  &test_error));
    CHECK_OK(end(job, &test_error));
    sleet_job_free(job);
    return seen;
}
#define COMPONENTS(...) ((sleet_components)SLEET_COMPONENTS(__VA_ARGS__))
#define DEVICES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void a_replaced_key_is_looked_up_again(void) {
    const sleet_components chain =
        SLEET_COMPONENTS(INLET, {.name = "each", COUNT("in", "n")},
                         {.name = "kind",
                          SLEET_FROM("each"),
                          SLEET_MAP(.writes = DEVICE, .apply = keep_first_letter)},
                         {.name = "all", COUNT("kind", "m")}, OUT("all"));
    CHECK_TEXT(run(chain, (sleet_options){0}, DEVICES("p1", "p2", "v1", "p1"), sleet_job_finish),
               "1 2 1 3 ");
}

static void totals_go_on_when_a_bolt_is_added_behind_them(void) {
    const sleet_options options = {.state = scratch_path("state")};
    const sleet_component overall = {
        .name = "overall",
        SLEET_FROM("each"),
        SLEET_WINDOW(.count = 100, .aggregates = SLEET_AGGREGATES({.kind = SLEET_COUNT}))};
    CHECK_TEXT(run(COMPONENTS(INLET, {.name = "each", COUNT("in", "n")}, OUT("each")), options,
                   DEVICES("a", "a"), sleet_job_checkpoint),
               "1 2 ");
    CHECK_TEXT(run(COMPONENTS(INLET, {.name = "each", COUNT("in", "n")}, OUT("each"), overall),
                   options, DEVICES("a"), sleet_job_checkpoint),
               "3 ");
}

static sleet_status await_an_hour(sleet_row *row) {
    return sleet_row_wake_at(row, row->time + SLEET_HOURS(1));
}

static sleet_status emit_seven(sleet_row *row) {
    return sleet_row_emit(row, SLEET_VALUES(sleet_i64(7)));
}

static void a_drain_keeps_the_timers_that_the_end_fires(void) {
    const sleet_components chain =
        SLEET_COMPONENTS(INLET,
                         {.name = "wait",
                          SLEET_FROM("in"),
                          SLEET_KEYED(.key = DEVICE, .emits = SLEET_FIELDS("n"),
                                      .process = await_an_hour, .event_timer = emit_seven)},
                         OUT("wait"));
    const char *state = scratch_path("state");
    CHECK_TEXT(run(chain, (sleet_options){.state = state}, DEVICES("a"), sleet_job_checkpoint), "");
    CHECK_TEXT(
        run(chain, (sleet_options){.state = state, .drain = true}, DEVICES(NULL), sleet_job_finish),
        "");
    CHECK_TEXT(run(chain, (sleet_options){.state = state}, DEVICES("b"), sleet_job_finish), "7 7 ");
}

static void free_plan(void *p) {
    plan_free(p);
}

static const plan *plan_of(sleet_components components) {
    plan *p;
    CHECK_OK(plan_new(&(sleet_topology){.components = components}, &(sleet_options){.workers = 3},
                      &p, &test_error));
    test_defer(free_plan, p);
    return p;
}

static void dedup_is_grouped_for_the_bolt_behind_a_map(void) {
    const plan *p = plan_of(COMPONENTS(INLET, {.name = "fresh", SLEET_FROM("in"), SLEET_DEDUP(0)},
                                       {.name = "map",
                                        SLEET_FROM("fresh"),
                                        SLEET_MAP(.writes = SLEET_FIELDS("x"), .apply = count)},
                                       {.name = "each", COUNT("map", "n")}));
    CHECK(sleet_fields_equal(plan_find(p, "fresh")->inputs->key, DEVICE));
    CHECK_INT(plan_find(p, "map")->task_count, 3);
    CHECK_INT(plan_find(p, "map")->inputs->grouping, SLEET_BY_LOCAL_OR_SHUFFLE);
}

static sleet_status no_tuples(sleet_context *ctx) {
    (void)ctx;
    return SLEET_END;
}
#define KEYED_BY(component, field) \
    { \
        .name = (component), SLEET_SPOUT(no_tuples), \
        .streams = \
            SLEET_STREAMS({.fields = SLEET_FIELDS("device", "site"), .key = SLEET_FIELDS(field)}) \
    }

static void a_union_keeps_the_key_that_its_inputs_share(void) {
    const plan *p = plan_of(COMPONENTS(
        KEYED_BY("a", "device"), KEYED_BY("b", "device"), KEYED_BY("c", "site"),
        {.name = "alike", .inputs = SLEET_INPUTS({.from = "a"}, {.from = "b"}), SLEET_UNION()},
        {.name = "unlike", .inputs = SLEET_INPUTS({.from = "a"}, {.from = "c"}), SLEET_UNION()}));
    CHECK(sleet_fields_equal(plan_find(p, "alike")->streams[STREAM_DEFAULT].key, DEVICE));
    CHECK(!plan_find(p, "unlike")->streams[STREAM_DEFAULT].key);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_replaced_key_is_looked_up_again),
        TEST(totals_go_on_when_a_bolt_is_added_behind_them),
        TEST(a_drain_keeps_the_timers_that_the_end_fires),
        TEST(dedup_is_grouped_for_the_bolt_behind_a_map),
        TEST(a_union_keeps_the_key_that_its_inputs_share),
    };
    return RUN_SUITE("chains", cases, argc, argv);
}
