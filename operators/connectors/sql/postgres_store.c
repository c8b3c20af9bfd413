/* Each field of the key travels as one array, and the arrays are joined to the table with their
 * ordinals. One element that its column's type cannot take would fail the whole query, so such a
 * value goes as NULL and finds nothing. A key that the server refuses all the same, as one that its
 * encoding lacks, is found by asking for half of the keys at a time. */
#include "postgres_link.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <sleet/postgres.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef bool key_filter(const sleet_value *value, sleet_str spelling);

typedef struct key_type {
    Oid column;
    const char *array; /* compares with the column through its index */
    key_filter *takes;
} key_type;

typedef struct postgres_store {
    postgres_link link;
    sql_source source;
    const char *join;
    const key_type *types[SQL_KEY_FIELDS_MAX];
    sql_text arrays[SQL_KEY_FIELDS_MAX];
    sleet_value *row;
} postgres_store;

static bool is_integer(const sleet_value *value, sleet_str spelling) {
    sleet_value number;
    return value->type == SLEET_I64 ||
           (sql_spells_number(spelling, &number) && number.type == SLEET_I64);
}

static bool is_number(const sleet_value *value, sleet_str spelling) {
    sleet_value number;
    return value->type == SLEET_I64 || sql_spells_number(spelling, &number);
}

/* Beyond the numbers that Sleet has, a numeric holds integers of any length. */
static bool is_numeric(const sleet_value *value, sleet_str spelling) {
    enum { DIGITS_MAX = 1000 };
    if (is_number(value, spelling)) return true;
    const size_t first = spelling.size && *spelling.data == '-';
    size_t end = first;
    while (end < spelling.size && isdigit((unsigned char)spelling.data[end])) end++;
    return end == spelling.size && end > first && end <= DIGITS_MAX && spelling.data[first] != '0';
}

static bool is_text(const sleet_value *value, sleet_str spelling) {
    return value->type != SLEET_NULL && sleet_utf8_prefix(spelling) == spelling.size &&
           !memchr(spelling.data, '\0', spelling.size);
}

static bool is_uuid(const sleet_value *value, sleet_str spelling) {
    static const char shape[] = "00000000-0000-0000-0000-000000000000";
    if (value->type != SLEET_STRING || spelling.size != strlen(shape)) return false;
    for (size_t i = 0; i < spelling.size; i++)
        if (shape[i] == '-' ? spelling.data[i] != '-' : !isxdigit((unsigned char)spelling.data[i]))
            return false;
    return true;
}

/* An address, with or without the length of its prefix. */
static bool is_inet(const sleet_value *value, sleet_str spelling) {
    char text[INET6_ADDRSTRLEN + sizeof "/128"];
    if (!is_text(value, spelling) || spelling.size >= sizeof text) return false;
    snprintf(text, sizeof text, "%.*s", (int)spelling.size, spelling.data);
    char *prefix = text;
    const char *address = strsep(&prefix, "/");
    const bool is_v6 = strchr(address, ':') != NULL;
    struct in6_addr parsed;
    sleet_value bits = sleet_i64(0);
    return inet_pton(is_v6 ? AF_INET6 : AF_INET, address, &parsed) == 1 &&
           (!prefix || sql_spells_number((sleet_str){prefix, strlen(prefix)}, &bits)) &&
           bits.type == SLEET_I64 && bits.u64 <= (is_v6 ? 128U : 32U);
}

static bool is_bytes(const sleet_value *value, sleet_str spelling) {
    (void)spelling;
    return sleet_value_has_data(value);
}

static bool is_time(const sleet_value *value, sleet_str spelling) {
    (void)spelling;
    return value->type == SLEET_TIME && value->time % SLEET_MICROS(1) == 0;
}

static const key_type key_types[] = {
    {POSTGRES_INT2, "int8", is_integer},        {POSTGRES_INT4, "int8", is_integer},
    {POSTGRES_INT8, "int8", is_integer},        {POSTGRES_FLOAT8, "float8", is_number},
    {POSTGRES_NUMERIC, "numeric", is_numeric},  {POSTGRES_TEXT, "text", is_text},
    {POSTGRES_VARCHAR, "text", is_text},        {POSTGRES_BPCHAR, "bpchar", is_text},
    {POSTGRES_UUID, "uuid", is_uuid},           {POSTGRES_BYTEA, "bytea", is_bytes},
    {POSTGRES_TIMESTAMP, "timestamp", is_time}, {POSTGRES_TIMESTAMPTZ, "timestamptz", is_time},
    {POSTGRES_INET, "inet", is_inet},
};

