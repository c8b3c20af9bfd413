/* Validation, placement and the builder. */
#include "runtime/plan/plan.h"
#include "support/check.h"

#include <sleet/sleet.h>
#include <stdio.h>

static sleet_status nothing(sleet_context *ctx) {
    (void)ctx;
    return SLEET_END;
}

static sleet_status pass(sleet_context *ctx, const sleet_tuple *in) {
    return sleet_forward(ctx, in);
}

static sleet_status declare_key(sleet_context *ctx) {
    return sleet_declare_key(ctx, sleet_config(ctx));
}

static sleet_status no_record(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)ctx, (void)key_group, (void)record;
    return SLEET_ERR_STATE;
}

static const sleet_operator keyed = {.name = "keyed", .declare = declare_key, .process = pass};
static const sleet_operator stateful = {.process = pass, .save = nothing, .restore = no_record};

#define SENSOR \
    { \
        .name = "sensor", SLEET_SPOUT(nothing), .fields = SLEET_FIELDS("device", "ts", "value"), \
        .time = "ts" \
    }
#define TOPOLOGY(...) (&(const sleet_topology){.components = SLEET_COMPONENTS(__VA_ARGS__)})
#define BOLT(name_, ...) \
    { .name = (name_), SLEET_BOLT(pass), .inputs = SLEET_INPUTS(__VA_ARGS__) }
#define KEYED(name_, key, ...) \
    { .name = (name_), .type = &keyed, .config = (key), .inputs = SLEET_INPUTS(__VA_ARGS__) }

static const char *refusal(const sleet_topology *topology) {
    CHECK_STATUS(sleet_topology_check(topology, &test_error), SLEET_ERR_INVALID);
    return test_error.message;
}

static void free_plan(void *p) {
    plan_free(p);
}

static void free_builder(void *builder) {
    sleet_builder_free(builder);
}

static const plan *planned(const sleet_topology *topology, int workers) {
    plan *p;
    CHECK_OK(plan_new(topology, &(sleet_options){.workers = workers}, &p, &test_error));
    test_defer(free_plan, p);
    return p;
}

static void unknown_names_are_refused_with_the_choices(void) {
    CHECK_TEXT(refusal(TOPOLOGY(SENSOR, BOLT("mean", {.from = "sensr"}))),
               "bolt \"mean\": no component \"sensr\"; the components are \"sensor\", \"mean\"");
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, BOLT("mean", {.from = "sensor", .stream = "lat"}))),
                   "bolt \"mean\": \"sensor\" has no stream \"lat\"; its streams are \"default\", "
                   "\"malformed\", \"duplicate\", \"late\"");
    CHECK_TEXT(
        refusal(TOPOLOGY(SENSOR, BOLT("mean", {.from = "sensor", .fields = SLEET_FIELDS("id")}))),
        "bolt \"mean\": input \"sensor\": no field \"id\"; the fields are \"device\", \"ts\", "
        "\"value\"");
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, KEYED("mean", SLEET_FIELDS("id"), {.from = "sensor"}))),
                   "bolt \"mean\": key: input \"sensor\" has no field \"id\"; the fields are");
    CHECK_CONTAINS(
        refusal(TOPOLOGY(
            {.name = "s", SLEET_SPOUT(nothing), .fields = SLEET_FIELDS("a"), .time = "ts"})),
        "spout \"s\": stream \"default\": no field \"ts\"; the fields are \"a\"");
}

static void a_cycle_is_named(void) {
    CHECK_TEXT(refusal(TOPOLOGY(SENSOR, BOLT("a", {.from = "sensor"}, {.from = "c"}),
                                BOLT("b", {.from = "a"}), BOLT("c", {.from = "b"}))),
               "the topology has a cycle: \"a\" -> \"b\" -> \"c\" -> \"a\"");
    CHECK_TEXT(refusal(TOPOLOGY(BOLT("a", {.from = "a"}))),
               "the topology has a cycle: \"a\" -> \"a\"");
}

