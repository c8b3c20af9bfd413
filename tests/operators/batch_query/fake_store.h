/* A store in memory that a test can break. The integer key k has k % 4 rows, each (k, its place),
 * and a query gives them for its last key first. */
#ifndef TESTS_FAKE_STORE_H
#define TESTS_FAKE_STORE_H

#include <sleet/lookup.h>
#include <stdatomic.h>

typedef struct fake_state {
    atomic_int failures;      /* the next queries that fail after giving their rows */
    atomic_bool down, broken; /* connecting and querying fail: for now, or for good */
    atomic_llong silent_key;  /* while it is not 0, a query with this key never answers */
    atomic_int company;       /* queries wait until this many are under way at once */
    atomic_llong offset;      /* added to the first column */
    atomic_int connects, disconnects, queries, keys, largest, under_way;
} fake_state;

typedef struct fake_config {
    fake_state *state;
} fake_config;

extern const sleet_store_type fake_store;
#define FAKE_STORE(state) SLEET_STORE(fake_store, fake_config, state)

/* It lasts until the test ends. */
fake_state *fake_state_new(void);

#endif
