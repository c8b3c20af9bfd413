#include "loader.h"

static sleet_status run(sink_loader *self, const char *sql) {
    return self->table.driver->execute(self->table.connection, sql, NULL, 0, NULL);
}

/* Refusals */

static sleet_status report(sink_loader *self, size_t index, bool is_cell, char *reason) {
    reason[sleet_utf8_prefix((sleet_str){reason, strlen(reason)})] = '\0';
    const row_notes *notes = &self->rows.notes[index];
    SLEET_TRY(rows_reread(self->batch, notes, self->rows.width, self->original));
    return self->refused(
        self->owner, &(load_refusal){{self->original, self->rows.width}, notes, reason, is_cell});
}

/* Conflicts say nothing against the set-up: a backfill that is run twice has nothing else. */
static sleet_status refuse_row(sink_loader *self, size_t index) {
    if (self->cause != REFUSED_CONFLICT)
        SLEET_TRY(sleet_refusals_note_refused(&self->refusals, self->reason.message,
                                              &self->table.target->err));
    sleet_error detail;
    sleet_error_set(&detail, SLEET_NACK, "the database refused it: %s", self->reason.message);
    return report(self, index, false, detail.message);
}

static sleet_status refuse_cell(sink_loader *self, size_t index, size_t field) {
    rows_at(self->rows, index)[field] = sleet_null();
    if (self->rows.notes[index].was_partial) return SLEET_OK;
    sleet_error detail;
    sleet_error_set(&detail, SLEET_NACK, "\"%s\" does not fit its column, and is left null: %s",
                    self->table.target->shape.fields->names[field], self->reason.message);
    return report(self, index, true, detail.message);
}

static bool may_be_null(const sink_loader *self, size_t field) {
    const table_column *column = &self->table.columns[field];
    return !column->not_null && !column->in_key && !self->table.target->shape.rules[field].in_key;
}

/* Cells, as far as they can be judged without the database */

static void spell_as_text(sleet_value *cell, sleet_arena *arena) {
    if (cell->type == SLEET_NULL || sleet_value_has_data(cell)) return;
    char scratch[SLEET_NUMBER_TEXT_MAX];
    const sleet_str text = sleet_store_spell(cell, scratch);
    *cell = sleet_string(sleet_arena_copy(arena, text.data, text.size), text.size);
}

/* A cell that the row cannot do without stays as it is, and the database judges the whole row. */
static sleet_status fit_cells(sink_loader *self, size_t field) {
    const table_column *column = &self->table.columns[field];
    const sleet_column_type type = self->table.target->shape.rules[field].type;
    const value_kinds stated = kinds_of_type(type);
    const number_spelling spelling = column->is_own ? USUAL_SPELLING : ANY_SPELLING;
    if (!type && column->holds == ANYTHING) return SLEET_OK;

    for (size_t i = 0; i < self->rows.count; i++) {
        sleet_value *cell = &rows_at(self->rows, i)[field];
        if (type == SLEET_COLUMN_TEXT) spell_as_text(cell, &self->table.arena);
        if (self->table.arena.exhausted) return SLEET_ERR_MEMORY;
        const bool is_as_stated = kind_convert(cell, stated, ANY_SPELLING);
        if (is_as_stated && kind_convert(cell, column->holds, spelling)) continue;
        if (!may_be_null(self, field)) continue;
        sleet_error_set(&self->reason, SLEET_NACK, "it holds %s",
                        kinds_in_words(is_as_stated ? column->holds : stated));
        SLEET_TRY(refuse_cell(self, i, field));
    }
    return SLEET_OK;
}

/* Rows */

typedef enum insert_purpose { TO_KEEP, TO_TEST } insert_purpose;

/* Inserts all of the rows or, with SLEET_NACK and the reason, none. */
static sleet_status insert_all(sink_loader *self, sink_rows rows, insert_purpose purpose) {
    sink_target *target = self->table.target;
    target->deadline = sleet_deadline_after(self->timeout, target->deadline.cancel_fd);
    SLEET_TRY(run(self, "SAVEPOINT span"));
    const sleet_status status =
        self->table.driver->insert(self->table.connection, &self->table, rows, &self->cause);
    if (status != SLEET_OK && status != SLEET_NACK) return status;
    if (status == SLEET_NACK) self->reason = target->err;
    if (status == SLEET_NACK || purpose == TO_TEST) SLEET_TRY(run(self, "ROLLBACK TO span"));
    SLEET_TRY(run(self, "RELEASE span"));
    return status;
}