/* A column of any other type is compared by its text. */
static const key_type other_type = {0, "text", is_text};

static const key_type *key_type_of(Oid column) {
    for (size_t i = 0; i < sizeof key_types / sizeof *key_types; i++)
        if (key_types[i].column == column) return &key_types[i];
    return &other_type;
}

static sleet_status check(const sleet_store_call *call) {
    SLEET_TRY(sql_store_check(call));
    return postgres_link_check_url(((const sleet_database_store_config *)call->config)->url,
                                   call->err);
}

static sleet_status read_columns(postgres_store *self, const sleet_database_store_config *config) {
    postgres_link *link = &self->link;
    /* Statements that are sent as one text run in one transaction. */
    postgres_link_add_settings(link, POSTGRES_READ_ONLY);
    sql_add_source(&link->sql, "; SELECT * FROM ", config, true);
    sql_add(&link->sql, " LIMIT 0");
    const sleet_status status = postgres_link_run(link, sql_finish(&link->sql), NULL, 0);
    if (postgres_link_failed_with(link, "42P02"))
        return sleet_error_set(link->err, SLEET_ERR_INVALID, SQL_NO_PARAMETERS);
    SLEET_TRY(status);

    SLEET_TRY(sql_source_init(&self->source, (size_t)PQnfields(link->result)));
    for (size_t i = 0; i < self->source.columns.count; i++)
        self->source.names[i] =
            sleet_arena_text(&self->source.arena, PQfname(link->result, (int)i));
    return SLEET_OK;
}

static sleet_status write_join(postgres_store *self, const sleet_store_call *call) {
    sql_text *sql = &self->link.sql;
    const size_t width = call->key->count;
    sql_add(sql, "SELECT v.n");
    SLEET_TRY(sql_source_resolve(&self->source, call, sql));
    for (size_t i = 0; i < width; i++) {
        self->types[i] = key_type_of(PQftype(self->link.result, (int)self->source.key[i]));
        sql_add(sql, "%s$%zu::%s[]", i ? ", " : " FROM unnest(", i + 1, self->types[i]->array);
    }
    sql_add(sql, ") WITH ORDINALITY AS v(");
    for (size_t i = 0; i < width; i++) sql_add(sql, "k%zu, ", i);
    sql_add_source(sql, "n) JOIN ", call->config, true);
    for (size_t i = 0; i < width; i++) {
        sql_add_name(sql, i ? " AND t." : " ON t.", self->source.names[self->source.key[i]]);
        sql_add(sql, "%s = v.k%zu", self->types[i] == &other_type ? "::text" : "", i);
    }
    self->join = sleet_arena_text(&self->source.arena, sql_finish(sql));
    return self->join ? SLEET_OK : SLEET_ERR_MEMORY;
}

static sleet_status connect_store(const sleet_store_call *call) {
    postgres_store *self = call->connection;
    const sleet_database_store_config *config = call->config;
    self->link = (postgres_link){.deadline = &call->deadline, .err = call->err};
    SLEET_TRY(postgres_link_open(&self->link, config->url));
    SLEET_TRY(read_columns(self, config));
    self->row = sleet_arena_alloc(&self->source.arena, sleet_fields_count(call->columns),
                                  sizeof *self->row);
    return write_join(self, call);
}

static void disconnect(void *connection) {
    postgres_store *self = connection;
    postgres_link_close(&self->link);
    for (size_t i = 0; i < SQL_KEY_FIELDS_MAX; i++) sql_release(&self->arrays[i]);
    sleet_arena_release(&self->source.arena);
}

static sleet_status describe(const sleet_store_call *call, sleet_arena *arena,
                             const sleet_fields **columns) {
    return sql_source_describe(&((postgres_store *)call->connection)->source, call, arena, columns);
}

static void add_element(sql_text *array, const key_type *type, const sleet_value *value) {
    char scratch[SLEET_NUMBER_TEXT_MAX];
    const sleet_str spelling = sleet_store_spell(value, scratch);
    if (type->takes(value, spelling))
        postgres_link_add_element(array, spelling, type->column == POSTGRES_BYTEA);
    else
        sql_add_bytes(array, "NULL", 4);
}

