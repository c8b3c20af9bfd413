/* What --check, --graph and --nomad print to standard output, instead of running the job. */
#ifndef RUNTIME_DESCRIBE_H
#define RUNTIME_DESCRIBE_H

#include "runtime/plan/plan.h"

/* The plan as text or as a graph, as its action asks. */
sleet_status describe_plan(const plan *p, sleet_error *err);

/* A Nomad job that runs this program, in this folder and with these arguments. */
sleet_status nomad_print_job(const plan *p, char *const argv[], sleet_error *err);

#endif
