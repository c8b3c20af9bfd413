/* Rows go in by COPY. A table that the sink makes has the narrowest types that hold its values so
 * far, and a column is widened when a value comes that it cannot hold. The column's comment says
 * that the sink chose its type; other columns are never altered. */
#include "postgres_link.h"
#include "sink.h"

#include <sleet/postgres.h>
#include <stdlib.h>

#define CHOSEN "Sleet chose this type, and widens it if need be"
#define UNDECIDED "Sleet chooses a type at the first value"

enum { NAME_BYTES_MAX = 63 };
#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

/* A set of these describes the values of a column. */
enum {
    BOOLS = 1 << 0,
    SMALL_INTEGERS = 1 << 1, /* a double holds them exactly */
    LARGE_INTEGERS = 1 << 2,
    HUGE_INTEGERS = 1 << 3, /* past bigint */
    REALS = 1 << 4,
    TIMES = 1 << 5,
    BINARIES = 1 << 6,
    STRINGS = 1 << 7,
};

typedef struct column_type {
    const char *name;
    Oid oid;
    unsigned holds;
} column_type;

/* Narrowest first. */
static const column_type column_types[] = {
    {"boolean", POSTGRES_BOOL, BOOLS},
    {"bigint", POSTGRES_INT8, SMALL_INTEGERS | LARGE_INTEGERS},
    {"double precision", POSTGRES_FLOAT8, SMALL_INTEGERS | REALS},
    {"numeric", POSTGRES_NUMERIC, SMALL_INTEGERS | LARGE_INTEGERS | HUGE_INTEGERS | REALS},
    {"timestamptz", POSTGRES_TIMESTAMPTZ, TIMES},
    {"bytea", POSTGRES_BYTEA, BINARIES},
    {"text", POSTGRES_TEXT, ~0U},
};

typedef struct column {
    const char *name;
    unsigned holds;
} column;

typedef struct postgres_sink {
    postgres_link link;
    const sink_target *target;
    sleet_arena arena; /* for the next two, anew at each `fit` */
    column *columns;   /* one for each field */
    const char *copy;
    sql_text data;
} postgres_sink;

static unsigned kind_of(const sleet_value *value) {
    switch (value->type) {
    case SLEET_NULL: return 0;
    case SLEET_BOOL: return BOOLS;
    case SLEET_F64: return REALS;
    case SLEET_TIME: return TIMES;
    case SLEET_STRING: return STRINGS;
    case SLEET_BINARY: return BINARIES;
    default:
        if (value->type == SLEET_U64 && value->u64 > INT64_MAX) return HUGE_INTEGERS;
        return value->i64 < -EXACT_IN_DOUBLE || value->i64 > EXACT_IN_DOUBLE ? LARGE_INTEGERS
                                                                             : SMALL_INTEGERS;
    }
}

static unsigned kinds_in(const postgres_sink *self, sink_rows rows, size_t field) {
    unsigned kinds = 0;
    for (size_t i = 0; i < rows.count; i++)
        kinds |= kind_of(&rows.cells[i * self->target->fields->count + field]);
    return kinds;
}

static const char *type_for(unsigned kinds) {
    const column_type *type = column_types;
    while (kinds & ~type->holds) type++;
    return kinds ? type->name : "text";
}

/* A column that is not the sink's to alter counts as holding everything: the server judges. */
static unsigned held_by(Oid oid, const char *comment) {
    if (strcmp(comment, UNDECIDED) == 0) return 0;
    for (size_t i = 0; i < sizeof column_types / sizeof *column_types; i++)
        if (column_types[i].oid == oid && strcmp(comment, CHOSEN) == 0)
            return column_types[i].holds;
    return ~0U;
}

static sleet_status execute(void *connection, const char *sql, const char *const *parameters,
                            size_t count, int64_t *number) {
    postgres_link *link = &((postgres_sink *)connection)->link;
    SLEET_TRY(postgres_link_run(link, sql, parameters, count));
    if (number && PQntuples(link->result))
        *number = strtoll(PQgetvalue(link->result, 0, 0), NULL, 10);
    return SLEET_OK;
}

