/* An entry is what Dedup remembers of a tuple, in at most 16 bytes. Equal keys give equal entries,
 * whatever their types, and different keys different ones. Checkpoints hold entries, so how they
 * are made must not change.
 *
 * The values come first, each a tag and then as few bytes as it needs, and the time comes last. A
 * usual reading takes five bytes, and the rest are zeros. A key that would take more than 16 bytes
 * is replaced by its 128-bit fingerprint. */
#ifndef DEDUP_ENTRY_H
#define DEDUP_ENTRY_H

#include <sleet/value.h>

enum { ENTRY_BYTES_MAX = 16 };

typedef struct dedup_entry {
    uint64_t low, high;
} dedup_entry;

/* The room that entry_put_value needs besides a string or a binary, and that entry_finish needs. */
enum { ENTRY_VALUE_ROOM = 9, ENTRY_FINISH_ROOM = 8 + ENTRY_BYTES_MAX };

/* Writes a value, and returns the end. No value's bytes begin another's. */
char *entry_put_value(char *out, sleet_value value);

/* Makes the entry of the values from `start` to `end`, and of a time that is `offset` into its
 * generation. That is 0 if the time is not in the key. */
dedup_entry entry_finish(char *start, char *end, uint64_t offset, sleet_duration window);

/* The size without the zeros at the end. */
static inline unsigned entry_size(dedup_entry entry) {
    const uint64_t top = entry.high ? entry.high : entry.low | 1;
    return (entry.high ? 16 : 8) - (unsigned)__builtin_clzll(top) / 8;
}

/* Reads an entry that was stored in `width` bytes. */
dedup_entry entry_load(const char *bytes, size_t width);

uint64_t entry_hash(dedup_entry entry);

/* Reads a value of a key as layout 1 saved it: as entry_put_value writes one, but with no decimals.
 * A string or a binary borrows from the bytes. False if they are cut short or make no value. */
bool entry_take_value(sleet_str *bytes, sleet_value *out);

#endif