static void repeated_names_are_refused(void) {
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, SENSOR)), "two components are named \"sensor\"");
    CHECK_CONTAINS(
        refusal(TOPOLOGY({.name = "s", SLEET_SPOUT(nothing), .fields = SLEET_FIELDS("a", "a")})),
        "\"a\"");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "s",
                                     SLEET_SPOUT(nothing),
                                     .streams = SLEET_STREAMS({.name = "x"}, {.name = "x"})})),
                   "stream \"x\" is declared twice");
    CHECK_CONTAINS(
        refusal(TOPOLOGY(
            {.name = "s", SLEET_SPOUT(nothing), .streams = SLEET_STREAMS({.name = "late"})})),
        "\"late\" is the name of a side stream");
}

static void unsound_components_are_refused(void) {
    CHECK_CONTAINS(refusal(&(sleet_topology){0}), "no components");
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, {SLEET_BOLT(pass)})), "component 2 has no name");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a"})), "\"a\": it has no operator");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a\n", SLEET_SPOUT(nothing)})), "control character");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a", SLEET_BOLT(pass)})), "has no inputs");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a", .type = &(sleet_operator){0}})),
                   "exactly one of");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a", .type = &sleet_inlet_operator})),
                   "needs a config");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a", SLEET_SPOUT(nothing), .parallelism = -2})),
                   "from 1 to 128");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a", SLEET_SPOUT(nothing), .parallelism = 129})),
                   "from 1 to 128");
    CHECK_CONTAINS(refusal(TOPOLOGY({.name = "a", SLEET_SPOUT(nothing), .timer_every = 1})),
                   "no timer callback");
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, {.name = "a",
                                             SLEET_SPOUT(nothing),
                                             .inputs = SLEET_INPUTS({.from = "sensor"})})),
                   "takes no inputs");
    CHECK_CONTAINS(
        refusal(&(sleet_topology){.workers = 129, .components = SLEET_COMPONENTS(SENSOR)}),
        "workers is 129");
}

static void a_grouping_needs_what_it_works_with(void) {
    CHECK_CONTAINS(
        refusal(TOPOLOGY(SENSOR, BOLT("a", {.from = "sensor", .grouping = SLEET_BY_FIELDS}))),
        "need fields");
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, BOLT("a", {.from = "sensor",
                                                       .grouping = SLEET_BY_ALL,
                                                       .fields = SLEET_FIELDS("ts")}))),
                   "no other takes them");
    CHECK_CONTAINS(
        refusal(TOPOLOGY(SENSOR, BOLT("a", {.from = "sensor", .grouping = SLEET_BY_CUSTOM}))),
        "needs a choose function");
}

static void a_grouping_that_splits_a_key_is_refused(void) {
    const sleet_fields *key = SLEET_FIELDS("device", "ts");
    CHECK_TEXT(
        refusal(
            TOPOLOGY(SENSOR, KEYED("k", key, {.from = "sensor", .grouping = SLEET_BY_SHUFFLE}))),
        "bolt \"k\": the shuffle grouping of input \"sensor\" would split its key; leave the "
        "grouping out, or group by some or all of \"device\", \"ts\"");
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, KEYED("k", key,
                                                  {.from = "sensor",
                                                   .fields = SLEET_FIELDS("device", "value")}))),
                   "by \"device\", \"value\" would split its key");
    CHECK_CONTAINS(refusal(TOPOLOGY(
                       SENSOR, KEYED("k", key, {.from = "sensor", .fields = SLEET_FIELDS("device")},
                                     {.from = "sensor", .fields = SLEET_FIELDS("ts")}))),
                   "group all inputs alike");
    CHECK_CONTAINS(refusal(TOPOLOGY(SENSOR, {.name = "k",
                                             .type = &keyed,
                                             .parallelism = 2,
                                             .inputs = SLEET_INPUTS({.from = "sensor"})})),
                   "parallelism must be 1, as it has no key");
    CHECK_OK(sleet_topology_check(
        TOPOLOGY(SENSOR, KEYED("k", key, {.from = "sensor", .fields = SLEET_FIELDS("ts")})),
        &test_error));
}