static sleet_status run_written(postgres_sink *self, int64_t *number) {
    return execute(self, sql_finish(&self->link.sql), NULL, 0, number);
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
    return run_written(self, NULL);
}

static void disconnect(void *connection) {
    postgres_sink *self = connection;
    postgres_link_close(&self->link);
    sleet_arena_release(&self->arena);
    sql_release(&self->data);
}

static void add_table(postgres_sink *self, const char *before) {
    sql_add_table(&self->link.sql, before, self->target->table, true, NULL);
}

static void add_comment(postgres_sink *self, const char *column_name, unsigned kinds) {
    add_table(self, "; COMMENT ON COLUMN ");
    sql_add_name(&self->link.sql, ".", column_name);
    sql_add(&self->link.sql, " IS '%s'", kinds ? CHOSEN : UNDECIDED);
}

static sleet_status create_table(postgres_sink *self, sink_rows rows) {
    const sleet_fields *fields = self->target->fields;
    add_table(self, "CREATE TABLE ");
    for (size_t i = 0; i < fields->count; i++) {
        sql_add_name(&self->link.sql, i ? ", " : " (", fields->names[i]);
        sql_add(&self->link.sql, " %s", type_for(kinds_in(self, rows, i)));
    }
    sql_add(&self->link.sql, ")");
    for (size_t i = 0; i < fields->count; i++)
        add_comment(self, fields->names[i], kinds_in(self, rows, i));
    return run_written(self, NULL);
}

