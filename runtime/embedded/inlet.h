#ifndef RUNTIME_INLET_H
#define RUNTIME_INLET_H

#include "runtime/worker/task.h"
#include <sleet/job.h>

/* The task's inlet, or NULL if it is none. */
sleet_inlet *inlet_of(task *t);

#endif
