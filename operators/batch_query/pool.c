#include "pool.h"

#include <errno.h>
#include <sleet/thread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { CONNECTIONS_MAX = 64, DEFAULT_PARTITION_SIZE = 2000 };
#define DEFAULT_TIMEOUT SLEET_SECONDS(10)
#define DEFAULT_RETRY_FOR SLEET_SECONDS(60)
#define FIRST_PAUSE SLEET_MILLIS(10)
#define LONGEST_PAUSE SLEET_SECONDS(1)

typedef struct helper {
    lookup_pool *pool;
    pthread_t thread;
    lookup_call as;
    bool connected;
    sleet_error err;
} helper;

struct lookup_pool {
    sleet_lookup_config config; /* with the defaults filled in */
    sleet_context *task;
    int cancel_fd;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t asked, answered;
    lookup_partition *first, **last;
    bool closing;
    pool_activity activity;
    sleet_time down_since;

    size_t helper_count;
    helper helpers[];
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
    config.retry_for = sleet_duration_or(config.retry_for, DEFAULT_RETRY_FOR);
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

/* One try */

static void hang_up(helper *self) {
    const sleet_store_type *type = self->pool->config.store->type;
    if (self->connected && type->disconnect) type->disconnect(self->as.call.connection);
    free(self->as.call.connection);
    self->as.call.connection = NULL;
    self->connected = false;
}

static sleet_status begin_try(helper *self, sleet_deadline deadline) {
    const sleet_store_type *type = self->pool->config.store->type;
    self->as.call.deadline = deadline;
    self->err.message[0] = '\0';
    if (self->connected) return SLEET_OK;

    self->as.call.connection = calloc(1, type->connection_size + 1);
    if (!self->as.call.connection) return SLEET_ERR_MEMORY;
    self->connected = true;
    return type->connect ? type->connect(&self->as.call) : SLEET_OK;
}

static sleet_status end_try(helper *self, sleet_status status) {
    if (status == SLEET_OK) return status;
    hang_up(self);
    if (self->err.message[0]) return status;
    const char *name = self->pool->config.store->type->name;
    return sleet_error_set(&self->err, status, "%s: %s", name ? name : "the store",
                           sleet_status_text(status));
}

/* Sleeps before the next try, for longer each time. Returns whether there is to be one. */
static bool back_off(const sleet_deadline *give_up, sleet_duration *pause) {
    const sleet_duration left = sleet_deadline_left(give_up);
    const sleet_deadline rested =
        sleet_deadline_after(*pause < left ? *pause : left, give_up->cancel_fd);
    sleet_deadline_wait(&rested, -1, SLEET_READABLE);
    *pause = *pause < LONGEST_PAUSE / 2 ? *pause * 2 : LONGEST_PAUSE;
    return left > 0;
}

/* Asking for the columns */

typedef struct description {
    helper by;
    sleet_arena *arena;
    const sleet_fields **columns;
    sleet_status status;
} description;

static void *describe(void *argument) {
    description *job = argument;
    helper *self = &job->by;
    const sleet_lookup_config *config = &self->pool->config;
    const sleet_deadline deadline = sleet_deadline_after(config->timeout, -1);
    sleet_duration pause = FIRST_PAUSE;
    do {
        job->status = begin_try(self, sleet_deadline_after(config->timeout, -1));
        if (job->status == SLEET_OK)
            job->status = config->store->type->describe(&self->as.call, job->arena, job->columns);
    } while (lookup_may_retry(end_try(self, job->status)) && back_off(&deadline, &pause));
    hang_up(self);
    return NULL;
}

sleet_status pool_describe(const sleet_lookup_config *config, sleet_arena *arena,
                           const sleet_fields **columns, sleet_error *err) {
    lookup_pool pool = {.config = with_defaults(*config)};
    description job = {.by = {.pool = &pool}, .arena = arena, .columns = columns};
    job.by.as.call = call_for(config, &job.by.err);
    SLEET_TRY(sleet_thread_start(&job.by.thread, describe, &job, err));
    pthread_join(job.by.thread, NULL);

    if (!*columns) *columns = sleet_arena_alloc(arena, 1, sizeof **columns); /* NULL is none */
    if (job.status == SLEET_OK) return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
    if (!lookup_may_retry(job.status))
        return sleet_error_set(err, job.status, "%s", job.by.err.message);
    char timeout[SLEET_TIME_TEXT_MAX];
    sleet_duration_format(pool.config.timeout, timeout);
    return sleet_error_set(err, job.status,
                           "the store did not list its columns within %s (with `columns` given, a "
                           "job starts without it): %s",
                           timeout, job.by.err.message);
}

/* Answering */

/* Counts a try, and returns since when the store has been away. */
static sleet_time note_try(helper *self, sleet_status status, bool is_retry) {
    lookup_pool *pool = self->pool;
    const bool down = lookup_may_retry(status);
    pthread_mutex_lock(&pool->lock);
    const bool changed = pool->activity.down != down && !pool->closing;
    if (changed) pool->down_since = now();
    pool->activity.down = down;
    pool->activity.queries += self->as.partition->count > 0;
    pool->activity.retries += is_retry;
    const sleet_time down_since = pool->down_since;
    if (pool->task && down)
        sleet_trouble_set(pool->task, "waiting for the store: %s", self->err.message);
    if (changed && pool->task && !down) sleet_trouble_clear(pool->task);
    pthread_mutex_unlock(&pool->lock);

    if (changed && pool->task && down)
        sleet_log(pool->task, SLEET_LOG_WARNING, "waiting for the store: %s", self->err.message);
    if (changed && pool->task && status == SLEET_OK)
        sleet_log(pool->task, SLEET_LOG_INFO, "the store is back");
    return down_since;
}

static sleet_status try_partition(helper *self, lookup_partition *partition) {
    const sleet_lookup_config *config = &self->pool->config;
    partition_clear(partition);
    SLEET_TRY(begin_try(self, sleet_deadline_after(config->timeout, self->pool->cancel_fd)));
    if (!partition->count) return SLEET_OK;
    const sleet_values *keys = partition->round->keys + partition->first;
    SLEET_TRY(config->store->type->query(&self->as.call, keys, partition->count));
    return partition_succeed(partition, config->columns->count);
}

/* The time that a partition spent in the queue during an outage counts against `retry_for`, so a
 * long queue does not multiply it. */
static void answer(helper *self, lookup_partition *partition) {
    const lookup_pool *pool = self->pool;
    sleet_deadline give_up = {.cancel_fd = pool->cancel_fd};
    sleet_duration pause = FIRST_PAUSE;
    self->as.partition = partition;
    for (unsigned tries = 1;; tries++) {
        const sleet_status status = end_try(self, try_partition(self, partition));
        const sleet_time down_since = note_try(self, status, tries > 1);
        if (status == SLEET_OK) return;

        if (tries == 1) {
            const sleet_time asked = partition->round->asked;
            give_up.at =
                sleet_time_add(down_since > asked ? down_since : asked, pool->config.retry_for);
        }
        const bool may_retry = lookup_may_retry(status) && partition->count;
        if (may_retry && back_off(&give_up, &pause)) continue;
        if (may_retry)
            sleet_error_set(&self->err, status, "%s (gave up after %u %s; see `retry_for`)",
                            self->err.message, tries, tries == 1 ? "try" : "tries");
        partition_fail(partition, status, self->err.message);
        return;
    }
}

static lookup_partition *next_partition(lookup_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (!pool->first && !pool->closing) pthread_cond_wait(&pool->asked, &pool->lock);
    lookup_partition *partition = pool->closing ? NULL : pool->first;
    if (partition && !(pool->first = partition->next)) pool->last = &pool->first;
    pthread_mutex_unlock(&pool->lock);
    return partition;
}

static void *serve(void *argument) {
    helper *self = argument;
    lookup_pool *pool = self->pool;
    for (lookup_partition *partition; (partition = next_partition(pool));) {
        answer(self, partition);
        partition->round->answered = now();
        if (atomic_fetch_sub(&partition->round->unanswered, 1) > 1) continue;

        pthread_mutex_lock(&pool->lock);
        pthread_cond_signal(&pool->answered);
        pthread_mutex_unlock(&pool->lock);
        if (pool->task) sleet_wake(pool->task);
    }
    hang_up(self);
    return NULL;
}

sleet_status pool_new(const sleet_lookup_config *config, sleet_context *task, lookup_pool **out,
                      sleet_error *err) {
    const sleet_lookup_config settings = with_defaults(*config);
    lookup_pool *pool = calloc(1, sizeof *pool + settings.connections * sizeof(helper));
    if (!pool) return SLEET_ERR_MEMORY;
    *pool = (lookup_pool){.config = settings,
                          .task = task,
                          .cancel_fd = eventfd(0, EFD_CLOEXEC),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .asked = PTHREAD_COND_INITIALIZER,
                          .answered = PTHREAD_COND_INITIALIZER,
                          .last = &pool->first};

    sleet_status status = SLEET_OK;
    if (pool->cancel_fd < 0)
        status = sleet_error_set(err, SLEET_ERR_IO, "cannot make an eventfd: %s", strerror(errno));
    while (status == SLEET_OK && pool->helper_count < settings.connections) {
        helper *added = &pool->helpers[pool->helper_count];
        added->pool = pool;
        added->as.call = call_for(config, &added->err);
        status = sleet_thread_start(&added->thread, serve, added, err);
        pool->helper_count += status == SLEET_OK;
    }
    if (status == SLEET_OK)
        *out = pool;
    else
        pool_free(pool);
    return status;
}

void pool_free(lookup_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->asked);
    pthread_mutex_unlock(&pool->lock);
    eventfd_write(pool->cancel_fd, 1);
    for (size_t i = 0; i < pool->helper_count; i++) pthread_join(pool->helpers[i].thread, NULL);
    if (pool->cancel_fd >= 0) close(pool->cancel_fd);
    free(pool);
}

sleet_status pool_ask(lookup_pool *pool, lookup_round *round) {
    SLEET_TRY(round_split(round, pool->config.partition_size));
    round->asked = now();
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < round->partition_count; i++) {
        *pool->last = &round->partitions[i];
        pool->last = &round->partitions[i].next;
    }
    pthread_cond_broadcast(&pool->asked);
    pthread_mutex_unlock(&pool->lock);
    return SLEET_OK;
}

void pool_wait(lookup_pool *pool, const lookup_round *round) {
    pthread_mutex_lock(&pool->lock);
    while (atomic_load(&round->unanswered)) pthread_cond_wait(&pool->answered, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

pool_activity pool_take_activity(lookup_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    const pool_activity activity = pool->activity;
    pool->activity = (pool_activity){.down = activity.down};
    pthread_mutex_unlock(&pool->lock);
    return activity;
}
