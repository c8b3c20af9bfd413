/* A column's comment says that the sink chose its type. Other columns are never altered. */
#include "postgres_table.h"

#include <stdlib.h>

/* Tables keep these words, so they must not change. */
#define CHOSEN "Sleet chose this type, and widens it if need be"
#define UNDECIDED "Sleet chooses a type at the first value"

enum { INTEGERS = SMALL_INTEGERS | LARGE_INTEGERS };

typedef struct column_type {
    const char *name;
    Oid oid;
    value_kinds holds;
} column_type;

/* The sink gives a column the first of these that holds its values. */
static const column_type column_types[] = {
    {"boolean", POSTGRES_BOOL, BOOLS},
    {"double precision", POSTGRES_FLOAT8, SMALL_INTEGERS | REALS},
    {"bigint", POSTGRES_INT8, INTEGERS},
    {"numeric", POSTGRES_NUMERIC, NUMBERS},
    {"timestamptz", POSTGRES_TIMESTAMPTZ, TIMES},
    {"bytea", POSTGRES_BYTEA, BINARIES},
    {"text", POSTGRES_TEXT, ANYTHING},
};

/* A column without values is text for now, which loses nothing if a view should pin it. */
static const column_type *type_for(value_kinds kinds) {
    const column_type *type = column_types;
    while ((kinds ? kinds : STRINGS) & ~type->holds) type++;
    return type;
}

static value_kinds held_by_own_type(Oid oid) {
    for (size_t i = 0; i < sizeof column_types / sizeof *column_types; i++)
        if (column_types[i].oid == oid) return column_types[i].holds;
    return ANYTHING;
}

/* What a user's column of this type holds. That catches the commonest type errors before they cost
 * a statement, and the server judges the rest. */
static value_kinds held_by_users_type(Oid oid) {
    switch (oid) {
    case POSTGRES_BOOL: return BOOLS;
    case POSTGRES_INT2:
    case POSTGRES_INT4:
    case POSTGRES_INT8: return INTEGERS;
    case POSTGRES_FLOAT4:
    case POSTGRES_FLOAT8: return NUMBERS;
    default: return ANYTHING;
    }
}

static void add_table(postgres_sink *self, const char *before) {
    sql_add_table(&self->link.sql, before, self->target->table, true, NULL);
}

static sleet_status run_sql(postgres_sink *self) {
    return postgres_link_run(&self->link, sql_finish(&self->link.sql), NULL, 0);
}

/* Reading */

static sleet_status ask_about_table(postgres_sink *self, const char *query) {
    add_table(self, "");
    const char *table = sql_finish(&self->link.sql);
    return table ? postgres_link_run(&self->link, query, &table, 1) : SLEET_ERR_MEMORY;
}

/* A type is named without its length, since a cast to varchar(5) would cut a value short. */
static sleet_status note_columns(postgres_sink *self, sink_table *table) {
    enum { NAME, OID, TYPE, COMMENT, NOT_NULL, HAS_CHILDREN, MAY_COPY };
    SLEET_TRY(ask_about_table(
        self, "SELECT attname, base, format_type(base, -1), col_description(attrelid, attnum),"
              " attnotnull, relkind = 'r' AND relhassubclass, NOT relrowsecurity"
              " FROM pg_attribute JOIN pg_class c ON c.oid = attrelid"
              " JOIN pg_type t ON t.oid = atttypid, coalesce(nullif(typbasetype, 0), t.oid) AS base"
              " WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped"
              " ORDER BY attnum"));
    const PGresult *result = self->link.result;
    for (int row = 0; row < PQntuples(result); row++) {
        const Oid oid = (Oid)strtoul(PQgetvalue(result, row, OID), NULL, 10);
        const char *comment = PQgetvalue(result, row, COMMENT);
        const bool is_chosen = strcmp(comment, CHOSEN) == 0;
        const bool is_undecided = strcmp(comment, UNDECIDED) == 0 && oid == POSTGRES_TEXT;
        table_column column = {.name = PQgetvalue(result, row, NAME),
                               .type = PQgetvalue(result, row, TYPE),
                               .is_own = is_chosen || is_undecided,
                               .not_null = *PQgetvalue(result, row, NOT_NULL) == 't'};
        if (!is_undecided)
            column.holds = is_chosen ? held_by_own_type(oid) : held_by_users_type(oid);
        SLEET_TRY(table_note_column(table, column));
        self->has_children = *PQgetvalue(result, row, HAS_CHILDREN) == 't';
        self->may_copy = *PQgetvalue(result, row, MAY_COPY) == 't';
    }
    return SLEET_OK;
}

