/* A hash table from keys, which are Values, to entries of one size. It copies the keys. An entry
 * stays at its address until it is removed. It has no limit of its own. */
#ifndef SLEET_TABLE_H
#define SLEET_TABLE_H

#include <sleet/value.h>

SLEET_BEGIN_API

typedef struct sleet_table sleet_table;

sleet_status sleet_table_new(size_t entry_size, sleet_table **out);
void sleet_table_free(sleet_table *table);

/* `hash` is any well-mixed hash that equal keys share: a tuple's key_hash, or sleet_values_hash. */

/* The key's entry, or NULL. */
void *sleet_table_find(const sleet_table *table, sleet_values key, uint64_t hash);

/* The key's entry, zeroed if it is new and aligned for any type; NULL when memory is out. */
void *sleet_table_insert(sleet_table *table, sleet_values key, uint64_t hash);

/* Starts loading what a look-up of `hash` will read first. */
void sleet_table_prefetch(const sleet_table *table, uint64_t hash);

/* The entry that a key with this hash most likely has, or NULL; either may be wrong. It starts
 * loading the entry, so a caller with many keys can guess for all, and then compare their keys. */
void *sleet_table_guess(const sleet_table *table, uint64_t hash);

void sleet_table_remove(sleet_table *table, void *entry);

/* The entry after `entry`, the first after NULL, and NULL after the last. Removing the entry just
 * returned does not disturb the walk. Until one is removed they come in the order of insertion. */
void *sleet_table_next(const sleet_table *table, const void *entry);

sleet_values sleet_table_key(const sleet_table *table, const void *entry); /* lent */
uint64_t sleet_table_hash(const sleet_table *table, const void *entry);

size_t sleet_table_count(const sleet_table *table);

/* The memory that it holds. Removed entries are kept for reuse, so removal does not lower it. */
size_t sleet_table_bytes(const sleet_table *table);

SLEET_END_API
#endif
