/* One command for each key, all in one pipeline. MGET would be shorter, but it gives a key of the
 * wrong type as a miss. */
#include "link.h"

#include <sleet/redis.h>
#include <sleet/table.h>
#include <stdlib.h>

typedef struct redis_store {
    redis_link link;
    sleet_buffer name; /* of a key, or a pattern for them */
    sleet_value *row;
    sleet_table *fields; /* those that `describe` has seen */
} redis_store;

static void keep_config(void *config, sleet_arena *arena) {
    sleet_redis_store_config *kept = config;
    kept->url = sleet_arena_text(arena, kept->url);
    kept->prefix = sleet_arena_text(arena, kept->prefix);
}

static sleet_status check(const sleet_store_call *call) {
    const sleet_redis_store_config *config = call->config;
    redis_url url;
    SLEET_TRY(redis_url_parse(config ? config->url : NULL, &url, call->err));
    if (config && config->strings && call->columns && call->columns->count != 1)
        return sleet_error_set(call->err, SLEET_ERR_INVALID,
                               "with `strings` there is one column, not %zu", call->columns->count);
    return SLEET_OK;
}

static sleet_status connect(const sleet_store_call *call) {
    redis_store *self = call->connection;
    self->row = calloc(sleet_fields_count(call->columns) + 1, sizeof *self->row);
    if (!self->row) return SLEET_ERR_MEMORY;
    return redis_link_open(&self->link, call,
                           ((const sleet_redis_store_config *)call->config)->url);
}

static void disconnect(void *connection) {
    redis_store *self = connection;
    redis_link_close(&self->link);
    sleet_buffer_release(&self->name);
    sleet_table_free(self->fields);
    free(self->row);
}

static sleet_value text_of(const redisReply *reply) {
    return sleet_string(reply->str, reply->len);
}

/* Columns: hashes need not share their fields, so all that have the prefix are read. */

static sleet_status note_fields(redis_store *self, const redisReply *keys) {
    for (size_t i = 0; i < keys->elements; i++)
        SLEET_TRY(redis_link_queue(&self->link, "HKEYS %b", keys->element[i]->str,
                                   (size_t)keys->element[i]->len));
    for (size_t i = 0; i < keys->elements; i++) {
        const sleet_status status = redis_link_read(&self->link);
        if (status != SLEET_OK && status != SLEET_NACK) return status;
        for (size_t f = 0; f < self->link.reply->elements; f++) {
            const sleet_values name = SLEET_VALUES(text_of(self->link.reply->element[f]));
            if (!sleet_table_insert(self->fields, name, sleet_values_hash(name)))
                return SLEET_ERR_MEMORY;
        }
        if (sleet_table_count(self->fields) > SLEET_FIELDS_MAX)
            return sleet_error_set(self->link.call->err, SLEET_ERR_LIMIT,
                                   "the hashes have more than %d fields; name some in `columns`",
                                   SLEET_FIELDS_MAX);
    }
    return SLEET_OK;
}

