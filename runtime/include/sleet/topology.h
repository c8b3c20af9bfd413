/* A topology is constant C data. Initialize by member name; zero selects the default. */
#ifndef SLEET_TOPOLOGY_H
#define SLEET_TOPOLOGY_H

#include <sleet/options.h>
#include <sleet/tuple.h>

SLEET_BEGIN_API

typedef struct sleet_operator sleet_operator; /* see <sleet/operator.h> */

/* Which of a bolt's tasks get a tuple. The default is custom if the input has `choose`, by fields
 * if it has `fields` or the operator has a key, and otherwise local or shuffle. */
typedef enum sleet_grouping {
    SLEET_BY_DEFAULT = 0,
    SLEET_BY_SHUFFLE,          /* each in turn */
    SLEET_BY_LOCAL_OR_SHUFFLE, /* each in the sender's worker in turn; if there is none, shuffle */
    SLEET_BY_FIELDS,           /* equal keys go to one task */
    SLEET_BY_PARTIAL_KEY,      /* the less used of two tasks that the key picks */
    SLEET_BY_ALL,              /* every task */
    SLEET_BY_GLOBAL,           /* task 0 */
    SLEET_BY_DIRECT,           /* the task that the sender names */
    SLEET_BY_CUSTOM,           /* those that `choose` picks */
} sleet_grouping;

/* A custom grouping. It writes at most `task_count` tasks to `chosen`, each of which gets a copy,
 * and returns how many: at least one. */
typedef size_t sleet_chooser(const void *config, sleet_values values, uint32_t task_count,
                             uint32_t *chosen);

/* A bolt's subscription to one stream. */
typedef struct sleet_input {
    /* A component's name. With a side stream it may be "*": every component but those that have
     * such an input themselves, and the bolts behind them. */
    const char *from;
    const char *stream; /* "default" */
    sleet_grouping grouping;
    const sleet_fields *fields; /* the key of a fields or partial-key grouping */
    sleet_chooser *choose;
    const void *choose_config; /* always borrowed, by the builder too */
} sleet_input;

typedef struct sleet_inputs {
    const sleet_input *items;
    size_t count;
} sleet_inputs;
#define SLEET_INPUTS(...) SLEET_LIST(sleet_input, __VA_ARGS__)

/* In a component, for its one input: {.name = "out", SLEET_FROM("means"), ...}. */
#define SLEET_FROM(component) .inputs = SLEET_INPUTS({.from = (component)})

typedef struct sleet_stream {
    const char *name; /* "default" */
    const sleet_fields *fields;

    /* The event-time field. A bolt's default is its first input's, if `fields` has that too. */
    const char *time;
    bool descending; /* newest first; inherited along with the time field */

    /* The fields that, with the event time, identify a row; see sleet_schema. A bolt whose inputs
     * have one key and the same fields keeps that key if it keeps the key's fields and the time,
     * and either adds no field or drops none. `append_only` says that it has no key: each tuple is
     * a row of its own. */
    const sleet_fields *key;
    bool append_only;

    bool live, any_order; /* see sleet_schema; a bolt's stream also has each if any input does */
    bool whole;           /* and this one if all its inputs do, unless it declares any_order */

    /* See sleet_schema. A bolt that keeps the field inherits it, with the names of all inputs. */
    const char *metric;
    const sleet_fields *metrics;
} sleet_stream;

typedef struct sleet_streams {
    const sleet_stream *items;
    size_t count;
} sleet_streams;
#define SLEET_STREAMS(...) SLEET_LIST(sleet_stream, __VA_ARGS__)

#define SLEET_PER_WORKER (-1)

typedef struct sleet_component {
    const char *name; /* any text without control characters */
    const sleet_operator *type;
    const void *config;
    sleet_inputs inputs;

    /* The number of tasks, at most 128, or SLEET_PER_WORKER. The default is one per worker for a
     * bolt that is keyed or says it scales, and otherwise one. */
    int parallelism;

    /* The default stream, where the operator does not declare it. A bolt that names no fields has
     * those of its first input. */
    const sleet_fields *fields;
    const char *time;
    sleet_streams streams; /* further named streams, numbered from 1 */

    sleet_duration timer_every; /* calls the operator's timer at this period */

    /* A spout that is silent this long stops holding watermarks back until it speaks. The default
     * is the operator's, which for files and for users' spouts is SLEET_FOREVER. */
    sleet_duration idle_after;
} sleet_component;

typedef struct sleet_components {
    const sleet_component *items;
    size_t count;
} sleet_components;
#define SLEET_COMPONENTS(...) SLEET_LIST(sleet_component, __VA_ARGS__)

typedef struct sleet_topology {
    const char *name;            /* "sleet" */
    sleet_components components; /* in any order */
    int workers;                 /* processes: 1, and at most 128 */

    bool acked; /* track tuple trees; a state folder takes precedence */

    /* How long a bolt may hold a tracked tuple, or in any mode keep a checkpoint or the end waiting
     * for its holds: 30 s. */
    sleet_duration ack_timeout;

    size_t max_pending; /* unacked messages at which a spout task is paused: 65,536 */
} sleet_topology;

/* Validates the topology as a run with the default options would, and starts nothing. */
sleet_status sleet_topology_check(const sleet_topology *topology, sleet_error *err);

/* What a component has declared; see <sleet/declare.h>. */
typedef struct sleet_outline {
    unsigned traits;
    const char *place; /* NULL if it has none */
} sleet_outline;

/* The same check under these options. It gives an outline for each component, in their order and
 * with its text in `arena`. */
sleet_status sleet_topology_outline(const sleet_topology *topology, const sleet_options *options,
                                    sleet_arena *arena, sleet_outline *out, sleet_error *err);

/* The builder makes a topology at run time. It copies what it is given, down to each operator's
 * config, because compound literals that are filled in a loop share one object. */
typedef struct sleet_builder sleet_builder;

/* Starts from the settings and the components of `base`, which may be NULL. Nothing is validated
 * before the topology is checked or run. */
sleet_status sleet_builder_new(const sleet_topology *base, sleet_builder **out);
sleet_status sleet_builder_add(sleet_builder *builder, const sleet_component *component);

/* Lent until the builder is freed. Add nothing while a job uses it. */
const sleet_topology *sleet_builder_topology(const sleet_builder *builder);
void sleet_builder_free(sleet_builder *builder);

SLEET_END_API
#endif
