#include "runtime/worker/meter.h"

#include "runtime/metrics/rhythm.h"
#include <string.h>

/* A total that rose at every report has stopped once it stands still for this long. */
static const sleet_duration busy_silence_limit = SLEET_SECONDS(2);

/* A first burst is spread over at least this long, or it would show as a spike. */
static const sleet_duration first_span_min = SLEET_SECONDS(1);

static void drop_oldest(meter *m) {
    memmove(m->marks, m->marks + 1, --m->count * sizeof *m->marks);
    m->is_past_start = true;
}

/* The first rise is measured from the start, which is only a part of a period, and it may be a
 * backlog. So it is left out as soon as there is a second. */
static void add_mark(meter *m, sleet_time now, double total) {
    if (m->count == METER_MARKS_MAX || (m->count == 2 && !m->is_past_start)) drop_oldest(m);
    m->marks[m->count++] = (struct meter_mark){now, total};
}

double meter_read(meter *m, sleet_time now, double total) {
    if (!m->count || total > m->marks[m->count - 1].total) add_mark(m, now, total);
    const struct meter_mark *first = m->marks, *last = &m->marks[m->count - 1];
    sleet_duration longest = 0;
    for (const struct meter_mark *mark = first; mark < last; mark++)
        longest = time_max(longest, mark[1].at - mark->at);

    const sleet_duration quiet = now - last->at;
    const sleet_duration limit = m->count == METER_MARKS_MAX ? busy_silence_limit : OVERDUE_MIN;
    if (!longest || quiet > time_max(3 * longest, limit)) return 0;
    sleet_duration span = last->at - first->at + time_max(quiet - longest, 0);
    if (!m->is_past_start) span = time_max(span, first_span_min);
    return (last->total - first->total) * (double)SLEET_SECONDS(1) / (double)span;
}
