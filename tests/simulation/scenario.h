/* A random topology, with what its sources and sinks keep outside the job. */
#ifndef SIMULATION_SCENARIO_H
#define SIMULATION_SCENARIO_H

#include "simulation/disk.h"

enum { COMPONENTS_MAX = 28 };

/* When a component is in the job. The others stay throughout. */
typedef enum role {
    ROLE_PERMANENT,
    ROLE_LATECOMER, /* a source that joins at some point, as one more input of a sink */
    ROLE_RELAY,     /* a bolt without state, which comes and goes in front of that sink */
    ROLE_VISITOR,   /* a bolt with state, which comes, goes and changes its settings */
    ROLE_COUNT,
} role;

typedef struct scenario_kind {
    bool acked;
    bool columns; /* about half of the bolts that have a twin on columns are replaced by it */

    /* Planted faults. */
    bool forgetful;
    sync_kind left_out;
} scenario_kind;

typedef struct actor {
    char name[12];
    role role;
    sleet_component component;
    sleet_input inputs[COMPONENTS_MAX];
    model_config config;
    outside outside;
} actor;

typedef struct scenario {
    scenario_kind kind;
    actor actors[COMPONENTS_MAX];
    size_t count;
    size_t max_pending;
    const actor *first_sink;
    bool changes; /* whether it has an actor for each role */
    bool has[ROLE_COUNT];
    sleet_builder *builder;
} scenario;

/* The same seed gives the same topology. It seeds the tests' generator. The job has the latecomer,
 * and neither the relay nor the visitor. */
void scenario_init(scenario *s, uint64_t seed, scenario_kind kind);
void scenario_release(scenario *s);

/* With the components that `has` selects. It is lent until the next call. */
const sleet_topology *scenario_topology(scenario *s);

actor *scenario_find(scenario *s, role wanted);

#endif
