#include "runtime/worker/key_table.h"

enum { UNUSED_BYTES_MAX = 1 << 20 };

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

/* Each step is a loop of its own, so that the cache misses of many rows overlap. */
sleet_status key_table_identify(key_table *table, sleet_batch *batch, sleet_key_columns key,
                                sleet_value *room) {
    if (has_ids(table, batch, key)) return SLEET_OK;
    const size_t count = batch->count;
    uint64_t hashes[SLEET_BATCH_ROWS_MAX];
    sleet_batch_hash(batch, key, hashes);
    for (size_t row = 0; row < count; row++) sleet_table_prefetch(table->entries, hashes[row]);

    batch->keys.rows = 0;
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < key.count; i++)
            room[i] = sleet_batch_get(batch, sleet_batch_column(batch, key.items[i]), row);
        const key_entry *entry =
            key_table_insert(table, (sleet_values){room, key.count}, hashes[row]);
        if (!entry) return SLEET_ERR_MEMORY;
        batch->keys.ids[row] = entry->id;
    }
    batch->keys.columns = key;
    batch->keys.rows = count;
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
    if (--entry->users || entry->is_listed) return;
    entry->is_listed = true;
    table->unused[table->unused_count++] = entry;
    table->unused_bytes += sleet_values_footprint(sleet_table_key(table->entries, entry));
    if (table->unused_count == sizeof table->unused / sizeof *table->unused ||
        table->unused_bytes >= UNUSED_BYTES_MAX)
        remove_unused(table);
}
