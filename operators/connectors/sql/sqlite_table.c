/* The sink's own columns have no declared type, and so keep every value as it is. Any type would
 * convert some: INTEGER turns "007" into 7, and REAL rounds large integers. What such a column
 * holds is told by the values in it. A table is the sink's own if it is declared just as the sink
 * would: with its name in quotes, and with nothing but names for its columns. */
#include "sqlite_table.h"

/* SQLite stores bools as numbers, and times as text. */
enum { NUMBER_COLUMN = NUMBERS | BOOLS };

/* Prepares a query whose parameter is the table's name. */
static sleet_status ask_about_table(sqlite_sink *self, const char *query) {
    SLEET_TRY(sqlite_link_prepare(&self->link, query, &self->statement));
    return sqlite_link_check(
        &self->link, sqlite3_bind_text(self->statement, 1, self->target->table, -1, SQLITE_STATIC));
}

/* SLEET_END after the last row. */
static sleet_status next_row(sqlite_sink *self) {
    const int code = sqlite3_step(self->statement);
    return code == SQLITE_DONE ? SLEET_END : sqlite_link_check(&self->link, code);
}

static const char *text_at(const sqlite_sink *self, int column) {
    const char *text = (const char *)sqlite3_column_text(self->statement, column);
    return text ? text : "";
}

static sleet_status run_sql(sqlite_sink *self) {
    SLEET_TRY(sqlite_link_prepare(&self->link, sql_finish(&self->link.sql), &self->statement));
    return sqlite_link_check(&self->link, sqlite3_step(self->statement));
}

/* Zero until the column's values have been looked at. NULL when memory is out. */
static value_kinds *kinds_of_column(sqlite_sink *self, const char *name) {
    const sleet_values key = SLEET_VALUES(sleet_text(name));
    return sleet_table_insert(self->column_kinds, key, sleet_values_hash(key));
}

/* Reading */

static sleet_status read_traits(sqlite_sink *self, bool *is_own) {
    SLEET_TRY(ask_about_table(self,
                              "SELECT max(type = 'view'), max(type = 'trigger'),"
                              " max(sql GLOB 'CREATE TABLE \"*') AND NOT EXISTS (SELECT 1 FROM"
                              " pragma_table_info(?1) WHERE type <> '' OR \"notnull\" OR pk)"
                              " FROM sqlite_master WHERE tbl_name = ?1 COLLATE NOCASE"));
    SLEET_TRY(next_row(self));
    self->is_view = sqlite3_column_int(self->statement, 0);
    self->has_triggers = sqlite3_column_int(self->statement, 1);
    *is_own = sqlite3_column_int(self->statement, 2);
    return SLEET_OK;
}

/* The words by which SQLite gives a column INTEGER or REAL affinity. Such a column would keep text
 * that is no number, and count it as 0. */
static bool declares_numbers(const char *type) {
    return strcasestr(type, "INT") || strcasestr(type, "REAL") || strcasestr(type, "FLOA") ||
           strcasestr(type, "DOUB");
}

/* A stated type needs no help from the stored values, and a key takes any value. */
static bool takes_type_from_values(const sink_target *target, const char *name) {
    const size_t field = sleet_fields_index(target->shape.fields, name);
    return field == SLEET_NO_FIELD ||
           !(target->shape.rules[field].type || target->shape.rules[field].in_key);
}

/* The first row shows whether the table has its times as numbers or as text. */
static sleet_status note_form_of_times(sqlite_sink *self, sink_table *table) {
    const row_shape *shape = &self->target->shape;
    table_column *columns = (table_column *)table->noted_columns.data;
    for (size_t i = 0; i < table->noted_columns.size / sizeof *columns; i++) {
        const size_t field = sleet_fields_index(shape->fields, columns[i].name);
        if (field == SLEET_NO_FIELD || !shape->rules[field].is_time) continue;
        sql_add_name(&self->link.sql, "SELECT (SELECT ", columns[i].name);
        sql_add_name(&self->link.sql, " FROM ", self->target->table);
        sql_add(&self->link.sql, " LIMIT 1)");
        SLEET_TRY(run_sql(self));
        const int type = sqlite3_column_type(self->statement, 0);
        sqlite3_reset(self->statement);
        if (type != SQLITE_NULL)
            columns[i].holds = type == SQLITE_TEXT ? TIMES | STRINGS : NUMBER_COLUMN;
    }
    return SLEET_OK;
}

