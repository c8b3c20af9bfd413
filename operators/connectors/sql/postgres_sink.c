/* Rows go in by COPY, or where they may have to be merged, by INSERT ... ON CONFLICT from an array
 * for each column. */
#include "postgres_table.h"
#include "sink.h"

#include <sleet/postgres.h>
#include <stdlib.h>

enum { NAME_BYTES_MAX = 63 };

/* COPY is much the faster, but fails at a key that the table has. So it is tried on a large batch,
 * as of a backfill, unless it failed on one of the last few. */
enum { LARGE_BATCH_ROWS = 1000, MERGES_AFTER_CONFLICT = 16 };

static sleet_status execute(void *connection, const char *sql, const char *const *parameters,
                            size_t count, int64_t *number) {
    postgres_link *link = &((postgres_sink *)connection)->link;
    SLEET_TRY(postgres_link_run(link, sql, parameters, count));
    if (number && PQntuples(link->result))
        *number = strtoll(PQgetvalue(link->result, 0, 0), NULL, 10);
    return SLEET_OK;
}

static sleet_status connect(void *connection, sink_target *target) {
    postgres_sink *self = connection;
    self->target = target;
    self->link = (postgres_link){.deadline = &target->deadline, .err = &target->err};
    return postgres_link_open(&self->link, target->address);
}

/* Spooled rows are dropped once their commit returns, so it must be on disk by then. */
static sleet_status begin(void *connection) {
    postgres_sink *self = connection;
    sql_add(&self->link.sql,
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; ");
    postgres_link_add_settings(&self->link, POSTGRES_READ_WRITE);
    sql_add(&self->link.sql, "; SELECT set_config('synchronous_commit', 'on', true)"
                             " WHERE current_setting('synchronous_commit') = 'off'");
    return execute(self, sql_finish(&self->link.sql), NULL, 0, NULL);
}

static void disconnect(void *connection) {
    postgres_sink *self = connection;
    postgres_link_close(&self->link);
    sql_release(&self->data);
}

/* Refusals */

/* Sorts out how a statement that was to write `count` rows has ended. */
static sleet_status judge(postgres_sink *self, sleet_status status, size_t count,
                          refusal_cause *cause) {
    postgres_link *link = &self->link;
    *cause = REFUSED_ROW;
    if (status == SLEET_OK) {
        if (self->has_children || strtoull(PQcmdTuples(link->result), NULL, 10) == count)
            return SLEET_OK;
        return sleet_error_set(link->err, SLEET_NACK, "a trigger or a rule dropped the row");
    }
    if (postgres_link_failed_with(link, "22")) *cause = REFUSED_VALUE;
    if (postgres_link_failed_with(link, "23505")) *cause = REFUSED_CONFLICT;
    return postgres_link_blame_rows(link, status);
}

/* COPY */

static void add_cell(sql_text *data, const sleet_value *value) {
    char scratch[SLEET_NUMBER_TEXT_MAX];
    const sleet_str spelling = sleet_store_spell(value, scratch);
    if (value->type == SLEET_NULL)
        sql_add_bytes(data, "\\N", 2);
    else if (value->type == SLEET_BINARY)
        postgres_link_add_bytea(data, spelling);
    else if (value->type == SLEET_STRING)
        postgres_link_add_escaped(data, spelling, "\\\t\n\r", "\\tnr");
    else
        sql_add_bytes(data, spelling.data, spelling.size);
}

static sleet_status copy(postgres_sink *self, const sink_table *table, sink_rows rows,
                         refusal_cause *cause) {
    for (size_t row = 0; row < rows.count; row++) {
        for (size_t i = 0; i < rows.width; i++) {
            add_cell(&self->data, &rows_at(rows, row)[i]);
            sql_add_bytes(&self->data, i + 1 < rows.width ? "\t" : "\n", 1);
        }
    }
    const size_t size = self->data.bytes.size;
    const char *data = sql_finish(&self->data);
    if (!data) return SLEET_ERR_MEMORY;
    table_add_into(table, &self->link.sql, "COPY ", "");
    sql_add(&self->link.sql, " FROM STDIN");
    const sleet_status status =
        postgres_link_copy(&self->link, sql_finish(&self->link.sql), (sleet_str){data, size});
    return judge(self, status, rows.count, cause);
}

/* Merging */

static bool has_nul(const sleet_value *value) {
    return value->type == SLEET_STRING && value->size && memchr(value->data, '\0', value->size);
}

/* Adds one field of the rows that have this version, as an array with a NUL after it. Returns how
 * many rows those are. */
static size_t add_array(sql_text *data, sink_rows rows, size_t field, uint32_t version) {
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.notes[i].version != version) continue;
        const sleet_value *value = &rows_at(rows, i)[field];
        char scratch[SLEET_NUMBER_TEXT_MAX];
        sql_add_bytes(data, count++ ? "," : "{", 1);
        if (value->type == SLEET_NULL)
            sql_add_bytes(data, "NULL", 4);
        else
            postgres_link_add_element(data, sleet_store_spell(value, scratch),
                                      value->type == SLEET_BINARY);
    }
    sql_add_bytes(data, "}", 2);
    return count;
}

