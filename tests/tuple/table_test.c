#include "support/check.h"
#include "support/files.h"
#include <sleet/table.h>
#include <stdio.h>

static void free_table(void *table) {
    sleet_table_free(table);
}

static sleet_table *new_table(size_t entry_size) {
    sleet_table *table;
    CHECK_OK(sleet_table_new(entry_size, &table));
    test_defer(free_table, table);
    return table;
}

static void *insert(sleet_table *table, sleet_values key) {
    void *entry = sleet_table_insert(table, key, sleet_values_hash(key));
    CHECK(entry);
    return entry;
}

static void *find(const sleet_table *table, sleet_values key) {
    return sleet_table_find(table, key, sleet_values_hash(key));
}

static void keys_are_copied_and_compared_by_value(void) {
    sleet_table *table = new_table(0);
    char name[] = "p1";
    void *entry = insert(table, SLEET_VALUES(sleet_text(name), sleet_i64(3)));
    name[1] = '2';
    CHECK(find(table, SLEET_VALUES(sleet_text("p1"), sleet_f64(3))) == entry);
    CHECK(!find(table, SLEET_VALUES(sleet_text(name), sleet_i64(3))));
    CHECK(!find(table, SLEET_VALUES(sleet_text("p1"))));
    void *keyless = insert(table, (sleet_values){0});
    CHECK(keyless != entry && find(table, (sleet_values){0}) == keyless);
    CHECK_INT(sleet_table_count(table), 2);
}

/* The model is an array with a place for each possible key. */

enum { KEYS = 700, ENTRY_SIZE = 20 };

typedef struct model {
    sleet_table *table;
    uint64_t hash_mask; /* a poor hash makes long runs of slots */
    unsigned char *entries[KEYS];
    size_t count;
} model;

/* Keys of every inline size, and some beyond. */
static sleet_values key_for(size_t number, sleet_value room[2]) {
    static const char filler[300];
    room[0] = sleet_u64(number);
    room[1] = sleet_binary(filler, number % sizeof filler);
    return (sleet_values){room, number % 7 ? 2 : 1};
}

static uint64_t hash_for(const model *expected, sleet_values key) {
    return sleet_values_hash(key) | ~expected->hash_mask;
}

static void remove_from_both(model *expected, size_t number) {
    sleet_table_remove(expected->table, expected->entries[number]);
    expected->entries[number] = NULL;
    expected->count--;
}

static void change_one(model *expected, bool adding) {
    const size_t number = random_below(KEYS);
    sleet_value room[2];
    const sleet_values key = key_for(number, room);
    const uint64_t hash = hash_for(expected, key);
    unsigned char *known = expected->entries[number];
    sleet_table_prefetch(expected->table, hash);
    CHECK(sleet_table_find(expected->table, key, hash) == known);
    if (!adding) {
        if (known) remove_from_both(expected, number);
        return;
    }
    unsigned char *entry = sleet_table_insert(expected->table, key, hash);
    CHECK(entry && (!known || entry == known) && (uintptr_t)entry % _Alignof(max_align_t) == 0);
    unsigned char contents[ENTRY_SIZE];
    memset(contents, known ? (int)number : 0, sizeof contents);
    CHECK(memcmp(entry, contents, sizeof contents) == 0);
    memset(entry, (int)number, ENTRY_SIZE);
    expected->count += !known;
    expected->entries[number] = entry;
}

static void walk_and_remove_some(model *expected) {
    bool seen[KEYS] = {0};
    size_t left = expected->count;
    CHECK_INT(sleet_table_count(expected->table), left);
    for (void *entry = NULL; (entry = sleet_table_next(expected->table, entry)); left--) {
        const sleet_values key = sleet_table_key(expected->table, entry);
        const size_t number = (size_t)key.items[0].u64;
        sleet_value room[2];
        CHECK(expected->entries[number] == entry && !seen[number]);
        CHECK(sleet_values_equal(key, key_for(number, room)));
        CHECK(sleet_table_hash(expected->table, entry) == hash_for(expected, key));
        seen[number] = true;
        if (random_below(4) == 0) remove_from_both(expected, number);
    }
    CHECK_INT(left, 0);
}

static void it_agrees_with_a_naive_model(void) {
    static const uint64_t hash_masks[] = {UINT64_MAX, 0xff, 0xfffffff0, 0};
    for (size_t i = 0; i < sizeof hash_masks / sizeof *hash_masks; i++) {
        random_seed(10 + i);
        model expected = {.table = new_table(ENTRY_SIZE), .hash_mask = hash_masks[i]};
        for (int round = hash_masks[i] ? 30 : 4; round > 0; round--) {
            const uint64_t adding_percent = random_below(101);
            for (int step = 0; step < 800; step++)
                change_one(&expected, random_below(100) < adding_percent);
            walk_and_remove_some(&expected);
        }
    }
}

static void *insert_device(sleet_table *table, int number) {
    char name[16];
    snprintf(name, sizeof name, "d%07d", number);
    return insert(table, SLEET_VALUES(sleet_text(name)));
}

static void many_keys_stay_compact_and_in_order(void) {
    enum { COUNT = 100000 };
    sleet_table *table = new_table(sizeof(int));
    CHECK(sleet_table_bytes(table) < 512);
    for (int i = 0; i < COUNT; i++) *(int *)insert_device(table, i) = i;
    CHECK(sleet_table_bytes(table) > (size_t)COUNT * 48 &&
          sleet_table_bytes(table) < (size_t)COUNT * 72);
    const int *entry = NULL;
    for (int i = 0; i < COUNT; i++) {
        entry = sleet_table_next(table, entry);
        sleet_table_prefetch(table, sleet_table_hash(table, entry));
        CHECK(entry == insert_device(table, i) && *entry == i);
    }
    CHECK(!sleet_table_next(table, entry));
}

static void steady_turnover_takes_no_more_memory(void) {
    enum { LIVE = 1000 };
    sleet_table *table = new_table(8);
    for (int i = 0; i < LIVE; i++) insert_device(table, i);
    const size_t bytes = sleet_table_bytes(table);
    for (int i = 0; i < 20 * LIVE; i++) {
        sleet_table_remove(table, insert_device(table, i));
        insert_device(table, i + LIVE);
    }
    CHECK_INT(sleet_table_count(table), LIVE);
    CHECK_INT(sleet_table_bytes(table), bytes);
}

static void large_entries_and_keys_fit(void) {
    enum { LARGE = 100000 };
    sleet_table *table = new_table(LARGE);
    for (int i = 0; i < 5; i++) memset(insert_device(table, i), i, LARGE);
    const sleet_values key = SLEET_VALUES(sleet_binary(scratch_alloc(LARGE), LARGE));
    void *entry = insert(table, key);
    CHECK(find(table, key) == entry);
    const size_t bytes = sleet_table_bytes(table);
    sleet_table_remove(table, entry);
    CHECK_INT(sleet_table_bytes(table), bytes - sleet_values_footprint(key));
    for (int i = 0; i < 5; i++) CHECK_INT(((char *)insert_device(table, i))[LARGE - 1], i);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(keys_are_copied_and_compared_by_value),
        TEST(it_agrees_with_a_naive_model),
        TEST(many_keys_stay_compact_and_in_order),
        TEST(steady_turnover_takes_no_more_memory),
        TEST(large_entries_and_keys_fit),
    };
    return RUN_SUITE("table", cases, argc, argv);
}
