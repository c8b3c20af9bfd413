/* Finds the wanted columns among the members of a map on a tape, by name or by dotted path. */
#ifndef FORMAT_MEMBERS_H
#define FORMAT_MEMBERS_H

#include "reader.h"

typedef struct member {
    const token *token; /* NULL if there is none of that name */
    bool is_exact;      /* a name that is only alike cannot replace it */
    bool is_outer;      /* it lies outside the record, so that many records share it */
} member;

enum { MEMBER_HINTS = 256 };

typedef struct member_finder {
    sleet_str *names; /* the reader's columns, and then any named `values` */
    size_t count;
    bool has_paths;   /* a name has a dot, so nested maps and arrays must be searched */
    bool has_repeats; /* two names are the same */

    /* Senders keep their members in one order. So the name that the Nth member had in the last map
     * is tried first. */
    uint16_t hints[MEMBER_HINTS];
    char path[READER_SHARED_BYTES_MAX + 1];
} member_finder;

/* Release it whether or not this succeeds. */
sleet_status members_open(member_finder *finder, const sleet_record_reader *reader);
void members_release(member_finder *finder);

/* Writes the member for each name that the map has. `found` comes with those from outside it. */
void members_find(member_finder *finder, const token *map, member *found);

/* The member whose name the dotted path begins with, or NULL. It takes that name off the path. */
const token *members_step(const token *map, sleet_str *path);

/* For "*": gives spread_add each plain value within `map` that is not among `found`, and counts
 * them. `*fault` is set if one cannot be taken. */
sleet_status members_spread(member_finder *finder, const token *map, const member *found,
                            sleet_record_reader *reader, size_t *count, const char **fault);

/* A plain token's value, unconverted. A number keeps its digits if it is to be text or a time. */
static inline sleet_value member_value(const token *t, field_kind kind) {
    sleet_value number;
    if (t->kind == TOKEN_DIGITS && kind == FIELD_ANY &&
        sleet_number_parse(token_text(t), &number) == SLEET_OK)
        return number;
    return t->value;
}

/* Why a token that is damaged or nested is no value. */
const char *member_fault(sleet_record_reader *reader, sleet_str name, const token *t);

#endif
