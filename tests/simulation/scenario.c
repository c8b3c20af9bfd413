#include "simulation/scenario.h"

#include "support/check.h"
#include <stdio.h>

static const sleet_fields key = SLEET_LIST(const char *, "key");

/* A window flushes when its inputs go idle, so its rows would depend on timing if one spoke again,
 * as a stalled source does, and a sum at its end. Each topology leaves one of these out. */
typedef enum theme { NO_IDLENESS, NO_WINDOWS, NOTHING_AFTER_IDLENESS, THEME_COUNT } theme;

typedef struct draft {
    scenario *scenario;
    theme theme;
    bool consumed[COMPONENTS_MAX];
} draft;

static bool one_in(uint64_t odds) {
    return random_below(odds) == 0;
}

static int any_parallelism(void) {
    return one_in(2) ? SLEET_PER_WORKER : 1 + (int)random_below(3);
}

static const sleet_operator *columns_twin_of(const sleet_operator *type) {
    if (type == &map_operator) return &map_columns_operator;
    if (type == &sum_operator) return &sum_columns_operator;
    return type == &file_operator ? &file_columns_operator : type;
}

static actor *add(draft *d, sleet_component component, model_config config) {
    scenario *s = d->scenario;
    CHECK(s->count < COMPONENTS_MAX);
    actor *added = &s->actors[s->count];
    snprintf(added->name, sizeof added->name, "c%u", (unsigned)s->count++);
    config.seed = random_next();
    if (s->kind.columns && config.seed % 2) component.type = columns_twin_of(component.type);
    config.outside = &added->outside;
    config.forgetful = s->kind.forgetful;
    for (size_t i = 0; i < component.inputs.count; i++)
        added->inputs[i] = component.inputs.items[i];
    added->config = config;
    added->component = component;
    added->component.name = added->name;
    added->component.config = &added->config;
    added->component.inputs.items = added->inputs;
    return added;
}

static const char *name_of(const draft *d, size_t index) {
    return d->scenario->actors[index].name;
}

static actor *add_source(draft *d) {
    static const uint32_t paddings[] = {0, 0, 30, 9000, 79000};
    const bool idles = d->theme != NO_IDLENESS && one_in(2);
    const model_config config = {
        .length =
            one_in(6) ? (uint32_t)random_below(3) : (uint32_t)random_below(PARTITION_LENGTH_MAX),
        .padding_max = paddings[random_below(sizeof paddings / sizeof *paddings)],
        .stalls = !(idles && d->theme == NOTHING_AFTER_IDLENESS) && one_in(2),
        .linger = idles ? SLEET_MILLIS((int64_t)random_below(400)) : 0,
    };
    return add(d,
               (sleet_component){.type = &source_operator,
                                 .parallelism = any_parallelism(),
                                 .idle_after = idles ? SLEET_MILLIS(10) : 0},
               config);
}

static size_t choose_by_value(const void *config, sleet_values values, uint32_t task_count,
                              uint32_t *chosen) {
    (void)config;
    chosen[0] = (uint32_t)(values.items[VALUE].u64 % task_count);
    return 1;
}

static void pick_grouping(sleet_input *input, bool task_count_is_fixed) {
    input->grouping = (sleet_grouping)random_below(SLEET_BY_CUSTOM + 1);
    if (input->grouping == SLEET_BY_ALL && !task_count_is_fixed) input->grouping = SLEET_BY_SHUFFLE;
    if (input->grouping == SLEET_BY_FIELDS || input->grouping == SLEET_BY_PARTIAL_KEY)
        input->fields = &key;
    if (input->grouping == SLEET_BY_CUSTOM) input->choose = choose_by_value;
}

