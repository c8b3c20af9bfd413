#include "row_text.h"

/* Room for any cell without data of its own. An epoch time is written as two numbers. */
enum { PLAIN_CELL_MAX = 2 * SLEET_NUMBER_TEXT_MAX };
_Static_assert((int)SLEET_TIME_TEXT_MAX <= (int)SLEET_NUMBER_TEXT_MAX, "a time fits in a cell");

/* Each put_ function writes at `at`, where room is reserved, and returns the end. */

/* Times */

static inline char *put_epoch(sleet_time time, uint64_t unit, char *at) {
    const uint64_t magnitude = time < 0 ? 0 - (uint64_t)time : (uint64_t)time;
    const sleet_value whole = sleet_u64(magnitude / unit);
    uint64_t fraction = magnitude % unit;
    *at = '-';
    at += time < 0;
    at += sleet_number_format(&whole, at);
    if (!fraction) return at;

    /* With the unit added, the fraction keeps its leading zeros, behind a 1 that the point hides.
     */
    const sleet_value padded = sleet_u64(unit + fraction);
    char *end = at + sleet_number_format(&padded, at);
    *at = '.';
    while (end[-1] == '0') end--;
    return end;
}

static inline char *put_time(const row_text *rows, sleet_time time, char *at) {
    return rows->time_unit ? put_epoch(time, rows->time_unit, at)
                           : at + sleet_time_format(time, at);
}

/* CSV */

__attribute__((noinline)) static bool runs_as_formula(sleet_str text) {
    while (text.size > 1 && *text.data == ' ') text.data++, text.size--;
    switch (*text.data) {
    case '=':
    case '@':
    case '\t':
    case '\r': return true;
    case '+':
    case '-': break;
    default: return false;
    }
    sleet_value number;
    return text.size > 1 && sleet_number_parse(text, &number) == SLEET_ERR_MALFORMED;
}

__attribute__((noinline)) static char *put_quoted(sleet_str text, bool guarded, char *at) {
    *at++ = '"';
    if (guarded) *at++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') *at++ = '"';
        *at++ = text.data[i];
    }
    *at++ = '"';
    return at;
}

/* The compiler turns operations on this type into the processor's vector instructions. */
typedef signed char byte_vector __attribute__((vector_size(16)));

/* Copies the text 16 bytes at a time, and says whether it needs quotes. It reads and writes up to
 * a vector past the end. */
static inline bool copy_needs_quotes(sleet_str text, char delimiter, char *to) {
    const byte_vector places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    byte_vector found = {0}, bytes;
    size_t done = 0;
    do {
        memcpy(&bytes, text.data + done, sizeof bytes);
        memcpy(to + done, &bytes, sizeof bytes);
        const size_t left = text.size - done;
        found |= ((bytes == (signed char)delimiter) | (bytes == '"') | (bytes == '\n') |
                  (bytes == '\r')) &
                 (places < (signed char)(left < sizeof bytes ? left : sizeof bytes));
    } while ((done += sizeof bytes) < text.size);
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

/* Empty text is quoted, which tells it from a null. */
static inline char *put_text(const row_text *rows, sleet_str text, char delimiter, char *at) {
    if (!text.size) return put_quoted(text, false, at);
    const bool guarded = !rows->starts_plainly[(unsigned char)*text.data] && runs_as_formula(text);
    if (guarded) *at = '\'';
    if (copy_needs_quotes(text, delimiter, at + guarded)) return put_quoted(text, guarded, at);
    return at + guarded + text.size;
}

static char *put_hex(sleet_str bytes, char *at) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        *at++ = digits[(unsigned char)bytes.data[i] >> 4];
        *at++ = digits[bytes.data[i] & 15];
    }
    return at;
}

__attribute__((noinline)) static char *put_rare_cell(sleet_value cell, char *at) {
    switch (cell.type) {
    case SLEET_BOOL: return stpcpy(at, cell.u64 ? "true" : "false");
    case SLEET_BINARY: return put_hex((sleet_str){cell.data, cell.size}, at);
    default: return at + sleet_number_format(&cell, at);
    }
}

static inline char *put_cell(const row_text *rows, const sleet_batch *batch, sleet_column column,
                             size_t row, char *at) {
    /* Not a switch, whose one indirect jump is hard to predict. */
    const sleet_type type = column.types[row];
    const uint64_t word = column.words[row];
    if (type == SLEET_STRING)
        return put_text(rows, sleet_batch_text(batch, word), rows->style.delimiter, at);
    if (type == SLEET_F64)
        return at + sleet_number_format(&(sleet_value){SLEET_F64, 0, {word}}, at);
    if (type == SLEET_TIME) return put_time(rows, (sleet_time)word, at);
    return type == SLEET_NULL ? at : put_rare_cell(sleet_batch_get(batch, column, row), at);
}

