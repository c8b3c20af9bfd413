/* An entry is what Dedup remembers of a tuple, in at most 16 bytes. Equal keys give equal entries,
 * whatever their types, and different keys different ones. Checkpoints hold entries, so how they
 * are made must not change.
 *
 * The values come first, each a tag and then as few bytes as it needs, and the time comes last. A
 * usual reading takes five bytes, and the rest are zeros. A key that would take more than 16 bytes
 * is replaced by its 128-bit fingerprint.
 *
 * With repeat_within an entry is stamped: its low half stands for the values, and its high half is
 * the time. */
#ifndef DEDUP_ENTRY_H
#define DEDUP_ENTRY_H

#include <sleet/batch.h>

enum { ENTRY_BYTES_MAX = 16 };

typedef struct dedup_entry {
    uint64_t low, high;
} dedup_entry;

/* Writes each row's entry. It is made of these columns, and of a time that is `offsets[row]` into
 * its generation, which is 0 if the time is not in the key. */
sleet_status entries_make(const sleet_batch *batch, sleet_key_columns columns,
                          const uint64_t *offsets, sleet_duration window, sleet_buffer *scratch,
                          dedup_entry *entries);

/* `values` was made without a time. Values of more than 8 bytes are hashed. */
dedup_entry entry_stamp(dedup_entry values, sleet_time time);

/* These two read and replace the time of an entry that has `value_count` values. They return false
 * for a fingerprint, and for an entry that would become one. */
bool entry_get_offset(dedup_entry entry, size_t value_count, sleet_duration window, uint64_t *out);
bool entry_set_offset(dedup_entry *entry, size_t value_count, sleet_duration window,
                      uint64_t offset);

/* The size without the zeros at the end. */
static inline unsigned entry_size(dedup_entry entry) {
    const uint64_t top = entry.high ? entry.high : entry.low | 1;
    return (entry.high ? 16 : 8) - (unsigned)__builtin_clzll(top) / 8;
}

/* Reads an entry that was stored in `width` bytes. */
dedup_entry entry_load(const char *bytes, size_t width);

/* For the filters, which are made anew from the entries, so it may change. */
static inline uint64_t entry_hash(dedup_entry entry) {
    const uint64_t bits =
        (entry.low ^ entry.high * UINT64_C(0xd6e8feb86659fd93)) * UINT64_C(0xbf58476d1ce4e5b9);
    return (bits ^ bits >> 32) * UINT64_C(0x94d049bb133111eb) ^ bits >> 29;
}

/* Reads a value of a key as layout 1 saved it: as an entry has it, but with no decimals.
 * A string or a binary borrows from the bytes. False if they are cut short or make no value. */
bool entry_take_value(sleet_str *bytes, sleet_value *out);

#endif