static sleet_status ask_for_columns(postgres_sink *self) {
    add_table(self, "");
    const char *table = sql_finish(&self->link.sql);
    if (!table) return SLEET_ERR_MEMORY;
    return postgres_link_run(&self->link,
                             "SELECT attname, atttypid, col_description(attrelid, attnum)"
                             " FROM pg_attribute WHERE attrelid = to_regclass($1)"
                             " AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                             &table, 1);
}

static sleet_status match_columns(postgres_sink *self) {
    const PGresult *result = self->link.result;
    const sleet_fields *fields = self->target->fields;
    const size_t count = (size_t)PQntuples(result);
    const char **names = sleet_arena_alloc(&self->arena, count, sizeof *names);
    self->columns = sleet_arena_alloc(&self->arena, fields->count, sizeof *self->columns);
    if (self->arena.exhausted) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) names[i] = PQgetvalue(result, (int)i, 0);

    sleet_error *err = self->link.err;
    for (size_t i = 0, at; i < fields->count; i++) {
        if (sql_find_column(&(sleet_fields){names, count}, fields->names[i], &at, err) != SLEET_OK)
            return sleet_error_set(err, SLEET_ERR_INVALID, "the table %s has %s",
                                   self->target->table, err->message);
        const Oid type = (Oid)strtoul(PQgetvalue(result, (int)at, 1), NULL, 10);
        self->columns[i] = (column){sleet_arena_text(&self->arena, names[at]),
                                    held_by(type, PQgetvalue(result, (int)at, 2))};
    }
    return self->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

/* Whether a bigint column may become a double depends on what is in it. */
static sleet_status kinds_present(postgres_sink *self, const column *of, unsigned *kinds) {
    *kinds = of->holds;
    if (of->holds != (SMALL_INTEGERS | LARGE_INTEGERS)) return SLEET_OK;
    int64_t large = 0;
    add_table(self, "SELECT 1 FROM ");
    sql_add_name(&self->link.sql, " WHERE abs(", of->name);
    sql_add(&self->link.sql, "::numeric) > %lld LIMIT 1", (long long)EXACT_IN_DOUBLE);
    SLEET_TRY(run_written(self, &large));
    if (!large) *kinds = SMALL_INTEGERS;
    return SLEET_OK;
}

/* A view on the column forbids this. It then stays as it is, and refuses what does not fit. */
static sleet_status widen(postgres_sink *self, const column *narrow, unsigned kinds) {
    unsigned present;
    SLEET_TRY(kinds_present(self, narrow, &present));
    const char *type = type_for(kinds | present);
    sql_text *sql = &self->link.sql;
    add_table(self, "SAVEPOINT widening; ALTER TABLE ");
    sql_add_name(sql, " ALTER ", narrow->name);
    sql_add(sql, " TYPE %s", type);
    sql_add_name(sql, " USING ", narrow->name);
    sql_add(sql, "::text::%s", type); /* a double cast straight to numeric is rounded */
    add_comment(self, narrow->name, kinds);

    const sleet_status status = run_written(self, NULL);
    if (status != SLEET_OK && status != SLEET_ERR_INVALID) return status;
    sql_add(sql, "%sRELEASE widening", status == SLEET_OK ? "" : "ROLLBACK TO widening; ");
    return run_written(self, NULL);
}

static sleet_status fit(void *connection, sink_rows rows) {
    postgres_sink *self = connection;
    const size_t width = self->target->fields->count;
    sleet_arena_release(&self->arena);
    SLEET_TRY(ask_for_columns(self));
    if (!PQntuples(self->link.result)) {
        SLEET_TRY(create_table(self, rows));
        SLEET_TRY(ask_for_columns(self));
    }
    SLEET_TRY(match_columns(self));
    for (size_t i = 0; i < width; i++) {
        const unsigned kinds = kinds_in(self, rows, i);
        if (kinds & ~self->columns[i].holds) SLEET_TRY(widen(self, &self->columns[i], kinds));
    }

    add_table(self, "COPY ");
    for (size_t i = 0; i < width; i++)
        sql_add_name(&self->link.sql, i ? ", " : " (", self->columns[i].name);
    sql_add(&self->link.sql, ") FROM STDIN");
    self->copy = sleet_arena_text(&self->arena, sql_finish(&self->link.sql));
    return self->copy ? SLEET_OK : SLEET_ERR_MEMORY;
}

static void add_cell(sql_text *data, const sleet_value *value) {
    char room[SLEET_NUMBER_TEXT_MAX];
    const sleet_str spelling = sleet_store_spell(value, room);
    if (value->type == SLEET_NULL)
        sql_add_bytes(data, "\\N", 2);
    else if (value->type == SLEET_BINARY)
        postgres_link_add_bytea(data, spelling);
    else if (value->type == SLEET_STRING)
        postgres_link_add_escaped(data, spelling, "\\\t\n\r", "\\tnr");
    else
        sql_add_bytes(data, spelling.data, spelling.size);
}

static sleet_status insert(void *connection, sink_rows rows) {
    postgres_sink *self = connection;
    const size_t width = self->target->fields->count;
    for (size_t row = 0; row < rows.count; row++) {
        for (size_t i = 0; i < width; i++) {
            add_cell(&self->data, &rows.cells[row * width + i]);
            sql_add_bytes(&self->data, i + 1 < width ? "\t" : "\n", 1);
        }
    }
    const size_t size = self->data.bytes.size;
    const char *data = sql_finish(&self->data);
    return data ? postgres_link_copy(&self->link, self->copy, (sleet_str){data, size})
                : SLEET_ERR_MEMORY;
}

static const sink_driver driver = {
    .schemas = true,
    .linger = SLEET_SECONDS(2), /* rows that are rolled back are left to be vacuumed */
    .connection_size = sizeof(postgres_sink),
    .connect = connect,
    .disconnect = disconnect,
    .begin = begin,
    .execute = execute,
    .fit = fit,
    .insert = insert,
};

static sleet_status declare(sleet_context *ctx) {
    SLEET_TRY(sink_declare(ctx));
    const sleet_fields *fields = sleet_input_schema(ctx, 0)->fields;
    for (size_t i = 0; i < fields->count; i++)
        if (strlen(fields->names[i]) > NAME_BYTES_MAX)
            return sleet_fail(ctx, SLEET_ERR_INVALID,
                              "the field \"%s\" is longer than a PostgreSQL name may be: 63 bytes",
                              fields->names[i]);
    const sleet_database_sink_config *config = sleet_config(ctx);
    return postgres_link_check_url(config->url, sleet_context_error(ctx));
}

static sleet_status open_task(sleet_context *ctx) {
    return sink_open(ctx, &driver);
}

const sleet_operator sleet_postgres_sink_operator =
    SINK_OPERATOR("postgres_sink", declare, open_task);
