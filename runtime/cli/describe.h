/* --check and --graph. */
#ifndef RUNTIME_DESCRIBE_H
#define RUNTIME_DESCRIBE_H

#include "runtime/monitor/account.h"

/* Prints to standard output what the plan's action asks for. `report` may be NULL. */
sleet_status describe_plan(const plan *p, sleet_report **report, sleet_error *err);

#endif
