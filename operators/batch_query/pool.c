#include "pool.h"

#include <sleet/declare.h>
#include <stdlib.h>

enum { CONNECTIONS_MAX = 64, DEFAULT_PARTITION_SIZE = 2000 };
#define DEFAULT_TIMEOUT SLEET_SECONDS(10)
#define DEFAULT_RETRY_FOR SLEET_SECONDS(60)

struct lookup_pool {
    sleet_lookup_config config; /* with the defaults filled in */
    sleet_pool *threads;
    atomic_size_t queries;
    atomic_bool is_expected; /* see sleet_store_call */
};

static sleet_time now(void) {
    return sleet_deadline_after(0, -1).at;
}

static sleet_lookup_config with_defaults(sleet_lookup_config config) {
    const size_t max_keys = config.store->type->max_keys;
    if (!config.partition_size) config.partition_size = DEFAULT_PARTITION_SIZE;
    if (max_keys && config.partition_size > max_keys) config.partition_size = max_keys;
    if (!config.connections) config.connections = 1;
    config.timeout = sleet_duration_or(config.timeout, DEFAULT_TIMEOUT);
    if (!config.retry_for) config.retry_for = DEFAULT_RETRY_FOR;
    return config;
}

static sleet_store_call call_for(const sleet_lookup_config *config, sleet_error *err) {
    return (sleet_store_call){.config = config->store->config,
                              .key = config->key,
                              .columns = config->columns,
                              .deadline = {.cancel_fd = -1},
                              .err = err};
}

sleet_status pool_check(const sleet_lookup_config *config, sleet_error *err) {
    const char *fault = NULL;
    if (!config->store || !config->store->type || !config->store->type->query)
        fault = "`store` must be a store, such as SLEET_SQLITE(...) or one with a `query` callback";
    else if (!sleet_fields_count(config->key))
        fault = "`key` must name at least one field";
    else if (!config->columns && !config->store->type->describe)
        fault = "this store cannot list its columns; name them in `columns`";
    else if (config->connections > CONNECTIONS_MAX)
        fault = "`connections` must be at most 64";
    else if (config->timeout < 0)
        fault = "`timeout` must be positive";
    else if (config->retry_for < SLEET_NO_TIME)
        fault = "`retry_for` must be positive, or SLEET_NO_TIME";
    if (fault) return sleet_error_set(err, SLEET_ERR_INVALID, "%s", fault);

    SLEET_TRY(sleet_fields_check(config->key, err));
    SLEET_TRY(sleet_fields_check(config->columns, err));
    sleet_error unread;
    const sleet_store_call call = call_for(config, err ? err : &unread);
    return config->store->type->check ? config->store->type->check(&call) : SLEET_OK;
}

/* A thread's connection. Its state is the lookup_call that it gives the store. */

static void hang_up(sleet_pool_call *thread) {
    const sleet_store_type *type = ((lookup_pool *)thread->owner)->config.store->type;
    sleet_store_call *call = thread->state;
    if (call->connection && type->disconnect) type->disconnect(call->connection);
    free(call->connection);
    call->connection = NULL;
}

static sleet_status begin_try(sleet_pool_call *thread) {
    const lookup_pool *pool = thread->owner;
    const sleet_store_type *type = pool->config.store->type;
    sleet_store_call *call = thread->state;
    const bool connected = call->connection != NULL;
    if (!connected) *call = call_for(&pool->config, &thread->err);
    call->deadline = thread->deadline;
    call->is_expected = pool->is_expected;
    if (connected) return SLEET_OK;

    call->connection = calloc(1, type->connection_size + 1);
    if (!call->connection) return SLEET_ERR_MEMORY;
    return type->connect ? type->connect(call) : SLEET_OK;
}

static sleet_status end_try(sleet_pool_call *thread, sleet_status status) {
    lookup_pool *pool = thread->owner;
    if (status == SLEET_OK) {
        pool->is_expected = true;
        return status;
    }
    hang_up(thread);
    if (thread->err.message[0]) return status;
    const char *name = pool->config.store->type->name;
    return sleet_error_set(&thread->err, status, "%s: %s", name ? name : "the store",
                           sleet_status_text(status));
}

/* On the first run over files, one that is absent is most likely misnamed. */
static bool expects_store(const sleet_context *task) {
    return task && sleet_job_mode(task) == SLEET_CHECKPOINTED &&
           (sleet_job_resumes(task) || sleet_inputs_live(task));
}

static sleet_pool_config threads_for(lookup_pool *pool) {
    return (sleet_pool_config){.server = "the store",
                               .owner = pool,
                               .state_size = sizeof(lookup_call),
                               .timeout = pool->config.timeout,
                               .retry_for = pool->config.retry_for,
                               .release = hang_up};
}

/* Asking for the columns */

