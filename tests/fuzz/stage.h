/* Worker 0 of a two-worker job with Dedup and TimeJoin, running, for a fuzzer to feed. */
#ifndef TESTS_FUZZ_STAGE_H
#define TESTS_FUZZ_STAGE_H

#include "runtime/worker/worker.h"

enum { STAGE_PEER = 1 };

typedef struct stage {
    transport *near_end, *far_end; /* the worker's, and that of all the other nodes */
    peer_links peers;
    worker *worker;
} stage;

void stage_open(stage *s);
void stage_close(stage *s);

#endif
