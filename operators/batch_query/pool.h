/* The helper threads that answer rounds. Each has one connection, which it makes when it first
 * needs it and makes again after a failure. */
#ifndef BATCH_QUERY_POOL_H
#define BATCH_QUERY_POOL_H

#include "round.h"

typedef struct lookup_pool lookup_pool;

typedef struct pool_activity {
    uint64_t queries, retries;
    bool down; /* the last try failed */
} pool_activity;

/* Refuses bad settings, without reaching the store. */
sleet_status pool_check(const sleet_lookup_config *config, sleet_error *err);

/* Asks the store for its columns on a connection of its own, and waits for them: for `timeout`, or
 * if it is for a task that is being planned, for `retry_for`. */
sleet_status pool_describe(const sleet_lookup_config *config, const sleet_context *planned,
                           sleet_arena *arena, const sleet_fields **columns, sleet_error *err);

/* The config must have passed pool_check, and have columns. A `task`, if there is one, is woken for
 * each answered round, and logs outages. */
sleet_status pool_new(const sleet_lookup_config *config, sleet_context *task, lookup_pool **out,
                      sleet_error *err);

/* Cancels what is under way. The rounds are then their owners' again, answered or not. */
void pool_free(lookup_pool *pool);

sleet_status pool_ask(lookup_pool *pool, lookup_round *round);
void pool_wait(lookup_pool *pool); /* until every round is answered */

/* The counts are those since the last call. */
pool_activity pool_take_activity(lookup_pool *pool);

#endif