typedef struct description {
    sleet_request request;
    const sleet_context *planned; /* it has no trouble to show yet, but can log */
    sleet_arena *arena;
    const sleet_fields **columns;
    sleet_status status;
    sleet_error failure; /* of the last try */
} description;

static sleet_status describe(sleet_pool_call *thread) {
    description *job = (description *)thread->request;
    const sleet_store_type *type = ((lookup_pool *)thread->owner)->config.store->type;
    job->status = begin_try(thread);
    if (job->status == SLEET_OK)
        job->status = type->describe(thread->state, job->arena, job->columns);
    end_try(thread, job->status);
    if (job->planned && sleet_fault_of(job->status) == SLEET_FAULT_PASSING &&
        strcmp(job->failure.message, thread->err.message) != 0)
        sleet_log(job->planned, SLEET_LOG_WARNING, "waiting for the store: %s",
                  thread->err.message);
    job->failure = thread->err;
    return job->status;
}

sleet_status pool_describe(const sleet_lookup_config *config, const sleet_context *planned,
                           sleet_arena *arena, const sleet_fields **columns, sleet_error *err) {
    lookup_pool pool = {.config = with_defaults(*config), .is_expected = expects_store(planned)};
    sleet_pool_config threads = threads_for(&pool);
    threads.run = describe;
    if (!planned) threads.retry_for = pool.config.timeout;
    SLEET_TRY(sleet_pool_new(&threads, &pool.threads, err));
    description job = {.planned = planned, .arena = arena, .columns = columns};
    sleet_pool_submit(pool.threads, &job.request);
    sleet_pool_wait(pool.threads);
    sleet_pool_free(pool.threads);

    if (!*columns) *columns = sleet_arena_alloc(arena, 1, sizeof **columns); /* NULL is none */
    if (job.status == SLEET_OK) return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
    if (sleet_fault_of(job.status) != SLEET_FAULT_PASSING)
        return sleet_error_set(err, job.status, "%s", job.failure.message);
    char timeout[SLEET_TIME_TEXT_MAX];
    sleet_duration_format(sleet_duration_or(threads.retry_for, 0), timeout);
    return sleet_error_set(err, job.status,
                           "the store did not list its columns within %s (with `columns` given, a "
                           "job starts without it): %s",
                           timeout, job.failure.message);
}

/* Answering */

static sleet_status query(lookup_pool *pool, lookup_call *as) {
    lookup_partition *partition = as->partition;
    if (!partition->count) return SLEET_OK;
    const sleet_values *keys = partition->round->keys + partition->first;
    SLEET_TRY(pool->config.store->type->query(&as->call, keys, partition->count));
    return partition_succeed(partition, pool->config.columns->count);
}

static sleet_status try_partition(sleet_pool_call *thread) {
    lookup_pool *pool = thread->owner;
    lookup_call *as = thread->state;
    as->partition = (lookup_partition *)thread->request;
    partition_clear(as->partition);
    pool->queries += as->partition->count > 0;
    const sleet_status status = begin_try(thread);
    return end_try(thread, status == SLEET_OK ? query(pool, as) : status);
}

static void finish_partition(sleet_pool_call *thread, sleet_status status) {
    lookup_partition *partition = (lookup_partition *)thread->request;
    if (status != SLEET_OK) partition_fail(partition, status, thread->err.message);
    partition->round->answered = now();
    atomic_fetch_sub(&partition->round->unanswered, 1);
}

sleet_status pool_new(const sleet_lookup_config *config, sleet_context *task, lookup_pool **out,
                      sleet_error *err) {
    lookup_pool *pool = calloc(1, sizeof *pool);
    if (!pool) return SLEET_ERR_MEMORY;
    pool->config = with_defaults(*config);
    pool->is_expected = expects_store(task);
    sleet_pool_config threads = threads_for(pool);
    threads.task = task;
    threads.threads = pool->config.connections;
    threads.run = try_partition;
    threads.finish = finish_partition;
    const sleet_status status = sleet_pool_new(&threads, &pool->threads, err);
    if (status == SLEET_OK)
        *out = pool;
    else
        free(pool);
    return status;
}

void pool_free(lookup_pool *pool) {
    if (pool) sleet_pool_free(pool->threads);
    free(pool);
}

sleet_status pool_ask(lookup_pool *pool, lookup_round *round) {
    SLEET_TRY(round_split(round, pool->config.partition_size));
    round->asked = now();
    for (size_t i = 0; i < round->partition_count; i++)
        sleet_pool_submit(pool->threads, &round->partitions[i].request);
    return SLEET_OK;
}

void pool_wait(lookup_pool *pool) {
    sleet_pool_wait(pool->threads);
}

pool_activity pool_take_activity(lookup_pool *pool) {
    const sleet_pool_activity activity = sleet_pool_take_activity(pool->threads);
    return (pool_activity){atomic_exchange(&pool->queries, 0), activity.retries, activity.down};
}
