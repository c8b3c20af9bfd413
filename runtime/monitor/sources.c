/* Findings about where readings come from. Each input is judged by its own rhythm, so one that
 * reports every few minutes is not called silent between its reports. */
#include "runtime/monitor/findings.h"

#include "runtime/metrics/rhythm.h"
#include "runtime/monitor/wording.h"
#include <inttypes.h>

/* The silence that is worth a note while an input's rhythm is unknown. */
static const sleet_duration unknown_rhythm_limit = SLEET_MINUTES(1);

/* A bolt that has emitted nothing for this long is waiting, and not just between two batches. */
static const sleet_duration wait_min = SLEET_SECONDS(2);

/* After good readings, fewer rejects in a row than this are bad luck. */
enum { GARBAGE_MIN = 3 };

/* The bolt whose rows wait for this spout, or NULL. Under key clocks there is no watermark to
 * follow, so there rows are taken to wait if readings come and none leave. */
static const node_view *bolt_waiting_for(const node_view *spout) {
    const node_view *bolt = spout->aligned_in;
    if (!bolt) return NULL;
    const bool waits =
        bolt->node->traits & SLEET_ALIGNS_BY_KEY
            ? bolt->received_rate > 0 && bolt->emitted_rate == 0
            : bolt->held_by == spout->node && bolt->liveness.no_output_for >= wait_min;
    return waits ? bolt : NULL;
}

/* Whether a series that is joined with this one has gone on for a while without it. */
static bool is_left_behind(const view *v, const node_view *spout) {
    for (const node_view *other = v->nodes; other < v->nodes + v->plan->node_count; other++) {
        const sleet_duration limit = silence_limit(other->liveness.usual_pause);
        if (node_is_spout(other->node) && spout->aligned_in &&
            other->aligned_in == spout->aligned_in && other->liveness.usual_pause &&
            other->liveness.silent_for <= limit && spout->liveness.silent_for > limit)
            return true;
    }
    return false;
}

static const char *advice_on_silence(view *v, const node_view *waiting) {
    static const char check[] =
        "Check that its devices still send, and to the topic or file that it reads.";
    if (!waiting) return check;
    return sleet_arena_printf(&v->arena, "%s Rows wait for it in \"%s\": %s sets for how long.",
                              check, waiting->node->name,
                              waiting->node->traits & SLEET_ALIGNS_BY_KEY ? "`max_wait`"
                                                                          : "`idle_after`");
}

/* Each of these returns whether it has found something */

static bool find_garbage(view *v, const node_view *n) {
    const liveness *p = &n->liveness;
    const bool has_turned_bad =
        p->rejected >= GARBAGE_MIN && p->no_output_for > silence_limit(p->usual_pause);
    if (!p->rejected || (n->counts.emitted && !has_turned_bad)) return false;
    findings_add(v,
                 (finding){SEVERITY_WARNING,
                           .advice = "The sample under Rejects gives the cause. Check the "
                                     "input's format, and the names of its key, time and values."},
                 "\"%s\" gets nothing but malformed readings: %s%" PRIu64 " could not be read",
                 n->node->name, n->counts.emitted ? "the last " : "", p->rejected);
    return true;
}

static bool find_silence(view *v, const node_view *n) {
    const liveness *p = &n->liveness;
    const bool is_overdue = p->silent_for > silence_limit(p->usual_pause);
    const node_view *waiting = is_overdue ? bolt_waiting_for(n) : NULL;
    const bool is_warning = is_overdue && (p->usual_pause || waiting);
    const bool is_empty = !n->counts.emitted;
    if (!is_warning && !is_empty &&
        (p->usual_pause || (p->silent_for < unknown_rhythm_limit && !is_left_behind(v, n))))
        return false;

    const finding found = {is_warning ? SEVERITY_WARNING : SEVERITY_NOTE,
                           .advice = is_overdue ? advice_on_silence(v, waiting) : NULL};
    const words silence = words_for_duration(p->silent_for);
    if (is_empty)
        findings_add(v, found, "\"%s\" has had no readings yet", n->node->name);
    else if (p->usual_pause)
        findings_add(v, found, "\"%s\" has had no readings for %s; they used to come every %s",
                     n->node->name, silence.text, words_for_period(p->usual_pause).text);
    else
        findings_add(v, found, "\"%s\" has had no readings for %s", n->node->name, silence.text);
    return true;
}

