/* A round is a list of keys that are asked for together, and their answers. It is split into
 * partitions, each of which is one query and is answered by one thread. */
#ifndef BATCH_QUERY_ROUND_H
#define BATCH_QUERY_ROUND_H

#include <sleet/lookup.h>
#include <sleet/pool.h>
#include <stdatomic.h>

#define ROW_TOO_LARGE "with the store's row for its key, it would pass a tuple's limit of 16 MiB"

typedef struct lookup_round lookup_round;

typedef struct lookup_partition {
    sleet_request request;
    lookup_round *round;
    size_t first, count;

    sleet_buffer found; /* the rows as they arrive, each after the index of its key */
    size_t found_bytes;
    sleet_arena arena; /* the rows in the keys' order, and their text */
    sleet_value *room; /* the rest of the arena's last block */
    size_t room_cells;
    const char **refusals; /* for each key, why it was refused; NULL until one is */

    sleet_status status;
    const char *failure;
} lookup_partition;

struct lookup_round {
    const sleet_values *keys;
    sleet_answer *answers;
    size_t count;

    lookup_partition *partitions;
    size_t partition_count;
    atomic_size_t unanswered; /* partitions; at 0 the round is its owner's again */
    sleet_time asked;
    _Atomic sleet_time answered; /* when its last partition was */
};

/* What a store's `query` is given, with the partition that sleet_store_answer fills. */
typedef struct lookup_call {
    sleet_store_call call;
    lookup_partition *partition;
} lookup_call;

/* A round without keys still has one partition, which only connects. */
sleet_status round_split(lookup_round *round, size_t partition_size);
void round_release(lookup_round *round);

/* The partition that failed first in the keys' order, or NULL. */
const lookup_partition *round_failure(const lookup_round *round);

void partition_clear(lookup_partition *partition);

/* Each gives all keys of the partition their answers. */
sleet_status partition_succeed(lookup_partition *partition, size_t width);
void partition_fail(lookup_partition *partition, sleet_status status, const char *message);

#endif
