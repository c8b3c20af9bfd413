#include "table.h"

#include "driver.h"
#include <inttypes.h>
#include <sleet/table.h>
#include <time.h>

/* The name of a unique key that the sink has made begins so. */
#define OWN_KEY "sleet_key_"

typedef struct key_column {
    const char *key_name, *column_name;
} key_column;

static size_t width_of(const sink_table *self) {
    return self->target->shape.fields->count;
}

static sleet_status run_sql(sink_table *self) {
    return self->driver->execute(self->connection, sql_finish(&self->sql), NULL, 0, NULL);
}

/* Reading the table */

sleet_status table_note_column(sink_table *table, table_column column) {
    column.name = sleet_arena_text(&table->arena, column.name);
    column.type = sleet_arena_text(&table->arena, column.type);
    if (table->arena.exhausted) return SLEET_ERR_MEMORY;
    return sleet_buffer_append(&table->noted_columns, &column, sizeof column);
}

sleet_status table_note_key(sink_table *table, const char *key_name, const char *column_name) {
    const key_column noted = {sleet_arena_text(&table->arena, key_name),
                              sleet_arena_text(&table->arena, column_name)};
    if (table->arena.exhausted) return SLEET_ERR_MEMORY;
    return sleet_buffer_append(&table->noted_keys, &noted, sizeof noted);
}

/* What suits a field whose values are still to come. Both databases know these names. */
static const char *likely_type(const field_rules *rules) {
    if (rules->type == SLEET_COLUMN_BOOL) return "boolean";
    if (rules->type == SLEET_COLUMN_NUMBER) return "double precision";
    if (rules->is_time) return "timestamptz";
    return rules->type || rules->in_key || rules->is_added ? "text" : "double precision";
}

/* `lack` says which column a user's table lacks first. */
static sleet_status advise_altering(sink_table *self, const sleet_error *lack) {
    const sink_target *target = self->target;
    for (size_t i = 0; i < width_of(self); i++) {
        if (self->columns[i].name) continue;
        sql_add_table(&self->sql, " ALTER TABLE ", target->table, self->driver->schemas, NULL);
        sql_add_name(&self->sql, " ADD COLUMN ", target->shape.fields->names[i]);
        sql_add(&self->sql, " %s;", likely_type(&target->shape.rules[i]));
    }
    const char *statements = sql_finish(&self->sql);
    if (!statements) return SLEET_ERR_MEMORY;
    return sleet_error_set(&self->target->err, SLEET_ERR_INVALID,
                           "the table %s has %s. Sleet alters only the tables that it made, so run "
                           "this, with the types that the values need:%s",
                           target->table, lack->message, statements);
}

/* A field for which a table of the sink's own has no column is left without a name. */
static sleet_status match_columns(sink_table *self) {
    const table_column *noted = (const table_column *)self->noted_columns.data;
    const size_t count = self->noted_columns.size / sizeof *noted;
    const char **names = sleet_arena_alloc(&self->arena, count, sizeof *names);
    self->columns = sleet_arena_alloc(&self->arena, width_of(self), sizeof *self->columns);
    if (self->arena.exhausted) return SLEET_ERR_MEMORY;
    bool may_add = count == 0;
    for (size_t i = 0; i < count; i++) {
        names[i] = noted[i].name;
        may_add |= noted[i].is_own;
    }

    sleet_error lack = {""};
    for (size_t i = 0, at; count && i < width_of(self); i++) {
        const char *field = self->target->shape.fields->names[i];
        sleet_error *err = lack.message[0] ? NULL : &lack;
        if (sql_find_column(&(sleet_fields){names, count}, field, &at, err) == SLEET_OK)
            self->columns[i] = noted[at];
    }
    return may_add || !lack.message[0] ? SLEET_OK : advise_altering(self, &lack);
}

static bool has_column(const key_column *key, size_t size, const char *name) {
    for (size_t i = 0; name && i < size; i++)
        if (strcmp(key[i].column_name, name) == 0) return true;
    return false;
}