/* Reads 2024-01-31 12:00:00.25, with or without +00. Infinity and years out of range fail. */
static bool parse_time(const char *text, sleet_value *out) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d %H:%M:%S", &parts);
    if (!rest || strchr(rest, 'B') || parts.tm_year < 1678 - 1900 || parts.tm_year > 2261 - 1900)
        return false;
    sleet_time time = SLEET_SECONDS(timegm(&parts));
    if (*rest == '.')
        for (sleet_duration unit = SLEET_MILLIS(100); isdigit((unsigned char)*++rest); unit /= 10)
            time += (*rest - '0') * unit;
    *out = sleet_timestamp(time);
    return true;
}

/* Writes the bytes over their own hex digits. */
static sleet_value parse_bytea(char *text, size_t length) {
    const size_t size = length / 2 - 1;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)strtol((const char[]){text[2 * i + 2], text[2 * i + 3], '\0'}, NULL, 16);
    return sleet_binary(text, size);
}

/* What has no type of its own here, such as NaN or a date, stays text. */
static sleet_value value_at(const PGresult *result, int row, int column) {
    if (PQgetisnull(result, row, column)) return sleet_null();
    char *text = PQgetvalue(result, row, column);
    const size_t length = (size_t)PQgetlength(result, row, column);
    const Oid type = PQftype(result, column);
    sleet_value value;
    switch (type) {
    case POSTGRES_BOOL: return sleet_bool(*text == 't');
    case POSTGRES_BYTEA: return parse_bytea(text, length);
    case POSTGRES_TIMESTAMP:
    case POSTGRES_TIMESTAMPTZ: return parse_time(text, &value) ? value : sleet_string(text, length);
    case POSTGRES_INT2:
    case POSTGRES_INT4:
    case POSTGRES_INT8:
    case POSTGRES_NUMERIC:
    case POSTGRES_FLOAT4:
    case POSTGRES_FLOAT8:
        if (sleet_number_parse((sleet_str){text, length}, &value) != SLEET_OK) break;
        if (type == POSTGRES_FLOAT4 || type == POSTGRES_FLOAT8) {
            double real = 0;
            sleet_get_f64(&value, &real);
            return sleet_f64(real);
        }
        return value;
    default: break;
    }
    return sleet_string(text, length);
}

/* Asks for `count` of the keys, from `first` on. SLEET_NACK if the server refuses one of them. */
static sleet_status query_span(sleet_store_call *call, const sleet_values *keys, size_t first,
                               size_t count) {
    postgres_store *self = call->connection;
    const char *parameters[SQL_KEY_FIELDS_MAX];
    for (size_t field = 0; field < call->key->count; field++) {
        sql_text *array = &self->arrays[field];
        for (size_t i = 0; i < count; i++) {
            sql_add_bytes(array, i ? "," : "{", 1);
            add_element(array, self->types[field], &keys[first + i].items[field]);
        }
        sql_add_bytes(array, "}", 1);
        if (!(parameters[field] = sql_finish(array))) return SLEET_ERR_MEMORY;
    }
    const sleet_status status =
        postgres_link_read(&self->link, self->join, parameters, call->key->count);
    if (sleet_fault_of(status) == SLEET_FAULT_SETUP)
        return postgres_link_blame_rows(&self->link, status);
    SLEET_TRY(status);

    const PGresult *result = self->link.result;
    for (int row = 0; row < PQntuples(result); row++) {
        for (size_t i = 0; i < call->columns->count; i++)
            self->row[i] = value_at(result, row, (int)i + 1);
        SLEET_TRY(
            sleet_store_answer(call, first + (size_t)value_at(result, row, 0).i64 - 1, self->row));
    }
    return SLEET_OK;
}

static sleet_status query(sleet_store_call *call, const sleet_values *keys, size_t count) {
    for (size_t done = 0, span = count; done < count;) {
        if (span > count - done) span = count - done;
        const sleet_status status = query_span(call, keys, done, span);
        if (status == SLEET_OK) {
            done += span;
            span *= 2;
        } else if (status != SLEET_NACK) {
            return status;
        } else if (span > 1) {
            span /= 2;
        } else {
            sleet_error_set(call->err, status, "PostgreSQL refused its key: %s",
                            call->err->message);
            SLEET_TRY(sleet_store_refuse(call, done++, call->err->message));
        }
    }
    return SLEET_OK;
}

const sleet_store_type sleet_postgres_store = {
    .name = "PostgreSQL",
    .config_size = sizeof(sleet_database_store_config),
    .keep_config = sql_store_keep_config,
    .check = check,
    .connection_size = sizeof(postgres_store),
    .connect = connect_store,
    .disconnect = disconnect,
    .describe = describe,
    .query = query,
};