static void acked_mode_refuses_state_and_names_the_cure(void) {
    const sleet_topology topology = {
        .acked = true,
        .components = SLEET_COMPONENTS(
            SENSOR, {.name = "sum", .type = &stateful, .inputs = SLEET_INPUTS({.from = "sensor"})}),
    };
    CHECK_CONTAINS(refusal(&topology), "bolt \"sum\": it keeps state");
    CHECK_CONTAINS(test_error.message, "use checkpoints");
}

static void a_keyed_bolt_is_grouped_like_the_one_that_it_feeds(void) {
    const plan *p =
        planned(TOPOLOGY(KEYED("join", SLEET_FIELDS("device"), {.from = "dedup"}),
                         KEYED("dedup", SLEET_FIELDS("ts", "device"), {.from = "sensor"}),
                         BOLT("out", {.from = "join"}), SENSOR),
                3);
    const plan_node *dedup = plan_find(p, "dedup"), *join = plan_find(p, "join");
    CHECK(dedup < join);
    CHECK_INT(dedup->inputs->key->count, 1);
    CHECK_TEXT(dedup->inputs->key->names[0], "device");
    CHECK_INT(dedup->task_count, 3);
    for (uint32_t i = 0; i < 3; i++) {
        CHECK_INT(p->worker_of_task[dedup->first_task + i], i);
        CHECK_INT(p->worker_of_task[join->first_task + i], i);
    }
    CHECK_INT(plan_find(p, "out")->task_count, 1);
    CHECK_INT(plan_find(p, "out")->streams[STREAM_DEFAULT].time_field, 1);
}

static const sleet_fields *const device = SLEET_FIELDS("device");
static const sleet_fields *const time_and_device = SLEET_FIELDS("ts", "device");

/* A bolt with the key (ts, device), which feeds one with the key (device). */
static const sleet_topology *before_a_join(const sleet_operator *type, int parallelism,
                                           const sleet_fields *grouped_by) {
    sleet_builder *builder;
    CHECK_OK(sleet_builder_new(TOPOLOGY(SENSOR, KEYED("join", device, {.from = "sum"})), &builder));
    test_defer(free_builder, builder);
    CHECK_OK(sleet_builder_add(
        builder,
        &(sleet_component){.name = "sum",
                           .type = type,
                           .config = time_and_device,
                           .parallelism = parallelism,
                           .inputs = SLEET_INPUTS({.from = "sensor", .fields = grouped_by})}));
    return sleet_builder_topology(builder);
}