/* A key suits if it has all that identifies a row, and no column that the rows lack. */
static bool suits(const sink_table *self, const key_column *key, size_t size) {
    size_t matched = 0;
    for (size_t i = 0; i < width_of(self); i++) {
        const bool in_key = has_column(key, size, self->columns[i].name);
        if (self->target->shape.rules[i].in_key && !in_key) return false;
        matched += in_key;
    }
    return self->target->shape.has_key && matched == size;
}

static void choose_key(sink_table *self) {
    const key_column *noted = (const key_column *)self->noted_keys.data, *narrowest = NULL;
    const size_t count = self->noted_keys.size / sizeof *noted;
    size_t least = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(noted[end].key_name, noted[first].key_name) == 0) end++;
        if ((narrowest && least <= end - first) || !suits(self, noted + first, end - first))
            continue;
        narrowest = noted + first;
        least = end - first;
    }
    self->key_name = narrowest ? narrowest->key_name : NULL;
    self->merges = narrowest && self->target->on_conflict == SLEET_CONFLICT_MERGE;
    for (size_t i = 0; i < width_of(self); i++)
        self->columns[i].in_key = has_column(narrowest, least, self->columns[i].name);
}

static sleet_status read_table(sink_table *self) {
    sleet_arena_release(&self->arena);
    self->noted_columns.size = self->noted_keys.size = 0;
    SLEET_TRY(self->driver->describe(self->connection, self));
    SLEET_TRY(match_columns(self));
    choose_key(self);
    return SLEET_OK;
}

/* Columns and their types */

static kind_tally tally_of(sink_rows rows, size_t field) {
    kind_tally tally = {0};
    for (size_t i = 0; i < rows.count; i++) kind_tally_add(&tally, &rows_at(rows, i)[field]);
    return tally;
}

/* What a new column is for. A key's is text, since ids that are numbers so far need not stay so,
 * and a row cannot go in without its key. */
static value_kinds first_kinds(const sink_table *self, sink_rows rows, size_t field) {
    const field_rules *rules = &self->target->shape.rules[field];
    const kind_tally tally = tally_of(rows, field);
    if (rules->type == SLEET_COLUMN_NUMBER) return (tally.seen & NUMBERS) | SMALL_INTEGERS;
    if (rules->type == SLEET_COLUMN_BOOL) return BOOLS;
    if (rules->type == SLEET_COLUMN_TEXT) return STRINGS;
    const value_kinds kinds = kind_tally_prevailing(&tally);
    return rules->in_key && !rules->is_time && (kinds & (NUMBERS | BOOLS)) ? STRINGS : kinds;
}

/* Indexes share one namespace, and stay in it when their table is renamed to make way for a new
 * one. So the name is made of the time. */
static sleet_status create_key(sink_table *self) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    sql_add(&self->sql, "CREATE UNIQUE INDEX " OWN_KEY "%" PRIx64,
            (uint64_t)(SLEET_SECONDS(now.tv_sec) + now.tv_nsec));
    sql_add_table(&self->sql, " ON ", self->target->table, self->driver->schemas, NULL);
    const char *before = " (";
    for (size_t i = 0; i < width_of(self); i++) {
        if (!self->target->shape.rules[i].in_key) continue;
        sql_add_name(&self->sql, before, self->target->shape.fields->names[i]);
        before = ", ";
    }
    sql_add(&self->sql, ")");
    return run_sql(self);
}

static sleet_status create_table(sink_table *self, sink_rows rows) {
    value_kinds *kinds = sleet_arena_alloc(&self->arena, width_of(self), sizeof *kinds);
    if (!kinds) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < width_of(self); i++) kinds[i] = first_kinds(self, rows, i);
    SLEET_TRY(self->driver->create(self->connection, kinds));
    if (self->target->shape.has_key) SLEET_TRY(create_key(self));
    return read_table(self);
}