static void find_lag(view *v, const node_view *n) {
    const node_view *waiting = bolt_waiting_for(n);
    if (!waiting || !(waiting->node->traits & SLEET_ALIGNS)) return;
    const sleet_time watermark = waiting->laggard->slowest->watermark;
    const sleet_duration lag = sleet_time_sub(waiting->laggard->lead, watermark);
    const sleet_duration limit = silence_limit(n->liveness.usual_pause);
    if (watermark == SLEET_TIME_MIN && waiting->liveness.no_output_for > limit)
        findings_add(v,
                     (finding){SEVERITY_NOTE,
                               .advice = "A spout of your own must call sleet_watermark_advance."},
                     "rows wait in \"%s\": \"%s\" has not said how far its times have got",
                     waiting->node->name, n->node->name);
    else if (watermark != SLEET_TIME_MIN && lag > limit)
        findings_add(v,
                     (finding){SEVERITY_NOTE, .advice =
                                                  "Unless it is working through a backlog, "
                                                  "check its devices' clocks and `time_zone`."},
                     "rows wait in \"%s\": the times of \"%s\" are %s behind the other inputs'",
                     waiting->node->name, n->node->name, words_for_duration(lag).text);
}

/* A spout that is in trouble or held up has its own finding. Whole files are all there, so a spout
 * that emits nothing from them for a while is sorting. */
static void find_failing_input(view *v, const node_view *n) {
    const task_view *t = n->laggard;
    if (!node_is_spout(n->node) || !t || t->trouble) return;
    if (t->condition != TASK_IS_RUNNING && t->condition != TASK_IS_IDLE) return;
    if (n->node->streams[STREAM_DEFAULT].whole) return;
    if (!find_garbage(v, n) && !find_silence(v, n)) find_lag(v, n);
}

static void find_silent_devices(view *v) {
    const device_ranking *silent = &v->devices[DEVICES_SILENT];
    if (!silent->count) return;
    const bool are_all = silent->total > 1 && silent->total == v->devices[DEVICES_KNOWN].total;
    const char *advice = are_all ? "As they all have, check the network and the broker first."
                                 : "Check the power and the link.";
    findings_add(v, (finding){SEVERITY_WARNING, .advice = advice}, "device \"%s\"%s %s gone silent",
                 silent->items[0].name, findings_and_others(v, silent->total - 1, "device"),
                 silent->total == 1 ? "has" : "have");
}

static void find_wrong_clocks(view *v) {
    const device_ranking *off = &v->devices[DEVICES_CLOCK_OFF];
    if (!off->count) return;
    const char *advice = "Rows carry those times until the clock is set right.";
    if (off->items[0].measure == CLOCK_NOT_SET)
        advice = "Readings with a time in 1970 take that of their arrival.";
    else if (off->total > 1 && 2 * off->total > v->devices[DEVICES_KNOWN].total)
        advice = "As most are off, check this machine's clock, `time_zone`, and whether the job "
                 "keeps up.";
    findings_add(v, (finding){SEVERITY_WARNING, .advice = advice}, "device \"%s\" (%s)%s %s",
                 off->items[0].name, words_for_offset(off->items[0].measure).text,
                 findings_and_others(v, off->total - 1, "device"),
                 off->total == 1 ? "has a wrong clock" : "have wrong clocks");
}

void find_failing_sources(view *v) {
    for (size_t i = 0; i < v->plan->node_count; i++) find_failing_input(v, &v->nodes[i]);
    find_silent_devices(v);
    find_wrong_clocks(v);
}
