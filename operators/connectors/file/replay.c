/* Reads a line again that was set aside. A CSV line goes by the header that its file has now. */
#include "cursor.h"

static sleet_status read_header(cursor *c, input_file *file) {
    sleet_record_reader *records = c->records;
    c->records = NULL;
    sleet_status status = cursor_move(c, file);
    if (status == SLEET_OK) status = cursor_rewind(c);
    while (status == SLEET_OK) status = cursor_read(c, UINT64_MAX);
    c->records = records;
    return status == SLEET_END || status == SLEET_AGAIN ? SLEET_OK : status;
}

/* The text is UTF-8 already, so it is put in the read buffer's place and not through it. */
static sleet_status take_line(cursor *c, input_file *file, const sleet_reject *reject) {
    sleet_arena arena = {0};
    char *padded = sleet_arena_alloc(&arena, reject->text.size + CSV_PADDING, 1);
    if (!padded) return SLEET_ERR_MEMORY;
    memcpy(padded, reject->text.data, reject->text.size);
    padded[reject->text.size] = '\n';
    c->file = file;
    c->buffer.text = (csv_text){.bytes = {padded, reject->text.size}, .last = true};
    file->line = reject->line > 1 ? reject->line - 1 : 1;
    file->skipping = false;

    sleet_status status = SLEET_OK;
    while (status == SLEET_OK && c->buffer.text.bytes.size)
        status = lines_take(c, SIZE_MAX, &(size_t){SLEET_BATCH_ROWS});
    c->file = NULL;
    sleet_arena_release(&arena);
    return status;
}

sleet_status cursor_replay(cursor *c, input_file *file, const sleet_reject *rejects, size_t count) {
    const bool is_csv = !c->config->format;
    if (is_csv && file && c->kind != INPUT_PIPE && !file->layout.width)
        SLEET_TRY(read_header(c, file));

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
    if (file && file->layout.width) return take_line(c, file, rejects);
    return reader_reject(c->records, "the header that names its cells is no longer there");
}