static sleet_status add_columns(sink_table *self, sink_rows rows) {
    bool added = false;
    for (size_t i = 0; i < width_of(self); i++) {
        if (self->columns[i].name) continue;
        if (self->target->shape.rules[i].in_key)
            return sleet_error_set(&self->target->err, SLEET_ERR_INVALID,
                                   "the table %s has no column \"%s\", which is the key or the "
                                   "time of these rows; write them to another table",
                                   self->target->table, self->target->shape.fields->names[i]);
        SLEET_TRY(self->driver->add_column(self->connection, self->target->shape.fields->names[i],
                                           first_kinds(self, rows, i)));
        added = true;
    }
    return added ? read_table(self) : SLEET_OK;
}

/* With times in the other form, PostgreSQL would refuse every row, and SQLite would mix the two. */
static sleet_status check_time_column(sink_table *self, const table_column *column) {
    const bool as_numbers = self->target->times_are_numbers;
    if (!column->holds || column->holds & (as_numbers ? NUMBERS : TIMES)) return SLEET_OK;
    return sleet_error_set(&self->target->err, SLEET_ERR_INVALID,
                           "in the table %s, \"%s\" holds %s, and these rows have %s there; write "
                           "their times as the table has them, or name another table",
                           self->target->table, column->name, kinds_in_words(column->holds),
                           as_numbers ? "numbers" : "times");
}

static sleet_status fit_column(sink_table *self, sink_rows rows, size_t field) {
    table_column *column = &self->columns[field];
    if (self->target->shape.rules[field].is_time) SLEET_TRY(check_time_column(self, column));
    if (self->target->shape.rules[field].type == SLEET_COLUMN_TEXT && column->holds &&
        !(column->holds & STRINGS))
        return sleet_error_set(&self->target->err, SLEET_ERR_INVALID,
                               "\"%s\" is stated to be text, but in the table %s it holds %s; "
                               "alter the column, or write to another table",
                               column->name, self->target->table, kinds_in_words(column->holds));

    value_kinds kinds = 0;
    if (!column->holds)
        kinds = first_kinds(self, rows, field);
    else if (column->is_own && (column->holds & NUMBERS) && (NUMBERS & ~column->holds))
        kinds = tally_of(rows, field).seen & NUMBERS;
    return kinds & ~column->holds ? self->driver->retype(self->connection, column, kinds)
                                  : SLEET_OK;
}

/* The key */

/* Rounds to the nearest multiple, and a half to the even one, as PostgreSQL does. */
static int64_t steps_in(sleet_time time, sleet_duration step) {
    const int64_t below = time / step - (time % step < 0), rest = (time % step + step) % step;
    return below + (2 * rest > step || (2 * rest == step && below % 2));
}

typedef struct key_history {
    uint32_t versions;
    size_t last_row;
} key_history;

/* Writes the row's key as the table will store it, and returns its size. A key with a null in it
 * equals no other, and is given as none. */
static size_t stored_key(const sink_table *self, const sleet_value *row, sleet_value *key) {
    size_t size = 0;
    for (size_t i = 0; i < width_of(self); i++) {
        if (!self->columns[i].in_key) continue;
        if (row[i].type == SLEET_NULL) return 0;
        key[size++] = row[i].type == SLEET_TIME
                          ? sleet_timestamp(steps_in(row[i].time, self->driver->time_step))
                          : row[i];
    }
    return size;
}

static bool have_one_key(const sink_table *self, const sleet_value *a, const sleet_value *b) {
    for (size_t i = 0; i < width_of(self); i++)
        if (self->columns[i].in_key && !sleet_value_equal(&a[i], &b[i])) return false;
    return true;
}

/* Two rows are also distinct if only the rounding of their times gives them one key. */
static sleet_status number_versions(sink_table *self, sink_rows rows, sleet_table *seen) {
    sleet_value *values = sleet_arena_alloc(&self->arena, width_of(self), sizeof *values);
    if (!values) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < rows.count; i++) {
        const sleet_values key = {values, stored_key(self, rows_at(rows, i), values)};
        rows.notes[i].version = 0;
        if (!key.count) continue;
        key_history *history = sleet_table_insert(seen, key, sleet_values_hash(key));
        if (!history) return SLEET_ERR_MEMORY;
        rows.notes[i].version = history->versions++;
        if (rows.notes[i].version &&
            !have_one_key(self, rows_at(rows, i), rows_at(rows, history->last_row)))
            rows.notes[i].is_distinct = true;
        else
            history->last_row = i;
    }
    return SLEET_OK;
}

