/* Reads a line again that was set aside. A CSV line goes by the header that now stands above its
 * place in its file, which may hold several tables. */
#include "cursor.h"

static bool has_met_table(const input_file *file) {
    return file->layout.width || file->source.dialect.shown & DIALECT_HEADER_DUE;
}

/* Reads the lines before this one without emitting them, and at least as far as a header. Rejects
 * come in the order of their lines as a rule, so all of a file's cost one pass. */
static sleet_status read_up_to(cursor *c, input_file *file, uint64_t line) {
    if (c->file != file) SLEET_TRY(cursor_move(c, file));
    if (file->line >= line) {
        file->layout.width = 0;
        SLEET_TRY(cursor_rewind(c));
    }
    reader_begin(c->records, &file->source, sleet_wall_time(c->ctx), c->kind != INPUT_FILES);
    c->records->sniffing = true;
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK && (file->line + 1 < line || !has_met_table(file))) {
        /* A line has at least one byte, so this reach never passes the one that is sought. */
        const size_t reach = file->line + 1 < line ? (size_t)(line - 1 - file->line) : 1;
        const csv_text *text = &c->buffer.text;
        status = text->bytes.size ? lines_take(c, reach, &(size_t){SLEET_BATCH_ROWS}) : SLEET_AGAIN;
        if (status == SLEET_AGAIN && !text->last) status = cursor_fill(c);
    }
    return status == SLEET_AGAIN ? SLEET_OK : status;
}

/* The text is UTF-8 already, so it is put in the read buffer's place and not through it. The cursor
 * is left where it was. */
static sleet_status take_line(cursor *c, const sleet_reject *reject) {
    sleet_arena arena = {0};
    char *padded = sleet_arena_alloc(&arena, reject->text.size + CSV_PADDING, 1);
    if (!padded) return SLEET_ERR_MEMORY;
    memcpy(padded, reject->text.data, reject->text.size);
    padded[reject->text.size] = '\n';
    input_file *file = c->file;
    const read_buffer buffer = c->buffer;
    const uint64_t line = file->line;
    const bool was_skipping = file->skipping;
    c->buffer.text = (csv_text){.bytes = {padded, reject->text.size}, .last = true};
    file->line = reject->line > 1 ? reject->line - 1 : 1;
    file->skipping = false;

    sleet_status status = SLEET_OK;
    while (status == SLEET_OK && c->buffer.text.bytes.size)
        status = lines_take(c, SIZE_MAX, &(size_t){SLEET_BATCH_ROWS});
    c->buffer = buffer;
    file->line = line;
    file->skipping = was_skipping;
    sleet_arena_release(&arena);
    return status;
}

sleet_status cursor_replay(cursor *c, input_file *file, const sleet_reject *rejects, size_t count) {
    const bool is_csv = !c->config->format;
    const bool has_lines = is_csv && file && c->kind != INPUT_PIPE;
    if (has_lines) SLEET_TRY(read_up_to(c, file, rejects->line));

    record_source source = {.name = rejects->source,
                            .dialect = {.previous = SLEET_TIME_MIN},
                            .clock = {SLEET_FOREVER, SLEET_TIME_MIN},
                            .newest = SLEET_TIME_MIN};
    if (file) source.dialect.shown = file->source.dialect.shown, source.given = file->given;
    reader_begin(c->records, &source, sleet_wall_time(c->ctx), c->kind != INPUT_FILES);
    c->records->sniffing = false;
    c->records->line = rejects->line;
    c->records->text = rejects->text;
    if (!is_csv)
        return payload_read(
            c->records,
            &(sleet_payload){.bytes = rejects->text, .again = rejects, .again_count = count});
    if (has_lines && has_met_table(file)) return take_line(c, rejects);
    return reader_reject(c->records, "the header that names its cells is no longer there");
}
