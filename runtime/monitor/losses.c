/* Findings about what did not reach the output. They come from counters that checkpoints carry, so
 * they outlast a restart. */
#include "runtime/monitor/findings.h"

#include "runtime/monitor/wording.h"
#include <inttypes.h>

static void find_loss_at_source(view *v, const node_view *n) {
    const char *name = n->node->name;
    const metric *told = account_find(&n->account, name, METRIC_LOSSES, METRIC_LATEST_TEXT);
    if (!told || !told->latest) return;
    const uint64_t count = account_count(&n->account, name, METRIC_LOSSES);
    char times[48] = "";
    if (count > 1) snprintf(times, sizeof times, " %" PRIu64 " times, most recently", count);
    findings_add(v,
                 (finding){severity_by_age(v, told->latest->at), told->latest->at,
                           .advice = "They are in no count here, and must be sent again. Have the "
                                     "source keep them for longer, and across its restarts."},
                 "readings were lost before \"%s\" could read them%s: %s", name, times,
                 told->latest->text);
}

/* One kind of loss, over all components. */
typedef struct loss {
    uint64_t count, components, most;
    const char *worst; /* the component that has the most */
    sleet_time at;     /* of the latest; 0 if that is not known */
} loss;

static void add_loss(loss *sum, const node_view *n, sleet_reason reason, uint64_t count) {
    if (!count) return;
    const reject_view latest = node_view_reject(n, reason);
    sum->count += count;
    sum->components++;
    if (latest.at > sum->at) sum->at = latest.at;
    if (count <= sum->most) return;
    sum->most = count;
    sum->worst = n->node->name;
}

static void tell_loss(view *v, const loss *sum, const char *noun, const char *fate,
                      const char *advice) {
    if (!sum->count) return;
    findings_add(v, (finding){severity_by_age(v, sum->at), sum->at, .advice = advice},
                 "%" PRIu64 " %s%s %s in \"%s\"%s", sum->count, noun, plural_ending(sum->count),
                 fate, sum->worst, findings_and_others(v, sum->components - 1, "component"));
}

static void find_set_aside(view *v, sleet_reason reason) {
    static const char *const advice[SLEET_REASON_COUNT] = {
        [SLEET_MALFORMED] = "The sample under Rejects says what could not be read.",
        [SLEET_LATE] = "They came after their time had passed. A longer `lateness` keeps such.",
        [SLEET_OVERWRITTEN] =
            "A later reading had the same key and time. Two devices may share a key.",
        [SLEET_UNMATCHED] = "They had no partner in a join, or no entry in a lookup table.",
        [SLEET_FAILED] = "A bolt or an output refused them. The sample under Rejects says why.",
    };
    loss readings = {0}, rows = {0}, cells = {0};
    for (size_t i = 0; i < v->plan->node_count; i++) {
        const node_view *n = &v->nodes[i];
        const uint64_t whole = counts_lost(&n->counts, reason);
        add_loss(v->balances.takes_rows[i] ? &rows : &readings, n, reason, whole);
        add_loss(&cells, n, reason, n->counts.set_aside[reason] - whole);
    }
    char fate[64];
    snprintf(fate, sizeof fate, "did not reach the output: %s", sleet_reason_name(reason));
    tell_loss(v, &readings, "reading", fate, advice[reason]);
    tell_loss(v, &rows, "row", fate, advice[reason]);
    tell_loss(v, &cells, "row", "lost a cell",
              "The cell did not fit its column and is null. The rest of the row was written.");
}

void find_losses(view *v) {
    for (size_t i = 0; i < v->plan->node_count; i++) find_loss_at_source(v, &v->nodes[i]);
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        if (reason != SLEET_DUPLICATE) find_set_aside(v, (sleet_reason)reason);
}
