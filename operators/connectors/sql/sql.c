#include "sql.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

void sql_add_bytes(sql_text *sql, const char *data, size_t size) {
    sql->exhausted |= sleet_buffer_reserve(&sql->bytes, size + 1) != SLEET_OK;
    if (sql->exhausted) return;
    memcpy(sql->bytes.data + sql->bytes.size, data, size);
    sql->bytes.size += size;
    sql->bytes.data[sql->bytes.size] = '\0';
}

void sql_add(sql_text *sql, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    sql->exhausted |= length < 0;
    if (length < 0) return;
    sql_add_bytes(sql, text, (size_t)length);
    free(text);
}

static void add_quoted(sql_text *sql, const char *before, const char *name, size_t length) {
    sql_add(sql, "%s\"", before);
    for (size_t i = 0; i < length; i++) {
        if (name[i] == '"') sql_add_bytes(sql, "\"", 1);
        sql_add_bytes(sql, &name[i], 1);
    }
    sql_add_bytes(sql, "\"", 1);
}

void sql_add_name(sql_text *sql, const char *before, const char *name) {
    add_quoted(sql, before, name, strlen(name));
}

void sql_add_table(sql_text *sql, const char *before, const char *table, bool schemas,
                   const char *sibling) {
    const char *dot = schemas ? strchr(table, '.') : NULL;
    if (dot) {
        add_quoted(sql, before, table, (size_t)(dot - table));
        before = ".";
        table = dot + 1;
    }
    sql_add_name(sql, before, sibling ? sibling : table);
}

const char *sql_finish(sql_text *sql) {
    sql_add_bytes(sql, "", 0);
    const char *text = sql->exhausted ? NULL : sql->bytes.data;
    sql->bytes.size = 0;
    sql->exhausted = false;
    return text;
}

void sql_release(sql_text *sql) {
    sleet_buffer_release(&sql->bytes);
}

sleet_status sql_find_column(const sleet_fields *columns, const char *name, size_t *index,
                             sleet_error *err) {
    *index = sleet_fields_index(columns, name);
    if (*index != SLEET_NO_FIELD) return SLEET_OK;

    size_t alike = 0;
    for (size_t i = 0; i < columns->count; i++) {
        if (strcasecmp(columns->names[i], name) != 0) continue;
        *index = i;
        alike++;
    }
    if (alike == 1) return SLEET_OK;
    char list[512];
    return sleet_error_set(err, SLEET_ERR_NOT_FOUND, "no column \"%s\"; the columns are %s", name,
                           sleet_fields_format(columns, list, sizeof list));
}

void sql_store_keep_config(void *config, sleet_arena *arena) {
    sleet_database_store_config *kept = config;
    kept->url = sleet_arena_text(arena, kept->url);
    kept->table = sleet_arena_text(arena, kept->table);
    kept->query = sleet_arena_text(arena, kept->query);
    kept->key = sleet_arena_fields(arena, kept->key);
}

sleet_status sql_store_check(const sleet_store_call *call) {
    const sleet_database_store_config *config = call->config;
    const char *fault = NULL;
    if (!config || !config->url || !*config->url)
        fault = "the store needs a `path` (SQLite) or a `url` (PostgreSQL)";
    else if (!config->table == !config->query)
        fault = "the store needs either a `table` or a `query`";
    else if (config->key && config->key->count != call->key->count)
        fault = "the store's `key` must name one column for each field of the key";
    else if (call->key->count > SQL_KEY_FIELDS_MAX)
        fault = "a key for a database has at most 8 fields";
    if (fault) return sleet_error_set(call->err, SLEET_ERR_INVALID, "%s", fault);
    return sleet_fields_check(config->key, call->err);
}

void sql_add_source(sql_text *sql, const char *before, const sleet_database_store_config *config,
                    bool schemas) {
    if (config->table) {
        sql_add_table(sql, before, config->table, schemas, NULL);
    } else {
        size_t length = strlen(config->query);
        while (length && strchr("; \t\r\n", config->query[length - 1])) length--;
        /* The line end closes any comment that the query ends in. */
        sql_add(sql, "%s(%.*s\n)", before, (int)length, config->query);
    }
    sql_add(sql, " AS t");
}

sleet_status sql_source_init(sql_source *source, size_t count) {
    source->names = sleet_arena_alloc(&source->arena, count, sizeof *source->names);
    source->columns = (sleet_fields){source->names, count};
    return source->names ? SLEET_OK : SLEET_ERR_MEMORY;
}

static sleet_status find_in_source(const sql_source *source, const sleet_store_call *call,
                                   const char *name, size_t *index) {
    const char *table = ((const sleet_database_store_config *)call->config)->table;
    if (sql_find_column(&source->columns, name, index, call->err) == SLEET_OK) return SLEET_OK;
    return sleet_error_set(call->err, SLEET_ERR_NOT_FOUND, "%s%s has %s",
                           table ? "the table " : "the query", table ? table : "",
                           call->err->message);
}

sleet_status sql_source_resolve(sql_source *source, const sleet_store_call *call, sql_text *list) {
    if (source->arena.exhausted) return SLEET_ERR_MEMORY;
    const sleet_database_store_config *config = call->config;
    const sleet_fields *key = config->key ? config->key : call->key;
    for (size_t i = 0; i < key->count; i++)
        if (find_in_source(source, call, key->names[i], &source->key[i]) != SLEET_OK)
            return sleet_error_set(call->err, SLEET_ERR_NOT_FOUND,
                                   "%s. Set the store's `key` to one of them", call->err->message);

    for (size_t i = 0, index; i < sleet_fields_count(call->columns); i++) {
        SLEET_TRY(find_in_source(source, call, call->columns->names[i], &index));
        sql_add_name(list, ", t.", source->names[index]);
    }
    return SLEET_OK;
}

sleet_status sql_source_describe(const sql_source *source, const sleet_store_call *call,
                                 sleet_arena *arena, const sleet_fields **columns) {
    const char **names = sleet_arena_alloc(arena, source->columns.count, sizeof *names);
    sleet_fields *others = sleet_arena_copy(arena, &(sleet_fields){names, 0}, sizeof *others);
    if (!names || !others) return SLEET_ERR_MEMORY;

    for (size_t i = 0; i < source->columns.count; i++) {
        bool in_key = false;
        for (size_t k = 0; k < call->key->count; k++) in_key |= source->key[k] == i;
        if (!in_key) names[others->count++] = sleet_arena_text(arena, source->names[i]);
    }
    *columns = others;
    return SLEET_OK;
}

bool sql_spells_number(sleet_str spelling, sleet_value *number) {
    if (sleet_number_parse(spelling, number) != SLEET_OK) return false;
    char scratch[SLEET_NUMBER_TEXT_MAX];
    const sleet_str usual = sleet_store_spell(number, scratch);
    return usual.size == spelling.size && memcmp(usual.data, spelling.data, usual.size) == 0;
}
