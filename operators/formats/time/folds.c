#include "folds.h"

/* A file with more readings in that hour has them so close together that order tells the passes. */
enum { ENTRIES_MAX = 1 << 16 };

/* This bit is set in the hash of a reading, unless that may be a resend of the other pass. */
enum { CERTAIN = 1 };

void folds_release(fold_table *seen) {
    sleet_table_free(seen->table);
    seen->table = NULL;
}

/* Gives NULL for an entry that is new, and for which there is no room. */
static sleet_status find(fold_table *seen, uint64_t device, sleet_time first, fold_entry **out) {
    if (!seen->table) SLEET_TRY(sleet_table_new(sizeof(fold_entry), &seen->table));
    const sleet_values key = SLEET_VALUES(sleet_u64(device), sleet_timestamp(first));
    const uint64_t hash = sleet_values_hash(key);
    *out = sleet_table_find(seen->table, key, hash);
    if (*out || sleet_table_count(seen->table) >= ENTRIES_MAX) return SLEET_OK;
    *out = sleet_table_insert(seen->table, key, hash);
    if (!*out) return SLEET_ERR_MEMORY;
    **out = (fold_entry){.device = device, .first = first};
    return SLEET_OK;
}

sleet_status folds_add(fold_table *seen, const fold_entry *entry) {
    fold_entry *kept;
    SLEET_TRY(find(seen, entry->device, entry->first, &kept));
    if (kept) *kept = *entry;
    return SLEET_OK;
}

const fold_entry *folds_next(const fold_table *seen, const fold_entry *entry) {
    return seen->table ? sleet_table_next(seen->table, entry) : NULL;
}

sleet_status folds_copy(fold_table *to, const fold_table *from) {
    folds_release(to);
    for (const fold_entry *entry = NULL; (entry = folds_next(from, entry));)
        SLEET_TRY(folds_add(to, entry));
    return SLEET_OK;
}

void folds_forget_before(fold_table *seen, sleet_time time) {
    for (fold_entry *entry = NULL; seen->table && (entry = sleet_table_next(seen->table, entry));)
        if (entry->first < time) sleet_table_remove(seen->table, entry);
}

/* The same values again are a resend, unless the time is a whole minute. A logger that writes such
 * times keeps to a schedule, and comes to the same local time again with a reading that may well
 * be unchanged. If new values then follow, it was a resend after all, and they replace it. */
static bool belongs_to_other_pass(const fold_entry *entry, bool likely, uint64_t reading) {
    const uint64_t here = entry->readings[likely], there = entry->readings[!likely];
    if (!here) return false;
    if (there) return here != reading && (there == reading || !(there & CERTAIN));
    return here != reading || entry->first % SLEET_MINUTES(1) == 0;
}

static sleet_status keep_apart(fold_table *seen, uint64_t device, uint64_t reading,
                               sleet_time other, sleet_time *time) {
    bool second = *time > other;
    fold_entry *entry;
    SLEET_TRY(find(seen, device, second ? other : *time, &entry));
    if (!entry) return SLEET_OK;
    reading |= CERTAIN;
    if (belongs_to_other_pass(entry, second, reading)) {
        if (entry->readings[second] == reading) reading &= ~(uint64_t)CERTAIN;
        second = !second;
        *time = other;
    }
    entry->readings[second] = reading;
    return SLEET_OK;
}

static bool is_nearer_in_other_pass(const fold_place *fold, sleet_time time, int64_t latest) {
    const uint64_t here = time_distance(time / SLEET_SECONDS(1), latest);
    const uint64_t there = time_distance((time + fold->other_pass) / SLEET_SECONDS(1), latest);
    return there < here && there <= fold->from_previous;
}

sleet_status folds_settle(fold_table *seen, uint64_t device, uint64_t reading,
                          const fold_place *fold, sleet_time *time) {
    fold_entry *own;
    SLEET_TRY(find(seen, ~device, SLEET_SECONDS(fold->change), &own));
    const sleet_time suggested = *time, other = suggested + fold->other_pass;
    const bool moves = own && own->latest && is_nearer_in_other_pass(fold, *time, own->latest);
    if (moves) *time = other;
    /* It is noted first, since a file that is sorted by local time goes on in the likelier pass. */
    if (own) own->latest = *time / SLEET_SECONDS(1);
    if (!fold->other_pass) return SLEET_OK;
    return keep_apart(seen, device, reading, moves ? suggested : other, time);
}