static void add_bolt(draft *d) {
    static const sleet_operator *const types[] = {&map_operator, &delay_operator, &sum_operator,
                                                  &window_operator, &toggle_operator};
    const sleet_operator *type = types[random_below(d->scenario->kind.acked ? 2 : 5)];
    if (type == &window_operator && d->theme == NO_WINDOWS) type = &sum_operator;
    if ((type == &sum_operator || type == &toggle_operator) && d->theme == NOTHING_AFTER_IDLENESS)
        type = &window_operator;
    const bool keyed = type->declare != NULL;
    const int parallelism = any_parallelism();

    sleet_input inputs[2] = {0};
    const size_t input_count = 1 + random_below(2);
    for (size_t i = 0; i < input_count; i++) {
        const size_t from = random_below(d->scenario->count);
        d->consumed[from] = true;
        inputs[i].from = name_of(d, from);
        if (!keyed) pick_grouping(&inputs[i], parallelism == 2);
    }
    add(d,
        (sleet_component){
            .type = type, .inputs = {inputs, input_count}, .parallelism = parallelism},
        (model_config){0});
}

static void add_sink(draft *d, sleet_inputs inputs) {
    add(d,
        (sleet_component){.type = one_in(2) ? &file_operator : &database_operator,
                          .inputs = inputs},
        (model_config){0});
}

static void add_sinks(draft *d) {
    sleet_input rejects[COMPONENTS_MAX];
    const size_t count = d->scenario->count;
    for (size_t i = 0; i < count; i++) {
        rejects[i] = (sleet_input){.from = name_of(d, i), .stream = "rejects"};
        if (!d->consumed[i] || one_in(4))
            add_sink(d, (sleet_inputs)SLEET_INPUTS({.from = name_of(d, i)}));
    }
    add_sink(d, (sleet_inputs){rejects, count});
}

/* The first sink reads one component, as the relay and the visitor do. */
static void add_changes(draft *d, const actor *first_sink) {
    const sleet_inputs inputs = first_sink->component.inputs;
    add_source(d)->role = ROLE_LATECOMER;
    add(d,
        (sleet_component){
            .type = &delay_operator, .inputs = inputs, .parallelism = any_parallelism()},
        (model_config){0})
        ->role = ROLE_RELAY;
    add(d,
        (sleet_component){
            .type = &toggle_operator, .inputs = inputs, .parallelism = any_parallelism()},
        (model_config){0})
        ->role = ROLE_VISITOR;
}

void scenario_init(scenario *s, uint64_t seed, scenario_kind kind) {
    random_seed(seed);
    *s = (scenario){.kind = kind, .has = {[ROLE_PERMANENT] = true, [ROLE_LATECOMER] = true}};
    s->max_pending = one_in(3) ? 40 : 0;
    draft d = {.scenario = s, .theme = (theme)random_below(THEME_COUNT)};
    for (uint64_t sources = 1 + random_below(3); sources; sources--) add_source(&d);
    for (uint64_t bolts = random_below(7); bolts; bolts--) add_bolt(&d);
    s->first_sink = &s->actors[s->count];
    add_sinks(&d);
    s->changes = !kind.acked && one_in(2);
    if (s->changes) add_changes(&d, s->first_sink);
}

void scenario_release(scenario *s) {
    sleet_builder_free(s->builder);
    for (size_t i = 0; i < s->count; i++) sleet_buffer_release(&s->actors[i].outside.rows);
}

actor *scenario_find(scenario *s, role wanted) {
    actor *found = s->actors;
    while (found->role != wanted) found++;
    return found;
}

const sleet_topology *scenario_topology(scenario *s) {
    sleet_builder_free(s->builder);
    const sleet_topology base = {.acked = s->kind.acked, .max_pending = s->max_pending};
    CHECK_OK(sleet_builder_new(&base, &s->builder));
    for (const actor *a = s->actors; a < s->actors + s->count; a++) {
        if (!s->has[a->role]) continue;
        sleet_component component = a->component;
        sleet_input inputs[2] = {a->inputs[0]};
        if (s->changes && a == s->first_sink) {
            if (s->has[ROLE_RELAY]) inputs[0].from = scenario_find(s, ROLE_RELAY)->name;
            inputs[1].from = scenario_find(s, ROLE_LATECOMER)->name;
            component.inputs = (sleet_inputs){inputs, 1 + s->has[ROLE_LATECOMER]};
        }
        CHECK_OK(sleet_builder_add(s->builder, &component));
    }
    return sleet_builder_topology(s->builder);
}
