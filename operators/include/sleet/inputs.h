/* For the `declare` of a bolt that treats all its inputs as one stream. */
#ifndef SLEET_INPUTS_H
#define SLEET_INPUTS_H

#include <sleet/context.h>

SLEET_BEGIN_API

/* Fails, naming them, if two inputs differ in their fields, their event time or its direction. */
sleet_status sleet_inputs_check_alike(sleet_context *ctx);

SLEET_END_API
#endif
