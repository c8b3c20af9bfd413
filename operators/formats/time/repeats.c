#include "repeats.h"

/* A file with more readings in that hour has them so close together that order tells the passes. */
enum { ENTRIES_MAX = 1 << 16 };

void repeats_release(repeats *seen) {
    sleet_table_free(seen->table);
    seen->table = NULL;
}

/* Gives NULL for an entry that is new, and for which there is no room. */
static sleet_status find(repeats *seen, uint64_t device, sleet_time first, repeat **out) {
    if (!seen->table) SLEET_TRY(sleet_table_new(sizeof(repeat), &seen->table));
    const sleet_values key = SLEET_VALUES(sleet_u64(device), sleet_timestamp(first));
    const uint64_t hash = sleet_values_hash(key);
    *out = sleet_table_find(seen->table, key, hash);
    if (*out || sleet_table_count(seen->table) >= ENTRIES_MAX) return SLEET_OK;
    *out = sleet_table_insert(seen->table, key, hash);
    if (!*out) return SLEET_ERR_MEMORY;
    **out = (repeat){.device = device, .first = first};
    return SLEET_OK;
}

sleet_status repeats_add(repeats *seen, const repeat *entry) {
    repeat *kept;
    SLEET_TRY(find(seen, entry->device, entry->first, &kept));
    if (kept) *kept = *entry;
    return SLEET_OK;
}

const repeat *repeats_next(const repeats *seen, const repeat *entry) {
    return seen->table ? sleet_table_next(seen->table, entry) : NULL;
}

sleet_status repeats_copy(repeats *to, const repeats *from) {
    repeats_release(to);
    for (const repeat *entry = NULL; (entry = repeats_next(from, entry));)
        SLEET_TRY(repeats_add(to, entry));
    return SLEET_OK;
}

void repeats_forget_before(repeats *seen, sleet_time time) {
    for (repeat *entry = NULL; seen->table && (entry = sleet_table_next(seen->table, entry));)
        if (entry->first < time) sleet_table_remove(seen->table, entry);
}

/* The same values again are a resend, unless the time is a whole minute. A logger that writes such
 * times keeps to a schedule, and comes to the same local time again with a reading that may well
 * be unchanged. */
static bool belongs_to_other_pass(const repeat *entry, bool likely, uint64_t reading) {
    const uint64_t here = entry->readings[likely], there = entry->readings[!likely];
    if (!here) return false;
    if (there) return there == reading && here != reading;
    return here != reading || entry->first % SLEET_MINUTES(1) == 0;
}

sleet_status repeats_settle(repeats *seen, uint64_t device, uint64_t reading, sleet_time other,
                            sleet_time *time) {
    bool second = *time > other;
    repeat *entry;
    SLEET_TRY(find(seen, device, second ? other : *time, &entry));
    if (!entry) return SLEET_OK;
    reading |= 1;
    if (belongs_to_other_pass(entry, second, reading)) {
        second = !second;
        *time = other;
    }
    entry->readings[second] = reading;
    return SLEET_OK;
}
