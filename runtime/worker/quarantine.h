/* Finding a poison record: one that crashes or hangs the worker each time that it is processed.
 *
 * The search costs nothing until a worker dies in a bolt. After the restart that bolt is *probed*:
 * it is given one row at a time, and the worker notes each row's fingerprint in memory that
 * outlasts it. A row that is in hand at two deaths is set aside from then on. */
#ifndef RUNTIME_QUARANTINE_H
#define RUNTIME_QUARANTINE_H

#include "runtime/plan/plan.h"
#include <stdatomic.h>

enum { QUARANTINE_BOLTS_MAX = 16, QUARANTINE_ROWS_MAX = 1024 };

typedef struct probed_row {
    uint64_t fingerprint; /* 0 for no row */
    uint32_t streak;      /* how many poison rows came straight before it */
} probed_row;

/* What one worker is doing. Nodes are counted from 1, and 0 is none. */
typedef struct probe_note {
    probed_row in_hand;
    uint32_t wanted; /* a node that has failed on a batch and wants to be probed */

    /* Written by a helper thread that crashes: its node, and the row that it was working on. */
    _Atomic uint32_t helper_site;
    probed_row in_helper;
} probe_note;

/* Workers write their own notes. The rest changes only after a death, and only by growing. */
typedef struct quarantine {
    volatile probe_note notes[PLAN_WORKERS_MAX];
    uint32_t bolts[QUARANTINE_BOLTS_MAX]; /* the nodes to probe, from 1 */
    size_t bolt_count;
    uint64_t suspects[QUARANTINE_ROWS_MAX], poison[QUARANTINE_ROWS_MAX];
    size_t suspect_count, poison_count; /* all that were added; the oldest are overwritten */
    size_t poison_before_checkpoint;
} quarantine;

/* For the workers' parent */

typedef enum quarantine_result {
    QUARANTINE_NOTHING,
    QUARANTINE_SUSPECT, /* a row was in hand for the first time */
    QUARANTINE_POISON,  /* a row will be set aside, so the next attempt gets further */
} quarantine_result;

/* A worker has crashed or hung in the node `site`, counted from 1, or with 0 in none. */
quarantine_result quarantine_note_fault(quarantine *q, uint32_t worker_index, uint32_t site);

/* Before a worker is started. */
void quarantine_renew(quarantine *q, uint32_t worker_index);

/* The poison rows so far are probably behind the checkpoint, so others may take their places. */
void quarantine_note_checkpoint(quarantine *q);

/* For workers */

bool quarantine_probes(const quarantine *q, uint32_t site);
bool quarantine_holds(const quarantine *q, uint64_t row);

#endif