static void a_tuple_bolts_key_hash_is_that_of_its_whole_key(void) {
    static const sleet_operator saver = {.name = "saver",
                                         .declare = declare_key,
                                         .process = pass,
                                         .save = nothing,
                                         .restore = no_record};
    static const sleet_operator column_saver = {.name = "columns",
                                                .declare = declare_key,
                                                .process_columns = sleet_emit_columns,
                                                .save = nothing,
                                                .restore = no_record};
    const struct {
        const sleet_operator *type;
        int parallelism;
        const sleet_fields *grouped_by;
        size_t tasks, partition_fields, hashed_fields;
    } cases[] = {
        {&keyed, 0, NULL, 3, 1, 2},        {&saver, 0, NULL, 1, 1, 2},
        {&saver, 0, device, 1, 1, 2},      {&saver, 1, device, 1, 1, 2},
        {&saver, 2, NULL, 2, 2, 2},        {&saver, SLEET_PER_WORKER, NULL, 3, 2, 2},
        {&column_saver, 0, NULL, 3, 1, 1}, {&column_saver, 2, device, 2, 1, 1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const plan_node *sum = plan_find(
            planned(before_a_join(cases[i].type, cases[i].parallelism, cases[i].grouped_by), 3),
            "sum");
        CHECK_INT(sum->task_count, cases[i].tasks);
        CHECK_INT(sum->inputs->key_columns.count, cases[i].partition_fields);
        CHECK_INT(sum->inputs->hashed_columns.count, cases[i].hashed_fields);
    }
    CHECK_CONTAINS(refusal(before_a_join(&saver, 2, device)),
                   "several tasks cannot be grouped by \"device\"");
}

static void every_key_group_has_one_owner(void) {
    for (uint32_t tasks = 1; tasks <= PLAN_TASKS_MAX; tasks++)
        for (uint32_t group = 0; group < SLEET_KEY_GROUPS; group++) {
            const uint32_t owner = task_of_group(group, tasks);
            CHECK(first_group_of_task(owner, tasks) <= group &&
                  group < first_group_of_task(owner + 1, tasks));
        }
}

static void the_fingerprint_tells_topologies_apart(void) {
    const sleet_topology *one = TOPOLOGY(SENSOR, BOLT("a", {.from = "sensor"}));
    const sleet_topology *other =
        TOPOLOGY(SENSOR, BOLT("a", {.from = "sensor", .grouping = SLEET_BY_ALL}));
    const uint64_t fingerprint = planned(one, 2)->fingerprint;
    CHECK(planned(one, 2)->fingerprint == fingerprint);
    CHECK(planned(one, 3)->fingerprint != fingerprint);
    CHECK(planned(other, 2)->fingerprint != fingerprint);
}

static void the_builder_copies_what_a_loop_reuses(void) {
    sleet_builder *builder;
    CHECK_OK(sleet_builder_new(TOPOLOGY(SENSOR), &builder));
    char name[8], reader[8];
    for (int i = 0; i < 3; i++) {
        snprintf(name, sizeof name, "in%d", i);
        snprintf(reader, sizeof reader, "out%d", i);
        CHECK_OK(sleet_builder_add(builder, &(sleet_component){.name = name,
                                                               .fields = SLEET_FIELDS(name),
                                                               SLEET_INLET(.lateness = i)}));
        CHECK_OK(
            sleet_builder_add(builder, &(sleet_component){.name = reader,
                                                          SLEET_BOLT(pass),
                                                          .inputs = SLEET_INPUTS({.from = name})}));
    }
    const sleet_topology *topology = sleet_builder_topology(builder);
    CHECK_OK(sleet_topology_check(topology, &test_error));
    CHECK_INT(topology->components.count, 7);
    const sleet_component *components = topology->components.items;
    CHECK_TEXT(components[3].fields->names[0], "in1");
    CHECK_INT(((const sleet_inlet_config *)components[3].config)->lateness, 1);
    CHECK_TEXT(components[4].inputs.items[0].from, "in1");
    sleet_builder_free(builder);
}

/* The key and the added fields of a bolt with this stream, behind a join of `sensor`. */
static const char *key_behind_a_join(sleet_stream stream, size_t input_count) {
    const sleet_input inputs[] = {{.from = "join"}, {.from = "sensor"}};
    plan *p;
    CHECK_OK(plan_new(TOPOLOGY(SENSOR,
                               {.name = "join",
                                .inputs = SLEET_INPUTS({.from = "sensor"}),
                                SLEET_TIME_JOIN(.key = SLEET_FIELDS("device"))},
                               {.name = "bolt",
                                SLEET_BOLT(pass),
                                .inputs = {inputs, input_count},
                                .streams = {&stream, 1}},
                               BOLT("last", {.from = "bolt"})),
                      &(sleet_options){0}, &p, &test_error));
    const sleet_schema *schema = &p->nodes[3].streams[STREAM_DEFAULT];
    static char text[128];
    char key[48], added[48];
    snprintf(text, sizeof text, "%s + %s",
             schema->key ? sleet_fields_format(schema->key, key, sizeof key) : "no key",
             sleet_fields_format(schema->added, added, sizeof added));
    plan_free(p);
    return text;
}
#define KEY_OF(...) key_behind_a_join((sleet_stream){__VA_ARGS__}, 1)

static void a_key_passes_through_bolts_that_keep_their_rows(void) {
    const sleet_fields *wider = SLEET_FIELDS("device", "ts", "sensor", "site");
    CHECK_TEXT(KEY_OF(.fields = wider), "\"device\" + \"site\"");
    CHECK_TEXT(KEY_OF(.fields = SLEET_FIELDS("ts", "device")), "\"device\" + (none)");
    CHECK_TEXT(KEY_OF(.fields = wider, .key = &(sleet_fields){0}), "(none) + (none)");

    CHECK_TEXT(KEY_OF(.fields = wider, .append_only = true), "no key + (none)");
    CHECK_TEXT(KEY_OF(.fields = wider, .time = "site"), "no key + (none)");
    CHECK_TEXT(KEY_OF(.fields = SLEET_FIELDS("ts", "sensor")), "no key + (none)");
    CHECK_TEXT(KEY_OF(.fields = SLEET_FIELDS("device", "sensor")), "no key + (none)");
    CHECK_TEXT(KEY_OF(.fields = SLEET_FIELDS("device", "ts", "metric")), "no key + (none)");
    CHECK_TEXT(key_behind_a_join((sleet_stream){.fields = wider}, 2), "no key + (none)");
}

static sleet_status drop(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static sleet_status give_nothing(sleet_context *ctx) {
    (void)ctx;
    return SLEET_END;
}

static void a_star_stands_for_all_but_the_collectors_and_what_they_feed(void) {
    const sleet_input all = {.from = "*", .stream = "late"};
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "last", SLEET_BOLT(drop), .inputs = SLEET_INPUTS({.from = "behind"})},
            {.name = "behind", SLEET_BOLT(drop), .inputs = SLEET_INPUTS({.from = "one"})},
            {.name = "one", SLEET_BOLT(drop), .inputs = {&all, 1}},
            {.name = "two", SLEET_BOLT(drop), .inputs = {&all, 1}},
            {.name = "in", SLEET_SPOUT(give_nothing)},
            {.name = "out", SLEET_BOLT(drop), .inputs = SLEET_INPUTS({.from = "in"})})};
    plan *p;
    CHECK_OK(plan_new(&topology, NULL, &p, &test_error));
    const plan_node *one = plan_find(p, "one");
    CHECK_INT(one->input_count, 2);
    CHECK_TEXT(one->inputs[0].from->name, "in");
    CHECK_TEXT(one->inputs[1].from->name, "out");
    CHECK_TEXT(one->inputs[1].schema->stream, "late");
    CHECK_INT(plan_find(p, "two")->input_count, 2);
    plan_free(p);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_star_stands_for_all_but_the_collectors_and_what_they_feed),
        TEST(unknown_names_are_refused_with_the_choices),
        TEST(a_cycle_is_named),
        TEST(repeated_names_are_refused),
        TEST(unsound_components_are_refused),
        TEST(a_grouping_needs_what_it_works_with),
        TEST(a_grouping_that_splits_a_key_is_refused),
        TEST(acked_mode_refuses_state_and_names_the_cure),
        TEST(a_keyed_bolt_is_grouped_like_the_one_that_it_feeds),
        TEST(a_key_passes_through_bolts_that_keep_their_rows),
        TEST(a_tuple_bolts_key_hash_is_that_of_its_whole_key),
        TEST(every_key_group_has_one_owner),
        TEST(the_fingerprint_tells_topologies_apart),
        TEST(the_builder_copies_what_a_loop_reuses),
    };
    return RUN_SUITE("plan", cases, argc, argv);
}
