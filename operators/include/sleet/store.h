/* A store answers keys with rows: a database table, a cache server, a user's own service.
 * BatchQuery and the plain lookup ask it from helper threads, and see to batching and retries. */
#ifndef SLEET_STORE_H
#define SLEET_STORE_H

#include <sleet/fault.h>
#include <sleet/text.h>
#include <sleet/thread.h>

SLEET_BEGIN_API

/* What a store's callbacks are given. Each helper thread has its own. */
typedef struct sleet_store_call {
    const void *config;
    void *connection;            /* `connection_size` bytes, zeroed before `connect` */
    const sleet_fields *key;     /* the names of a key's values */
    const sleet_fields *columns; /* the names of a row's values; NULL while they are asked for */
    sleet_deadline deadline;     /* a callback must not wait past it */
    sleet_error *err;

    /* The store has answered before, or the job has a state folder and is live or resumes. A file
     * that is absent is then taken to be away, rather than misnamed. */
    bool is_expected;
} sleet_store_call;

/* Only `query` is required. SLEET_ERR_IO and SLEET_ERR_TIMEOUT mean that the store is away: the
 * connection is closed, and the call is tried again on a new one. Any other error is final.
 * All but `check` run on helper threads, with signals blocked. */
typedef struct sleet_store_type {
    const char *name;
    size_t max_keys; /* the most that one query takes; 0 for any number */

    /* For the builder, as in sleet_operator. */
    size_t config_size;
    void (*keep_config)(void *config, sleet_arena *arena);

    /* Refuses bad settings, without reaching the store. There is no connection yet. */
    sleet_status (*check)(const sleet_store_call *call);

    /* `disconnect` follows whenever `connect` was called, even if that failed. It must not wait. */
    size_t connection_size;
    sleet_status (*connect)(const sleet_store_call *call);
    void (*disconnect)(void *connection);

    /* Names the columns other than the key's, in `arena`. */
    sleet_status (*describe)(const sleet_store_call *call, sleet_arena *arena,
                             const sleet_fields **columns);

    /* Calls sleet_store_answer for each row that it finds, in any order. A key that gets no row is
     * missing. On an error, the rows of this call are dropped. */
    sleet_status (*query)(sleet_store_call *call, const sleet_values *keys, size_t count);
} sleet_store_type;

typedef struct sleet_store {
    const sleet_store_type *type;
    const void *config;
} sleet_store;

/* A pointer to a store, for its own macro: SLEET_STORE(my_store, my_config, __VA_ARGS__). */
#define SLEET_STORE(store_type, config_type, ...) \
    (&(const sleet_store){&(store_type), &(const config_type){__VA_ARGS__}})

/* In `query`: copies a row, one value for each column, as an answer to keys[key_index].
 * A row too large for a tuple refuses its key. SLEET_ERR_LIMIT once the rows of one query pass
 * 64 MiB. */
sleet_status sleet_store_answer(sleet_store_call *call, size_t key_index, const sleet_value *row);

/* In `query`: says that the store cannot answer keys[key_index] now or later, through that key's
 * own fault. Its tuples are set aside, and the other keys go on. The reason is copied. */
sleet_status sleet_store_refuse(sleet_store_call *call, size_t key_index, const char *reason);

/* How a key's value is spelt for a store that keeps text: a string or a binary as it is, 7 and 7.0
 * as 7, a time in ISO 8601, true or false, and a null as nothing. It may point into `room`. */
sleet_str sleet_store_spell(const sleet_value *value, char room[SLEET_NUMBER_TEXT_MAX]);

SLEET_END_API
#endif
