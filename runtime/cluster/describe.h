/* --check and --graph. */
#ifndef RUNTIME_DESCRIBE_H
#define RUNTIME_DESCRIBE_H

#include "runtime/plan/plan.h"

/* Prints to standard output what the plan's action asks for. */
sleet_status describe_plan(const plan *p, sleet_error *err);

#endif
