#include "runtime/worker/key_table.h"

enum { UNUSED_BYTES_MAX = 1 << 20 };
#define AHEAD ((size_t)16)

sleet_status key_table_init(key_table *table) {
    /* Id 0 is never given out, so a zeroed entry is a new one. */
    const key_entry *const none = NULL;
    SLEET_TRY(sleet_buffer_append(&table->by_id, &none, sizeof none));
    return sleet_table_new(sizeof(key_entry), &table->entries);
}

void key_table_release(key_table *table) {
    sleet_table_free(table->entries);
    sleet_buffer_release(&table->by_id);
    sleet_buffer_release(&table->free_ids);
}

static sleet_status assign_id(key_table *table, key_entry *entry) {
    sleet_buffer *const free_ids = &table->free_ids;
    if (free_ids->size) {
        free_ids->size -= sizeof entry->id;
        memcpy(&entry->id, free_ids->data + free_ids->size, sizeof entry->id);
        ((key_entry **)table->by_id.data)[entry->id] = entry;
        return SLEET_OK;
    }
    const size_t id = key_table_id_count(table);
    SLEET_TRY(sleet_buffer_reserve(free_ids, id * sizeof entry->id));
    SLEET_TRY(sleet_buffer_append(&table->by_id, &entry, sizeof entry));
    entry->id = (sleet_key_id)id;
    return SLEET_OK;
}

key_entry *key_table_insert(key_table *table, sleet_values key, uint64_t hash) {
    key_entry *entry = sleet_table_insert(table->entries, key, hash);
    return entry && (entry->id || assign_id(table, entry) == SLEET_OK) ? entry : NULL;
}

static bool has_ids(const key_table *table, const sleet_batch *batch, sleet_key_columns key) {
    if (batch->keys.rows != batch->count || batch->keys.epoch != table->epoch ||
        batch->keys.columns.count != key.count)
        return false;
    for (size_t i = 0; i < key.count; i++)
        if (batch->keys.columns.items[i] != key.items[i]) return false;
    return true;
}

static inline uint64_t difference_at(const char *a, const char *b, size_t offset) {
    uint64_t left, right;
    memcpy(&left, a + offset, sizeof left);
    memcpy(&right, b + offset, sizeof right);
    return left ^ right;
}

/* Most names are compared as two or three words, which may overlap. */
static inline bool same_bytes(const char *a, const char *b, size_t size) {
    if (size < 8 || size > 24) return memcmp(a, b, size) == 0;
    return !(difference_at(a, b, 0) | difference_at(a, b, size / 2 - 4) |
             difference_at(a, b, size - 8));
}

/* False also for a key that is equal only by value, such as 7.0 for 7. */
static inline bool is_plainly(sleet_values key, const sleet_value *values, size_t count) {
    if (key.count != count) return false;
    for (size_t i = 0; i < count; i++) {
        const sleet_value *a = &key.items[i], *b = &values[i];
        if (a->type != b->type || a->size != b->size ||
            !(sleet_value_has_data(b) ? same_bytes(a->data, b->data, b->size) : a->u64 == b->u64))
            return false;
    }
    return true;
}

/* The table loads a key as far as its first value. The text of one with several values lies behind
 * them all, and takes about as much room again. */
static inline const key_entry *guess(const sleet_table *entries, uint64_t hash, size_t width) {
    const key_entry *entry = sleet_table_guess(entries, hash);
    if (entry && width > 1) __builtin_prefetch((const sleet_value *)entry + 2 * width + 1);
    return entry;
}

/* A row's slot is loaded, then its entry, and then its key is compared. Each of those runs some
 * rows behind the one before, so that no step waits for memory. It is compiled once for a key of
 * one value, and once for any. */
__attribute__((always_inline)) static inline sleet_status
look_up(key_table *table, const sleet_batch *batch, sleet_key_columns key, const uint64_t *hashes,
        sleet_value *scratch) {
    const sleet_batch rows = *batch; /* a copy, which no store can alias */
    const sleet_table *const entries = table->entries;
    const key_entry *guesses[SLEET_BATCH_ROWS_MAX];
    for (size_t row = 0; row < rows.count && row < 2 * AHEAD; row++)
        sleet_table_prefetch(entries, hashes[row]);
    for (size_t row = 0; row < rows.count && row < AHEAD; row++)
        guesses[row] = guess(entries, hashes[row], key.count);
    for (size_t row = 0; row < rows.count; row++) {
        if (row + 2 * AHEAD < rows.count) sleet_table_prefetch(entries, hashes[row + 2 * AHEAD]);
        if (row + AHEAD < rows.count)
            guesses[row + AHEAD] = guess(entries, hashes[row + AHEAD], key.count);
        for (size_t i = 0; i < key.count; i++)
            scratch[i] = sleet_batch_get(&rows, sleet_batch_column(&rows, key.items[i]), row);
        const key_entry *entry = guesses[row];
        if (!entry || !is_plainly(sleet_table_key(entries, entry), scratch, key.count))
            entry = key_table_insert(table, (sleet_values){scratch, key.count}, hashes[row]);
        if (!entry) return SLEET_ERR_MEMORY;
        rows.keys.ids[row] = entry->id;
    }
    return SLEET_OK;
}

sleet_status key_table_identify(key_table *table, sleet_batch *batch, sleet_key_columns key,
                                sleet_value *scratch) {
    if (has_ids(table, batch, key)) return SLEET_OK;
    uint64_t hashes[SLEET_BATCH_ROWS_MAX];
    sleet_batch_hash(batch, key, hashes);
    batch->keys.rows = 0;
    if (key.count == 1)
        SLEET_TRY(
            look_up(table, batch, (sleet_key_columns){&(size_t){*key.items}, 1}, hashes, scratch));
    else
        SLEET_TRY(look_up(table, batch, key, hashes, scratch));
    batch->keys.columns = key;
    batch->keys.rows = batch->count;
    batch->keys.epoch = table->epoch;
    return SLEET_OK;
}

void key_table_hash(const key_table *table, const sleet_batch *batch, sleet_key_columns key,
                    uint64_t *hashes) {
    if (!has_ids(table, batch, key)) {
        sleet_batch_hash(batch, key, hashes);
        return;
    }
    for (size_t row = 0; row < batch->count; row++)
        hashes[row] =
            sleet_table_hash(table->entries, key_table_entry(table, batch->keys.ids[row]));
}

static void remove_unused(key_table *table) {
    for (size_t i = 0; i < table->unused_count; i++) {
        key_entry *entry = table->unused[i];
        entry->is_listed = false;
        if (entry->users) continue;
        ((key_entry **)table->by_id.data)[entry->id] = NULL;
        memcpy(table->free_ids.data + table->free_ids.size, &entry->id, sizeof entry->id);
        table->free_ids.size += sizeof entry->id;
        sleet_table_remove(table->entries, entry);
    }
    table->unused_count = table->unused_bytes = 0;
    table->epoch++;
}

void key_table_drop_user(key_table *table, key_entry *entry) {
    entry->users--;
    if (entry->users || entry->is_listed) return;
    entry->is_listed = true;
    table->unused[table->unused_count++] = entry;
    table->unused_bytes += sleet_values_footprint(sleet_table_key(table->entries, entry));
    if (table->unused_count == sizeof table->unused / sizeof *table->unused ||
        table->unused_bytes >= UNUSED_BYTES_MAX)
        remove_unused(table);
}
