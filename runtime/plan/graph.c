/* The shape of a topology: sound components, unique names, known inputs and no cycle. */
#include "runtime/plan/stages.h"

typedef enum visit { UNVISITED, ON_PATH, PLACED } visit;

typedef struct sorter {
    plan *plan;
    const sleet_components *components;
    sleet_fields names;
    visit *visits;
    size_t *path; /* the components being visited, each an input of the one before */
    sleet_error *err;
} sorter;

static bool is_plain_name(const char *name) {
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f') return false;
    return true;
}

static const char *problem_with(const sleet_component *component) {
    const sleet_operator *type = component->type;
    if (!is_plain_name(component->name)) return "its name has a control character";
    if (!type) return "it has no operator; give it one, such as SLEET_BOLT(function)";
    if (!!type->next + !!type->process + !!type->process_batch + !!type->process_columns != 1)
        return "its operator must have exactly one of next, process, process_batch and "
               "process_columns";
    if (!type->save != !type->restore) return "its operator must have both save and restore";
    if (type->config_size && !component->config) return "its operator needs a config";
    if (type->next && component->inputs.count) return "it is a spout, which takes no inputs";
    if (!type->next && !component->inputs.count) return "it is a bolt, and has no inputs";
    if (component->parallelism < SLEET_PER_WORKER || component->parallelism > PLAN_TASKS_MAX)
        return "parallelism must be from 1 to 128, or SLEET_PER_WORKER";
    if (component->timer_every < 0 || component->idle_after < 0)
        return "timer_every and idle_after cannot be negative";
    if (component->timer_every && !type->timer)
        return "it has timer_every, but its operator has no timer callback";
    return NULL;
}

static sleet_status check_components(sorter *s, const char **names) {
    for (size_t i = 0; i < s->components->count; i++) {
        const sleet_component *component = &s->components->items[i];
        if (!component->name || !component->name[0])
            return sleet_error_set(s->err, SLEET_ERR_INVALID, "component %zu has no name", i + 1);
        if (sleet_fields_contains(&s->names, component->name))
            return sleet_error_set(s->err, SLEET_ERR_INVALID,
                                   "two components are named \"%s\"; each needs a name of its own",
                                   component->name);
        const char *problem = problem_with(component);
        if (problem)
            return sleet_error_set(s->err, SLEET_ERR_INVALID, "component \"%s\": %s",
                                   component->name, problem);
        names[s->names.count++] = component->name;
    }
    return SLEET_OK;
}

static bool is_wildcard(const sleet_input *input) {
    return input->from && input->stream && strcmp(input->from, "*") == 0;
}

/* Marks the collectors: each bolt with an input from "*", and all downstream of it. "*" leaves them
 * out, or it would make a cycle. The marks spread a step at a time, and no path has more steps than
 * there are components. */
static void mark_collectors(const sorter *s, bool *collects) {
    for (size_t step = 0; step < s->names.count; step++)
        for (size_t i = 0; i < s->names.count; i++) {
            const sleet_inputs inputs = s->components->items[i].inputs;
            for (const sleet_input *in = inputs.items; in && in < inputs.items + inputs.count;
                 in++) {
                const size_t source = sleet_fields_index(&s->names, in->from ? in->from : "");
                collects[i] |= is_wildcard(in) || (source != SLEET_NO_FIELD && collects[source]);
            }
        }
}

static sleet_inputs without_wildcards(const sorter *s, sleet_inputs given, const bool *collects) {
    sleet_input *inputs =
        sleet_arena_alloc(&s->plan->arena, given.count * s->names.count, sizeof *inputs);
    size_t count = 0;
    for (size_t i = 0; inputs && i < given.count; i++) {
        if (!is_wildcard(&given.items[i])) inputs[count++] = given.items[i];
        for (size_t from = 0; is_wildcard(&given.items[i]) && from < s->names.count; from++) {
            if (collects[from]) continue;
            inputs[count] = given.items[i];
            inputs[count++].from = s->names.names[from];
        }
    }
    return count ? (sleet_inputs){inputs, count} : given;
}