static bool key_has_added_field(const sink_table *self) {
    for (size_t i = 0; i < width_of(self); i++)
        if (self->columns[i].in_key && self->target->shape.rules[i].is_added) return true;
    return false;
}

static sleet_status find_distinct_rows(sink_table *self, sink_rows rows, bool *found) {
    *found = false;
    if (!self->key_name || key_has_added_field(self))
        for (size_t i = 0; i < rows.count; i++) rows.notes[i].is_distinct = false;
    if (!self->key_name) return SLEET_OK;

    sleet_table *seen;
    SLEET_TRY(sleet_table_new(sizeof(key_history), &seen));
    const sleet_status status = number_versions(self, rows, seen);
    sleet_table_free(seen);
    for (size_t i = 0; i < rows.count; i++) *found |= rows.notes[i].is_distinct;
    return status;
}

/* If key and time turn out not to identify a row, this drops a unique key that the sink made, so
 * that no row is lost. */
static sleet_status fit_key(sink_table *self, sink_rows rows) {
    if (self->target->shape.key_is_stated && !self->key_name)
        return sleet_error_set(&self->target->err, SLEET_ERR_INVALID,
                               "the table %s has no unique key on `key` and the event time, or "
                               "this user may not read and update it",
                               self->target->table);
    for (bool found;;) {
        SLEET_TRY(find_distinct_rows(self, rows, &found));
        if (!found || self->target->shape.key_is_stated ||
            strncmp(self->key_name, OWN_KEY, strlen(OWN_KEY)) != 0)
            return SLEET_OK;
        sleet_log(self->target->task, SLEET_LOG_WARNING,
                  "distinct rows have the same key and time, so the table %s loses its unique key, "
                  "and rows are no longer merged",
                  self->target->table);
        sql_add_table(&self->sql, "DROP INDEX ", self->target->table, self->driver->schemas,
                      self->key_name);
        SLEET_TRY(run_sql(self));
        SLEET_TRY(read_table(self));
    }
}

sleet_status table_fit(sink_table *table, sink_rows rows) {
    SLEET_TRY(read_table(table));
    SLEET_TRY(table->noted_columns.size ? add_columns(table, rows) : create_table(table, rows));
    SLEET_TRY(fit_key(table, rows));
    for (size_t i = 0; i < width_of(table); i++) SLEET_TRY(fit_column(table, rows, i));
    return SLEET_OK;
}

/* Statements */

void table_add_into(const sink_table *table, sql_text *sql, const char *before, const char *alias) {
    sql_add_table(sql, before, table->target->table, table->driver->schemas, NULL);
    sql_add(sql, "%s", alias);
    for (size_t i = 0; i < width_of(table); i++)
        sql_add_name(sql, i ? ", " : " (", table->columns[i].name);
    sql_add(sql, ")");
}

static void add_assignment(sql_text *sql, const char *before, const char *column) {
    sql_add_name(sql, before, column);
    sql_add_name(sql, " = coalesce(excluded.", column);
    sql_add_name(sql, ", stored.", column);
    sql_add(sql, ")");
}

void table_add_merge(const sink_table *table, sql_text *sql) {
    const table_column *const end = table->columns + width_of(table);
    size_t keys = 0, others = 0;
    for (const table_column *column = table->columns; column < end; column++)
        if (column->in_key) sql_add_name(sql, keys++ ? ", " : " ON CONFLICT (", column->name);
    sql_add(sql, ") DO UPDATE SET ");
    for (const table_column *column = table->columns; column < end; column++)
        if (!column->in_key) add_assignment(sql, others++ ? ", " : "", column->name);
    /* With DO NOTHING, a row that is all key would look as if a trigger had dropped it. */
    if (!others) add_assignment(sql, "", table->columns->name);
}

void table_release(sink_table *table) {
    sleet_arena_release(&table->arena);
    sleet_buffer_release(&table->noted_columns);
    sleet_buffer_release(&table->noted_keys);
    sql_release(&table->sql);
}
