/* Searches whole files for the names of their metrics, while the job is planned. CSV is skimmed:
 * rows whose name is known are only cut into cells. Any others go through the record reader, so a
 * name counts only if its row is one that the job can read. */
#include "inputs.h"

#include "operators/formats/csv/heading.h"
#include "operators/formats/spelling.h"

#include <stdlib.h>

enum { NAME_BYTES_MAX = 255 }; /* a record with a longer one, or one of two lines, is set aside */

typedef struct metric_name {
    sleet_str text;
    struct metric_name *follower; /* what came next last time, and so is tried first */
} metric_name;

typedef struct name_search {
    cursor *cursor;
    const input_list *inputs;
    size_t field;
    bool can_skim;
    bool has_rows; /* the file in hand has given one */

    metric_name *last;
    size_t count;
    metric_name *sorted[SLEET_METRICS_MAX];
    metric_name names[SLEET_METRICS_MAX];
} name_search;

/* Where the name is among the sorted ones, or would be. */
static size_t place_of(const name_search *s, sleet_str text) {
    size_t begin = 0;
    for (size_t end = s->count; begin < end;) {
        const size_t middle = begin + (end - begin) / 2;
        if (str_compare(s->sorted[middle]->text, text) < 0)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

static bool is_known(name_search *s, sleet_str text) {
    if (!s->last) return false;
    if (!str_equal(s->last->follower->text, text)) {
        const size_t at = place_of(s, text);
        if (at == s->count || !str_equal(s->sorted[at]->text, text)) return false;
        s->last->follower = s->sorted[at];
    }
    s->last = s->last->follower;
    return true;
}

static sleet_status add_name(name_search *s, sleet_str text) {
    sleet_context *ctx = s->cursor->ctx;
    if (s->count == SLEET_METRICS_MAX)
        return sleet_fail(
            ctx, SLEET_ERR_INVALID,
            "the metric has more than %d names by %s, too many for a column each; set "
            "`layout` to long, or list the ones to keep in `metrics`",
            SLEET_METRICS_MAX, s->cursor->file->path);
    const char *copy =
        sleet_arena_printf(sleet_context_arena(ctx), "%.*s", (int)text.size, text.data);
    if (!copy) return SLEET_ERR_MEMORY;
    const size_t at = place_of(s, text);
    memmove(s->sorted + at + 1, s->sorted + at, (s->count - at) * sizeof *s->sorted);
    s->sorted[at] = s->last = &s->names[s->count++];
    *s->last = (metric_name){{copy, text.size}, s->last};
    return SLEET_OK;
}

static sleet_status take_names(void *state, const sleet_batch *rows) {
    name_search *s = state;
    s->has_rows = true;
    for (size_t row = 0; row < rows->count; row++) {
        const sleet_value name = sleet_batch_get(rows, sleet_batch_column(rows, s->field), row);
        if (name.type != SLEET_STRING || !name.size || name.size > NAME_BYTES_MAX) continue;
        const sleet_str text = {name.data, name.size};
        if (is_known(s, text) || memchr(text.data, '\0', text.size) ||
            memchr(text.data, '\n', text.size))
            continue;
        SLEET_TRY(add_name(s, text));
    }
    return SLEET_OK;
}

/* Passes the next rows if all have known names. */
static bool skim(name_search *s) {
    cursor *c = s->cursor;
    input_file *file = c->file;
    if (!s->can_skim || !s->has_rows || !c->buffer.text.bytes.size || file->skipping ||
        file->source.dialect.shown & DIALECT_NO_ROW_YET)
        return false;
    size_t skipped;
    const csv_layout layout = heading_row_layout(file->layout, &file->source.dialect, &skipped);
    csv_rows *rows = &c->rows;
    csv_scan_rows(rows, &c->buffer.text, &layout, CSV_ROWS_MAX, SIZE_MAX);
    const sleet_str *cells = rows->cells + skipped + layout.cells[s->field];
    for (size_t row = 0; row < rows->count; row++)
        if (!is_known(s, cells[row * layout.width])) return false;
    file->line += rows->lines;
    read_buffer_consume(&c->buffer, rows->size);
    return rows->records > 0;
}

static sleet_status search_file(name_search *s, input_file *file) {
    cursor *c = s->cursor;
    const bool is_given = file->given && file->given[s->field].type != SLEET_NULL;
    s->has_rows = false;
    sleet_status status = cursor_move(c, file);
    while (status == SLEET_OK && !file->sniffed) status = cursor_sniff(c);
    while (status == SLEET_OK && !(is_given && s->has_rows))
        if (!skim(s)) status = cursor_read(c, UINT64_MAX);
    content_leave(&c->content);
    c->file = NULL;
    return status == SLEET_END ? SLEET_OK : status;
}

static sleet_status refuse_nameless(const name_search *s) {
    const char *fault = s->cursor->records->first_fault.message;
    if (fault[0])
        return sleet_fail(s->cursor->ctx, SLEET_ERR_INVALID,
                          "no record can be read, so the metrics are not known: %s", fault);
    return sleet_fail(
        s->cursor->ctx, SLEET_ERR_INVALID,
        "%s has no record that names a metric; list them in `metrics`, or set `layout` to long",
        s->inputs->pattern.text);
}

static sleet_status search_files(name_search *s, const sleet_record_rules *long_rules) {
    cursor *c = s->cursor;
    sleet_record_reader *reader;
    SLEET_TRY(reader_new_for_plan(c->ctx, long_rules, c->config->format, &reader));
    SLEET_TRY(cursor_take_reader(c, s->inputs, reader));
    s->field = reader->metric_field;
    s->can_skim = !c->config->format && !long_rules->values;
    reader->diversion = (row_diversion){take_names, s, .times_only = s->can_skim};
    for (size_t i = 0; i < s->inputs->paths.count; i++) {
        const char *path = s->inputs->paths.names[i];
        input_file *file;
        SLEET_TRY(input_file_new(c->ctx, s->inputs, path, path, &file));
        const sleet_status status = search_file(s, file);
        input_file_free(file);
        SLEET_TRY(status);
    }
    return s->count ? SLEET_OK : refuse_nameless(s);
}

/* A job keeps its columns though the files that gave them have been deleted. */
static sleet_status recall_names(name_search *s, const char *setting) {
    const char *at = sleet_saved_setting(s->cursor->ctx, setting);
    for (size_t size; at && *at && s->count < SLEET_METRICS_MAX; at += size ? size : 1) {
        size = strcspn(at, "\n");
        if (size) SLEET_TRY(add_name(s, (sleet_str){at, size}));
    }
    return SLEET_OK;
}

static sleet_status search(sleet_context *ctx, const input_list *inputs, const char *setting,
                           const sleet_fields **out) {
    name_search s = {.inputs = inputs};
    sleet_record_rules long_rules = inputs->rules;
    long_rules.layout = SLEET_LAYOUT_LONG;
    SLEET_TRY(cursor_new(ctx, INPUT_FILES, &s.cursor));
    sleet_status status = recall_names(&s, setting);
    if (status == SLEET_OK) status = search_files(&s, &long_rules);
    cursor_free(s.cursor);
    SLEET_TRY(status);
    const char *names[SLEET_METRICS_MAX];
    for (size_t i = 0; i < s.count; i++) names[i] = s.sorted[i]->text.data;
    *out = sleet_arena_fields(sleet_context_arena(ctx), &(sleet_fields){names, s.count});
    return *out ? SLEET_OK : SLEET_ERR_MEMORY;
}

sleet_status inputs_find_metrics(sleet_context *ctx, input_list *inputs) {
    char columns[1024];
    const char *question = sleet_arena_printf(
        sleet_context_arena(ctx), "metrics of %s in %s, read as %s", sleet_component_name(ctx),
        inputs->pattern.text, sleet_fields_format(inputs->columns, columns, sizeof columns));
    const char *setting = sleet_arena_printf(
        sleet_context_arena(ctx), "metrics named by %s",
        inputs->columns->names[sleet_fields_index(inputs->rules.fields, inputs->rules.metric)]);
    if (!question || !setting) return SLEET_ERR_MEMORY;
    const sleet_fields *names = sleet_finding(ctx, question);
    if (!names) {
        SLEET_TRY(search(ctx, inputs, setting, &names));
        SLEET_TRY(sleet_declare_finding(ctx, question, names));
    }
    inputs->rules.metrics = names;
    return sleet_declare_list(ctx, setting, names);
}