/* `arrays` is room for a pointer to each field's. */
static sleet_status merge_version(postgres_sink *self, const sink_table *table, sink_rows rows,
                                  uint32_t version, const char **arrays, refusal_cause *cause) {
    size_t count = 0;
    for (size_t i = 0; i < rows.width; i++) count = add_array(&self->data, rows, i, version);
    const char *data = sql_finish(&self->data);
    if (!data) return SLEET_ERR_MEMORY;
    if (!count) return SLEET_OK;

    sql_text *sql = &self->link.sql;
    table_add_into(table, sql, "INSERT INTO ", TABLE_ALIAS);
    for (size_t i = 0; i < rows.width; i++, data += strlen(data) + 1) {
        arrays[i] = data;
        sql_add(sql, "%sunnest($%zu::text[])::%s", i ? ", " : " SELECT ", i + 1,
                table->columns[i].type);
    }
    table_add_merge(table, sql);
    return judge(self, postgres_link_run(&self->link, sql_finish(sql), arrays, rows.width), count,
                 cause);
}

/* One statement may change a row only once, so each version of the keys gets its own. */
static sleet_status merge(postgres_sink *self, const sink_table *table, sink_rows rows,
                          refusal_cause *cause) {
    *cause = REFUSED_VALUE;
    for (size_t i = 0; i < rows.count * rows.width; i++)
        if (has_nul(&rows.cells[i]))
            return sleet_error_set(self->link.err, SLEET_NACK, "text cannot hold a NUL");

    uint32_t first = UINT32_MAX, last = 0;
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.notes[i].version < first) first = rows.notes[i].version;
        if (rows.notes[i].version > last) last = rows.notes[i].version;
    }
    const char **arrays = calloc(rows.width, sizeof *arrays);
    sleet_status status = arrays ? SLEET_OK : SLEET_ERR_MEMORY;
    for (uint32_t version = first; version <= last && status == SLEET_OK; version++)
        status = merge_version(self, table, rows, version, arrays, cause);
    free((void *)arrays);
    return status;
}

static bool has_versions(sink_rows rows) {
    for (size_t i = 0; i < rows.count; i++)
        if (rows.notes[i].version) return true;
    return false;
}

/* A COPY that meets a stored key counts as a refusal, after which the caller tries the same rows
 * again in two halves. Those are merged. */
static sleet_status insert(void *connection, const sink_table *table, sink_rows rows,
                           refusal_cause *cause) {
    postgres_sink *self = connection;
    if (!table->merges) return copy(self, table, rows, cause);
    if (rows.count < LARGE_BATCH_ROWS || !self->may_copy || has_versions(rows))
        return merge(self, table, rows, cause);
    if (self->merges_ahead) {
        self->merges_ahead--;
        return merge(self, table, rows, cause);
    }
    const sleet_status status = copy(self, table, rows, cause);
    if (status == SLEET_NACK) self->merges_ahead = MERGES_AFTER_CONFLICT;
    return status;
}

static const sink_driver driver = {
    .schemas = true,
    .time_step = SLEET_MICROS(1),
    .linger = SLEET_SECONDS(2), /* rows that are rolled back are left to be vacuumed */
    .connection_size = sizeof(postgres_sink),
    .connect = connect,
    .disconnect = disconnect,
    .begin = begin,
    .execute = execute,
    .describe = postgres_table_describe,
    .create = postgres_table_create,
    .add_column = postgres_table_add_column,
    .retype = postgres_table_retype,
    .insert = insert,
};

/* The parts of the URL that choose the database. The user counts, as the default of both the
 * database and the schema. NULL if memory is out. */
static const char *name_database(const char *url, sleet_arena *arena) {
    const sleet_fields *parts =
        SLEET_FIELDS("service", "host", "hostaddr", "port", "dbname", "user");
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const char *name = options ? "postgresql" : NULL;
    for (size_t i = 0; i < parts->count; i++)
        for (const PQconninfoOption *option = options; name && option->keyword; option++)
            if (option->val && strcmp(option->keyword, parts->names[i]) == 0)
                name = sleet_arena_printf(arena, "%s %s=%s", name, option->keyword, option->val);
    PQconninfoFree(options);
    return name;
}

static sleet_status declare(sleet_context *ctx) {
    SLEET_TRY(sink_declare(ctx));
    const sleet_fields *fields = sleet_input_schema(ctx, 0)->fields;
    for (size_t i = 0; i < fields->count; i++)
        if (strlen(fields->names[i]) > NAME_BYTES_MAX)
            return sleet_fail(ctx, SLEET_ERR_INVALID,
                              "the field \"%s\" is longer than a PostgreSQL name may be: 63 bytes",
                              fields->names[i]);
    const sleet_database_sink_config *config = sleet_config(ctx);
    SLEET_TRY(postgres_link_check_url(config->url, sleet_context_error(ctx)));
    return sink_declare_place(ctx, name_database(config->url, sleet_context_arena(ctx)));
}

static sleet_status open_task(sleet_context *ctx) {
    const sleet_database_sink_config *config = sleet_config(ctx);
    return sink_open(ctx, &driver, name_database(config->url, sleet_context_arena(ctx)));
}

const sleet_operator sleet_postgres_sink_operator =
    SINK_OPERATOR("postgres_sink", declare, open_task);