static sleet_status test_values(sink_loader *self, bool *fit) {
    const sink_rows trial = {self->trial, &(row_notes){0}, self->rows.width, 1};
    const sleet_status status = insert_all(self, trial, TO_TEST);
    *fit = status != SLEET_NACK || self->cause != REFUSED_VALUE;
    return status == SLEET_NACK ? SLEET_OK : status;
}

/* A database does not say which value it could not take. So the row is tried with only the cells
 * that it needs, and then with each of the others in turn. */
static sleet_status refuse_bad_cells(sink_loader *self, size_t index, bool *found) {
    const sleet_value *row = rows_at(self->rows, index);
    const sleet_error reason = self->reason;
    for (size_t i = 0; i < self->rows.width; i++)
        self->trial[i] = may_be_null(self, i) ? sleet_null() : row[i];
    bool needed_cells_fit, fit;
    SLEET_TRY(test_values(self, &needed_cells_fit));

    for (size_t i = 0; needed_cells_fit && i < self->rows.width; i++) {
        if (!may_be_null(self, i) || row[i].type == SLEET_NULL) continue;
        self->trial[i] = row[i];
        SLEET_TRY(test_values(self, &fit));
        self->trial[i] = sleet_null();
        if (!fit) SLEET_TRY(refuse_cell(self, index, i));
        *found |= !fit;
    }
    self->reason = reason;
    self->cause = REFUSED_VALUE;
    return SLEET_OK;
}

/* Moves `*done` past the row, unless it is to be tried again without its bad cells. */
static sleet_status settle_refused(sink_loader *self, size_t *done) {
    bool mended = false;
    if (self->cause == REFUSED_VALUE) SLEET_TRY(refuse_bad_cells(self, *done, &mended));
    return mended ? SLEET_OK : refuse_row(self, (*done)++);
}

static sleet_status refuse_distinct(sink_loader *self, size_t index) {
    self->cause = REFUSED_CONFLICT;
    sleet_error_set(&self->reason, SLEET_NACK,
                    "the table's unique key cannot tell it from an earlier row");
    return refuse_row(self, index);
}

/* The run of rows that is tried halves at a refusal and doubles after a success, so a rare bad row
 * costs a few statements, and a batch of bad rows one each. */
static sleet_status insert_rows(sink_loader *self) {
    const sink_rows rows = self->rows;
    for (size_t done = 0, wanted = rows.count; done < rows.count;) {
        size_t span = 0;
        while (span < wanted && done + span < rows.count && !rows.notes[done + span].is_distinct)
            span++;
        if (!span) {
            SLEET_TRY(refuse_distinct(self, done++));
            continue;
        }
        const sleet_status status = insert_all(self, rows_slice(rows, done, span), TO_KEEP);
        if (status == SLEET_OK) {
            sleet_refusals_note_taken(&self->refusals, span);
            done += span;
            wanted = span * 2;
        } else if (status != SLEET_NACK) {
            return status;
        } else if (span > 1) {
            wanted = span / 2;
        } else {
            SLEET_TRY(settle_refused(self, &done));
        }
    }
    return SLEET_OK;
}

/* A checkpoint of layout 1 or 2 may have cut its list of fields short. */
static sleet_status unpack(sink_loader *self, sleet_buffer *batch, size_t width) {
    const sleet_status status = rows_unpack(batch, width, &self->storage, &self->rows);
    if (status == SLEET_OK || status == SLEET_ERR_MEMORY) return status;
    return sleet_error_set(&self->table.target->err, SLEET_ERR_STATE,
                           "an earlier release has left rows with other fields in the state "
                           "folder; run the job once with the fields that it had then");
}

sleet_status loader_load(sink_loader *loader, sleet_buffer *batch) {
    const size_t width = loader->table.target->shape.fields->count;
    SLEET_TRY(sleet_buffer_reserve(&loader->two_rows, 2 * width * sizeof *loader->original));
    loader->original = (sleet_value *)loader->two_rows.data;
    loader->trial = loader->original + width;
    loader->batch = batch;
    SLEET_TRY(unpack(loader, batch, width));
    SLEET_TRY(table_fit(&loader->table, loader->rows));
    for (size_t i = 0; i < width; i++) SLEET_TRY(fit_cells(loader, i));
    return insert_rows(loader);
}

void loader_release(sink_loader *loader) {
    table_release(&loader->table);
    rows_release(&loader->storage);
    sleet_buffer_release(&loader->two_rows);
}