static sleet_status scan_fields(redis_store *self, const char *prefix) {
    for (const char *each = prefix; *each; each++)
        SLEET_TRY(sleet_buffer_printf(&self->name, "\\%c", *each));
    SLEET_TRY(sleet_buffer_printf(&self->name, "*"));

    unsigned long long cursor = 0;
    do {
        SLEET_TRY(redis_link_queue(&self->link, "SCAN %llu MATCH %s COUNT 2000", cursor,
                                   self->name.data));
        SLEET_TRY(redis_link_read(&self->link));
        redisReply *page = self->link.reply;
        if (page->elements != 2 || !page->element[0]->str) return SLEET_ERR_MALFORMED;
        self->link.reply = NULL;
        cursor = strtoull(page->element[0]->str, NULL, 10);
        const sleet_status status = note_fields(self, page->element[1]);
        freeReplyObject(page);
        SLEET_TRY(status);
    } while (cursor);
    return SLEET_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static sleet_status describe(const sleet_store_call *call, sleet_arena *arena,
                             const sleet_fields **columns) {
    redis_store *self = call->connection;
    const sleet_redis_store_config *config = call->config;
    if (config->strings) {
        *columns = sleet_arena_fields(arena, SLEET_FIELDS("value"));
        return SLEET_OK;
    }
    const char *prefix = config->prefix ? config->prefix : "";
    SLEET_TRY(sleet_table_new(0, &self->fields));
    SLEET_TRY(scan_fields(self, prefix));
    if (!sleet_table_count(self->fields))
        return sleet_error_set(
            call->err, SLEET_ERR_NOT_FOUND,
            "Redis has no hash whose name begins with \"%s\" to take the columns from", prefix);

    const char **names = sleet_arena_alloc(arena, sleet_table_count(self->fields), sizeof *names);
    size_t count = 0;
    for (const void *entry = NULL;
         !arena->exhausted && (entry = sleet_table_next(self->fields, entry));) {
        const sleet_value *field = sleet_table_key(self->fields, entry).items;
        names[count] = sleet_arena_printf(arena, "%.*s", (int)field->size, field->data);
        count += names[count] && !sleet_fields_contains(call->key, names[count]);
    }
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    qsort(names, count, sizeof *names, compare_names);
    *columns = sleet_arena_copy(arena, &(sleet_fields){names, count}, sizeof **columns);
    return SLEET_OK;
}

/* Rows */

static sleet_status name_key(redis_store *self, const char *prefix, sleet_values key) {
    self->name.size = 0;
    SLEET_TRY(sleet_buffer_reserve(&self->name, 1));
    if (prefix) SLEET_TRY(sleet_buffer_append(&self->name, prefix, strlen(prefix)));
    for (size_t i = 0; i < key.count; i++) {
        char scratch[SLEET_NUMBER_TEXT_MAX];
        const sleet_str spelling = sleet_store_spell(&key.items[i], scratch);
        if (i) SLEET_TRY(sleet_buffer_append(&self->name, ":", 1));
        SLEET_TRY(sleet_buffer_append(&self->name, spelling.data, spelling.size));
    }
    return SLEET_OK;
}

static sleet_status answer(sleet_store_call *call, size_t key_index, const redisReply *reply) {
    sleet_value *row = ((redis_store *)call->connection)->row;
    if (reply->type == REDIS_REPLY_STRING) {
        row[0] = text_of(reply);
        return sleet_store_answer(call, key_index, row);
    }
    if (!reply->elements) return SLEET_OK;

    memset(row, 0, call->columns->count * sizeof *row);
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        const char *field = reply->element[i]->str;
        const size_t column = field ? sleet_fields_index(call->columns, field) : SLEET_NO_FIELD;
        if (column != SLEET_NO_FIELD) row[column] = text_of(reply->element[i + 1]);
    }
    return sleet_store_answer(call, key_index, row);
}

static sleet_status refuse(sleet_store_call *call, size_t key_index, sleet_values key) {
    redis_store *self = call->connection;
    const sleet_redis_store_config *config = call->config;
    SLEET_TRY(name_key(self, config->prefix, key));
    sleet_error reason;
    sleet_error_set(&reason, SLEET_NACK,
                    "the Redis key \"%.*s\" is not a %s; see `prefix` and `strings`",
                    (int)self->name.size, self->name.data, config->strings ? "string" : "hash");
    return sleet_store_refuse(call, key_index, reason.message);
}

static sleet_status query(sleet_store_call *call, const sleet_values *keys, size_t count) {
    redis_store *self = call->connection;
    const sleet_redis_store_config *config = call->config;
    for (size_t i = 0; i < count; i++) {
        SLEET_TRY(name_key(self, config->prefix, keys[i]));
        SLEET_TRY(redis_link_queue(&self->link, config->strings ? "GET %b" : "HGETALL %b",
                                   self->name.data, self->name.size));
    }
    for (size_t i = 0; i < count; i++) {
        const sleet_status status = redis_link_read(&self->link);
        if (status != SLEET_OK && status != SLEET_NACK) return status;
        SLEET_TRY(status == SLEET_OK ? answer(call, i, self->link.reply)
                                     : refuse(call, i, keys[i]));
    }
    return SLEET_OK;
}

const sleet_store_type sleet_redis_store = {
    .name = "Redis",
    .config_size = sizeof(sleet_redis_store_config),
    .keep_config = keep_config,
    .check = check,
    .connection_size = sizeof(redis_store),
    .connect = connect,
    .disconnect = disconnect,
    .describe = describe,
    .query = query,
};