/* Cells may share their text, so the size of the batch's own would not do. */
static size_t text_in_cells(const sleet_batch *batch) {
    size_t bytes = 0;
    for (size_t i = 0; i < batch->width; i++) {
        const sleet_column cells = sleet_batch_column(batch, i);
        for (size_t row = 0; row < batch->count; row++)
            bytes += (cells.words[row] >> 32) * (cells.types[row] >= SLEET_STRING);
    }
    return bytes;
}

__attribute__((flatten)) static sleet_status append_csv(const row_text *rows, sleet_batch *given,
                                                        sleet_buffer *out) {
    SLEET_TRY(sleet_batch_reserve_text(given, sizeof(byte_vector))); /* for copy_needs_quotes */
    const sleet_batch batch = *given; /* so the compiler knows that no write changes it */
    const char delimiter = rows->style.delimiter;
    SLEET_TRY(sleet_buffer_reserve(out, batch.count * batch.width * PLAIN_CELL_MAX +
                                            2 * text_in_cells(&batch)));
    char *at = out->data + out->size;
    for (size_t row = 0; row < batch.count; row++) {
        char *const line = at;
        for (size_t i = 0; i < batch.width; i++) {
            at = put_cell(rows, &batch, sleet_batch_column(&batch, i), row, at);
            *at++ = delimiter;
        }
        if (at == line + 1) at = stpcpy(line, "\"\"\n"); /* readers skip an empty line */
        at[-1] = '\n';
    }
    out->size = (size_t)(at - out->data);
    return SLEET_OK;
}

sleet_status row_text_header(const row_text *rows, sleet_buffer *out) {
    if (rows->style.format != SLEET_WRITE_CSV) return SLEET_OK;
    sleet_batch names = {0};
    sleet_status status = sleet_batch_start(&names, rows->fields->count, 1);
    for (size_t i = 0; i < names.width && status == SLEET_OK; i++)
        status = sleet_batch_set(&names, sleet_batch_column(&names, i), 0,
                                 sleet_text(rows->fields->names[i]));
    names.count = 1;
    if (status == SLEET_OK) status = append_csv(rows, &names, out);
    sleet_batch_release(&names);
    return status;
}

/* JSON */

static inline sleet_status append_member(const row_text *rows, sleet_str name, sleet_value value,
                                         sleet_buffer *out) {
    SLEET_TRY(sleet_buffer_reserve(out, name.size + PLAIN_CELL_MAX));
    char *at = sleet_copy_short(out->data + out->size, name.data, name.size);
    const bool is_epoch = value.type == SLEET_TIME && rows->time_unit;
    if (is_epoch) at = put_epoch(value.time, rows->time_unit, at);
    out->size = (size_t)(at - out->data);
    return is_epoch ? SLEET_OK : sleet_value_to_json(&value, out);
}

__attribute__((flatten)) static sleet_status
append_json(const row_text *rows, const sleet_batch *given, sleet_buffer *out) {
    const sleet_batch batch = *given;
    for (size_t row = 0; row < batch.count; row++) {
        for (size_t i = 0; i < batch.width; i++)
            SLEET_TRY(append_member(rows, rows->member_names[i],
                                    sleet_batch_get(&batch, sleet_batch_column(&batch, i), row),
                                    out));
        SLEET_TRY(sleet_buffer_append(out, "}\n", 2));
    }
    return SLEET_OK;
}

static sleet_status prepare_member_names(row_text *rows, sleet_arena *arena) {
    rows->member_names = sleet_arena_alloc(arena, rows->fields->count, sizeof *rows->member_names);
    sleet_buffer quoted = {0};
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < rows->fields->count && !arena->exhausted; i++) {
        const sleet_value name = sleet_text(rows->fields->names[i]);
        quoted.size = 0;
        status = sleet_value_to_json(&name, &quoted);
        if (status != SLEET_OK) break;
        rows->member_names[i] = (sleet_str){
            sleet_arena_printf(arena, "%c%.*s:", i ? ',' : '{', (int)quoted.size, quoted.data),
            quoted.size + 2};
    }
    sleet_buffer_release(&quoted);
    return arena->exhausted ? SLEET_ERR_MEMORY : status;
}

sleet_status row_text_init(row_text *rows, const sleet_file_sink_config *style,
                           const sleet_fields *fields, sleet_arena *arena) {
    *rows = (row_text){.style = *style,
                       .fields = fields,
                       .time_unit = (uint64_t)sleet_time_unit_length(style->time_unit)};
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        rows->starts_plainly[byte] = style->raw || (byte >= '0' && byte != '=' && byte != '@');
    return style->format == SLEET_WRITE_CSV ? SLEET_OK : prepare_member_names(rows, arena);
}

sleet_status row_text_encode(const void *config, sleet_batch *batch, sleet_buffer *out) {
    const row_text *rows = config;
    return rows->style.format == SLEET_WRITE_CSV ? append_csv(rows, batch, out)
                                                 : append_json(rows, batch, out);
}