/* ON CONFLICT takes a key that is checked at once and covers all rows. A user who may only insert
 * can merge on none. */
static sleet_status note_keys(postgres_sink *self, sink_table *table) {
    SLEET_TRY(ask_about_table(
        self, "SELECT relname, attname FROM pg_index JOIN pg_class c ON c.oid = indexrelid"
              " JOIN pg_attribute ON attrelid = indrelid"
              " AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])"
              " WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indimmediate"
              " AND indpred IS NULL AND indexprs IS NULL"
              " AND has_table_privilege(indrelid, 'SELECT')"
              " AND has_table_privilege(indrelid, 'UPDATE') ORDER BY relname"));
    const PGresult *result = self->link.result;
    for (int row = 0; row < PQntuples(result); row++)
        SLEET_TRY(table_note_key(table, PQgetvalue(result, row, 0), PQgetvalue(result, row, 1)));
    return SLEET_OK;
}

sleet_status postgres_table_describe(void *connection, sink_table *table) {
    SLEET_TRY(note_columns(connection, table));
    return table->target->shape.has_key ? note_keys(connection, table) : SLEET_OK;
}

/* Altering */

static void add_comment(postgres_sink *self, const char *column_name, value_kinds kinds) {
    add_table(self, "; COMMENT ON COLUMN ");
    sql_add_name(&self->link.sql, ".", column_name);
    sql_add(&self->link.sql, " IS '%s'", kinds ? CHOSEN : UNDECIDED);
}

sleet_status postgres_table_create(void *connection, const value_kinds *kinds) {
    postgres_sink *self = connection;
    const sleet_fields *fields = self->target->shape.fields;
    add_table(self, "CREATE TABLE ");
    for (size_t i = 0; i < fields->count; i++) {
        sql_add_name(&self->link.sql, i ? ", " : " (", fields->names[i]);
        sql_add(&self->link.sql, " %s", type_for(kinds[i])->name);
    }
    sql_add(&self->link.sql, ")");
    for (size_t i = 0; i < fields->count; i++) add_comment(self, fields->names[i], kinds[i]);
    return run_sql(self);
}

sleet_status postgres_table_add_column(void *connection, const char *name, value_kinds kinds) {
    postgres_sink *self = connection;
    add_table(self, "ALTER TABLE ");
    sql_add_name(&self->link.sql, " ADD ", name);
    sql_add(&self->link.sql, " %s", type_for(kinds)->name);
    add_comment(self, name, kinds);
    return run_sql(self);
}

/* Whether a bigint column may become a double depends on what is in it. */
static sleet_status kinds_present(postgres_sink *self, const table_column *of, value_kinds *kinds) {
    *kinds = of->holds;
    if (of->holds != INTEGERS) return SLEET_OK;
    add_table(self, "SELECT 1 FROM ");
    sql_add_name(&self->link.sql, " WHERE abs(", of->name);
    sql_add(&self->link.sql, "::numeric) > 9007199254740992 LIMIT 1"); /* 2^53 */
    SLEET_TRY(run_sql(self));
    if (!PQntuples(self->link.result)) *kinds = SMALL_INTEGERS;
    return SLEET_OK;
}

/* A view on the column forbids this, and the column then stays as it is. */
sleet_status postgres_table_retype(void *connection, table_column *column, value_kinds kinds) {
    postgres_sink *self = connection;
    value_kinds present;
    SLEET_TRY(kinds_present(self, column, &present));
    const column_type *type = type_for(kinds | present);
    sql_text *sql = &self->link.sql;
    sql_add(sql, "SAVEPOINT retyping");
    if (strcmp(type->name, column->type) != 0) {
        add_table(self, "; ALTER TABLE ");
        sql_add_name(sql, " ALTER ", column->name);
        sql_add(sql, " TYPE %s", type->name);
        sql_add_name(sql, " USING ", column->name);
        sql_add(sql, "::text::%s", type->name); /* a double cast straight to numeric is rounded */
    }
    add_comment(self, column->name, kinds);

    const sleet_status status = run_sql(self);
    if (status != SLEET_OK && status != SLEET_ERR_INVALID) return status;
    if (status == SLEET_OK) {
        column->type = type->name;
        column->holds = type->holds;
    } else if (!column->holds) {
        column->holds = ANYTHING;
    }
    sql_add(sql, "%sRELEASE retyping", status == SLEET_OK ? "" : "ROLLBACK TO retyping; ");
    return run_sql(self);
}