static sleet_status note_columns(sqlite_sink *self, sink_table *table, bool is_own) {
    SLEET_TRY(
        ask_about_table(self, "SELECT name, type, \"notnull\" OR pk FROM pragma_table_info(?1)"));
    sleet_status status;
    while ((status = next_row(self)) == SLEET_OK) {
        table_column column = {.name = text_at(self, 0),
                               .holds = ANYTHING,
                               .is_own = is_own,
                               .not_null = sqlite3_column_int(self->statement, 2)};
        if (declares_numbers(text_at(self, 1))) column.holds = ANYTHING & ~STRINGS;
        if (is_own && takes_type_from_values(self->target, column.name)) {
            const value_kinds *known = kinds_of_column(self, column.name);
            if (!known) return SLEET_ERR_MEMORY;
            column.holds = *known;
        }
        SLEET_TRY(table_note_column(table, column));
    }
    return status == SLEET_END ? SLEET_OK : status;
}

/* An INTEGER PRIMARY KEY has no index, so the primary key is listed by itself. */
static sleet_status note_keys(sqlite_sink *self, sink_table *table) {
    SLEET_TRY(ask_about_table(
        self,
        "SELECT k.name, c.name FROM pragma_index_list(?1) AS k, pragma_index_info(k.name) AS c"
        " WHERE k.\"unique\" AND NOT k.partial"
        " UNION ALL SELECT '', name FROM pragma_table_info(?1) WHERE pk ORDER BY 1"));
    sleet_status status;
    while ((status = next_row(self)) == SLEET_OK)
        SLEET_TRY(table_note_key(table, text_at(self, 0), text_at(self, 1)));
    return status == SLEET_END ? SLEET_OK : status;
}

sleet_status sqlite_table_describe(void *connection, sink_table *table) {
    bool is_own;
    SLEET_TRY(read_traits(connection, &is_own));
    SLEET_TRY(note_columns(connection, table, is_own));
    if (is_own) SLEET_TRY(note_form_of_times(connection, table));
    return note_keys(connection, table);
}

/* Altering */

sleet_status sqlite_table_create(void *connection, const value_kinds *kinds) {
    (void)kinds;
    sqlite_sink *self = connection;
    sql_text *sql = &self->link.sql;
    sql_add_name(sql, "CREATE TABLE ", self->target->table);
    for (size_t i = 0; i < self->target->shape.fields->count; i++)
        sql_add_name(sql, i ? ", " : " (", self->target->shape.fields->names[i]);
    sql_add(sql, ")");
    return run_sql(self);
}

sleet_status sqlite_table_add_column(void *connection, const char *name, value_kinds kinds) {
    (void)kinds;
    sqlite_sink *self = connection;
    sql_add_name(&self->link.sql, "ALTER TABLE ", self->target->table);
    sql_add_name(&self->link.sql, " ADD ", name);
    return run_sql(self);
}

/* A column is one of numbers if most of its first values are numbers: those that are stored, or
 * else those that are about to be. */
sleet_status sqlite_table_retype(void *connection, table_column *column, value_kinds kinds) {
    sqlite_sink *self = connection;
    sql_text *sql = &self->link.sql;
    sql_add_name(sql, "SELECT avg(typeof(v) IN ('integer', 'real')) FROM (SELECT ", column->name);
    sql_add_name(sql, " AS v FROM ", self->target->table);
    sql_add_name(sql, " WHERE ", column->name);
    sql_add(sql, " IS NOT NULL LIMIT 1000)");
    SLEET_TRY(run_sql(self));
    const bool is_empty = sqlite3_column_type(self->statement, 0) == SQLITE_NULL;
    const bool of_numbers =
        is_empty ? kinds & NUMBER_COLUMN : sqlite3_column_double(self->statement, 0) >= 0.5;
    sqlite3_reset(self->statement);

    value_kinds *known = kinds_of_column(self, column->name);
    if (!known) return SLEET_ERR_MEMORY;
    column->holds = *known = of_numbers ? NUMBER_COLUMN : ANYTHING;
    return SLEET_OK;
}
