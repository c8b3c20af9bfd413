/* A random topology, with what its sources and sinks keep outside the job. */
#ifndef SIMULATION_SCENARIO_H
#define SIMULATION_SCENARIO_H

#include "simulation/operators.h"

enum { COMPONENTS_MAX = 24 };

typedef struct scenario {
    sleet_builder *builder;
    outside outside[COMPONENTS_MAX]; /* by component */
} scenario;

typedef struct scenario_kind {
    bool acked;
    bool forgetful;
    bool columns; /* about half of the bolts that have a twin on columns are replaced by it */
} scenario_kind;

/* The same seed gives the same topology. It seeds the tests' generator. */
void scenario_init(scenario *s, uint64_t seed, scenario_kind kind);
void scenario_release(scenario *s);

#endif
