/* --nomad. */
#ifndef RUNTIME_NOMAD_H
#define RUNTIME_NOMAD_H

#include "runtime/plan/plan.h"

/* Prints to standard output a job that runs this program, in this folder and with these arguments,
 * as a coordinator and the plan's workers. */
sleet_status nomad_print_job(const plan *p, char *const argv[], sleet_error *err);

#endif
