/* What the server makes of a view. Each appends to `out`. */
#ifndef HTTP_DOCUMENTS_H
#define HTTP_DOCUMENTS_H

#include "runtime/monitor/view.h"

/* Prometheus's text format. */
sleet_status metrics_write(const view *v, sleet_buffer *out);

/* The JSON that the page draws. */
sleet_status state_write(const view *v, sleet_buffer *out);

static inline sleet_value in_seconds(sleet_duration duration) {
    return sleet_f64((double)duration / (double)SLEET_SECONDS(1));
}

#endif
