#ifndef RUNTIME_STATUS_H
#define RUNTIME_STATUS_H

#include "runtime/monitor/view.h"

/* What `sleet status` shows. `page` is the monitor's URL, or NULL. */
void status_print(const view *v, const char *page, FILE *out);

#endif