/* Names the cycle in the direction that tuples would flow. */
static sleet_status refuse_cycle(const sorter *s, size_t depth, size_t met_again) {
    sleet_error cycle = {""};
    do {
        sleet_error_set(&cycle, SLEET_OK, "%s -> \"%s\"", cycle.message,
                        s->names.names[s->path[--depth]]);
    } while (s->path[depth] != met_again);
    return sleet_error_set(s->err, SLEET_ERR_INVALID, "the topology has a cycle: \"%s\"%s",
                           s->names.names[met_again], cycle.message);
}

static sleet_status add_node(plan *p, const sleet_component *component) {
    plan_node *node = &p->nodes[p->node_count++];
    *node = (plan_node){
        .name = component->name,
        .component = component,
        .type = component->type,
        .inputs = sleet_arena_alloc(&p->arena, component->inputs.count, sizeof(plan_edge)),
        .input_count = component->inputs.count,
        .idle_after = SLEET_FOREVER,
    };
    if (!node->inputs) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < node->input_count; i++) {
        const sleet_input *input = &component->inputs.items[i];
        node->inputs[i] =
            (plan_edge){.input = input, .from = plan_find(p, input->from), .to = node};
    }
    return SLEET_OK;
}

/* A topological sort, depth first. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the topology has components */
static sleet_status add_after_its_inputs(sorter *s, size_t index, size_t depth) {
    if (s->visits[index] == PLACED) return SLEET_OK;
    if (s->visits[index] == ON_PATH) return refuse_cycle(s, depth, index);
    s->visits[index] = ON_PATH;
    s->path[depth] = index;

    const sleet_component *component = &s->components->items[index];
    for (size_t i = 0; i < component->inputs.count; i++) {
        const char *from = component->inputs.items[i].from;
        const size_t source = sleet_fields_index(&s->names, from ? from : "");
        if (source == SLEET_NO_FIELD && from && strcmp(from, "*") == 0)
            return sleet_error_set(s->err, SLEET_ERR_INVALID,
                                   "bolt \"%s\": an input from \"*\" needs other components, and a "
                                   "side stream such as \"rejects\" in `stream`",
                                   component->name);
        if (source == SLEET_NO_FIELD)
            return sleet_error_set(s->err, SLEET_ERR_INVALID,
                                   "bolt \"%s\": no component \"%s\"; the components are %s",
                                   component->name, from ? from : "",
                                   plan_list(s->plan, &s->names));
        SLEET_TRY(add_after_its_inputs(s, source, depth + 1));
    }
    s->visits[index] = PLACED;
    return add_node(s->plan, component);
}

sleet_status plan_graph(plan *p, const sleet_components *components, sleet_error *err) {
    const size_t count = components->count;
    if (!count) return sleet_error_set(err, SLEET_ERR_INVALID, "the topology has no components");

    const char **names = sleet_arena_alloc(&p->arena, count, sizeof *names);
    sorter s = {
        .plan = p,
        .components = components,
        .names = {names, 0},
        .visits = sleet_arena_alloc(&p->arena, count, sizeof *s.visits),
        .path = sleet_arena_alloc(&p->arena, count, sizeof *s.path),
        .err = err,
    };
    p->nodes = sleet_arena_alloc(&p->arena, count, sizeof *p->nodes);
    bool *collects = sleet_arena_alloc(&p->arena, count, sizeof *collects);
    sleet_component *expanded =
        sleet_arena_copy(&p->arena, components->items, count * sizeof *expanded);
    if (p->arena.exhausted) return SLEET_ERR_MEMORY;

    SLEET_TRY(check_components(&s, names));
    mark_collectors(&s, collects);
    for (size_t i = 0; i < count; i++)
        if (collects[i]) expanded[i].inputs = without_wildcards(&s, expanded[i].inputs, collects);
    s.components = &(sleet_components){expanded, count};
    for (size_t i = 0; i < count; i++) SLEET_TRY(add_after_its_inputs(&s, i, 0));
    return SLEET_OK;
}
