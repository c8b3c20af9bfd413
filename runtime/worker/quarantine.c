#include "runtime/worker/quarantine.h"

/* A bolt that dies of this many rows in a row is at fault itself, and is left to fail the job. */
enum { STREAK_MAX = 16 };

static bool has_row(const uint64_t rows[QUARANTINE_ROWS_MAX], size_t count, uint64_t row) {
    for (size_t i = 0; i < count && i < QUARANTINE_ROWS_MAX; i++)
        if (rows[i] == row) return true;
    return false;
}

bool quarantine_probes(const quarantine *q, uint32_t site) {
    for (size_t i = 0; i < q->bolt_count; i++)
        if (q->bolts[i] == site) return true;
    return false;
}

bool quarantine_holds(const quarantine *q, uint64_t row) {
    return has_row(q->poison, q->poison_count, row);
}

static void add_bolt(quarantine *q, uint32_t site) {
    if (site && !quarantine_probes(q, site) && q->bolt_count < QUARANTINE_BOLTS_MAX)
        q->bolts[q->bolt_count++] = site;
}

quarantine_result quarantine_note_fault(quarantine *q, uint32_t worker_index, uint32_t site) {
    const volatile probe_note *note = &q->notes[worker_index];
    add_bolt(q, note->helper_site ? note->helper_site : site);
    const probed_row row = note->helper_site ? note->in_helper : note->in_hand;
    if (!row.fingerprint || row.streak >= STREAK_MAX ||
        q->poison_count - q->poison_before_checkpoint == QUARANTINE_ROWS_MAX)
        return QUARANTINE_NOTHING;
    if (!has_row(q->suspects, q->suspect_count, row.fingerprint)) {
        q->suspects[q->suspect_count++ % QUARANTINE_ROWS_MAX] = row.fingerprint;
        return QUARANTINE_SUSPECT;
    }
    q->poison[q->poison_count++ % QUARANTINE_ROWS_MAX] = row.fingerprint;
    return QUARANTINE_POISON;
}

void quarantine_renew(quarantine *q, uint32_t worker_index) {
    add_bolt(q, q->notes[worker_index].wanted);
    q->notes[worker_index] = (probe_note){0};
}

void quarantine_note_checkpoint(quarantine *q) {
    q->poison_before_checkpoint = q->poison_count;
}
