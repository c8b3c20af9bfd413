/* The state of a walk over one payload's tape. payload.c finds the records, and payload_record.c
 * reads each. A name that a record lacks may be in a map around it, so each of those maps is a
 * scope. */
#ifndef FORMAT_PAYLOAD_WALK_H
#define FORMAT_PAYLOAD_WALK_H

#include "members.h"

enum { STAMPS_MAX = 256 };

/* How many records of the payload have taken its arrival as their time, for one device. */
typedef struct stamp_count {
    uint64_t device;
    int64_t count;
} stamp_count;

typedef struct payload_walk {
    member_finder finder;
    member *scopes; /* `finder.count` for each map that encloses the record, and for the record */
    size_t depth;   /* of the innermost of those maps; scope 0 is always empty */

    size_t records, good, bad; /* so far; a record with one bad member is both good and bad */
    size_t again_taken;        /* of the payload's `again` */
    sleet_buffer rejects, details;
    size_t stamp_count;
    stamp_count stamps[STAMPS_MAX];
} payload_walk;

/* A replay may name the records that were set aside. The others are in the output already. */
static inline bool names_records(const sleet_payload *payload) {
    return payload->again_count && payload->again->record;
}

/* Begins the next scope with what the enclosing ones have found. */
static inline member *payload_open_scope(payload_walk *walk) {
    const size_t count = walk->finder.count;
    const member *outer = walk->scopes + walk->depth * count;
    member *inner = walk->scopes + (walk->depth + 1) * count;
    for (size_t i = 0; i < count; i++) inner[i] = (member){outer[i].token, .is_outer = true};
    return inner;
}

/* Emits the record's tuples. It sets `*fault` if the record, or one of its members, is
 * malformed. */
sleet_status payload_read_record(sleet_record_reader *reader, const token *record,
                                 const char **fault);

#endif
