/* What the server's answer to a write means, by the rule of <sleet/fault.h>. */
#ifndef INFLUX_ANSWER_H
#define INFLUX_ANSWER_H

#include <sleet/status.h>

sleet_status influx_answer_status(long http_status, const char *body);

/* What to look at, in brackets and after a space; or "". */
const char *influx_answer_hint(long http_status);

#endif
