#include "row_text.h"

/* Room for any cell without data of its own, and for the delimiter after it. A writer may also
 * touch a few bytes past its end. */
enum { PLAIN_CELL_MAX = SLEET_NUMBER_TEXT_MAX + 1, OVERRUN_MAX = SLEET_NUMBER_TEXT_MAX };
_Static_assert((int)SLEET_TIME_TEXT_MAX <= (int)SLEET_NUMBER_TEXT_MAX, "a time fits in a cell");

/* Each put_ function writes at `at`, where room is reserved, and returns the end. */

/* Times */

/* A division by a constant is a multiplication, and tens of times faster on some processors. */
static inline uint64_t whole_units(uint64_t nanos, sleet_time_unit unit) {
    if (unit == SLEET_UNIT_MS) return nanos / SLEET_MILLIS(1);
    if (unit == SLEET_UNIT_S) return nanos / SLEET_SECONDS(1);
    return unit == SLEET_UNIT_US ? nanos / SLEET_MICROS(1) : nanos;
}

static inline char *put_epoch(sleet_time time, sleet_time_unit unit, char *at) {
    const uint64_t magnitude = time < 0 ? 0 - (uint64_t)time : (uint64_t)time;
    const uint64_t length = (uint64_t)sleet_time_unit_length(unit);
    const sleet_value whole = sleet_u64(whole_units(magnitude, unit));
    const uint64_t fraction = magnitude - whole.u64 * length;
    *at = '-';
    at += time < 0;
    at += sleet_number_format(&whole, at);
    if (!fraction) return at;

    /* With the unit added, the fraction keeps its leading zeros. The point then replaces the 1. */
    const sleet_value padded = sleet_u64(length + fraction);
    char *end = at + sleet_number_format(&padded, at);
    *at = '.';
    while (end[-1] == '0') end--;
    return end;
}

/* Rows come in order of time, so neighbours often share one, and its text can be copied. */
typedef struct time_writer {
    sleet_time_unit unit;
    sleet_time last;
    sleet_str last_text; /* in the output */
} time_writer;

static inline char *put_time(time_writer *times, sleet_time time, char *at) {
    if (time == times->last && times->last_text.data) {
        char text[SLEET_TIME_TEXT_MAX];
        memcpy(text, times->last_text.data, sizeof text);
        memcpy(at, text, sizeof text);
        return at + times->last_text.size;
    }
    char *const end =
        times->unit ? put_epoch(time, times->unit, at) : at + sleet_time_format(time, at);
    times->last = time;
    times->last_text = (sleet_str){at, (size_t)(end - at)};
    return end;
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
static inline bool copy_needs_quotes(sleet_str text, byte_vector delimiters, char *to) {
    static const uint64_t ones_then_zeros[] = {UINT64_MAX, UINT64_MAX, 0, 0};
    byte_vector found = {0}, bytes, marks, is_inside;
    for (size_t done = 0;; done += sizeof bytes) {
        memcpy(&bytes, text.data + done, sizeof bytes);
        memcpy(to + done, &bytes, sizeof bytes);
        marks = (bytes == delimiters) | (bytes == '"') | (bytes == '\n') | (bytes == '\r');
        if (text.size - done <= sizeof bytes) break;
        found |= marks;
    }
    memcpy(&is_inside, (const char *)ones_then_zeros + -text.size % sizeof bytes, sizeof bytes);
    found |= marks & is_inside;
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

/* Empty text is quoted, which tells it from a null. */
static inline char *put_text(const row_text *rows, sleet_str text, byte_vector delimiters,
                             char *at) {
    if (!text.size) return put_quoted(text, false, at);
    if (!rows->starts_plainly[(unsigned char)*text.data] && runs_as_formula(text)) {
        *at = '\'';
        return copy_needs_quotes(text, delimiters, at + 1) ? put_quoted(text, true, at)
                                                           : at + 1 + text.size;
    }
    return copy_needs_quotes(text, delimiters, at) ? put_quoted(text, false, at) : at + text.size;
}

__attribute__((noinline)) static char *put_hex(sleet_str bytes, char *at) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        *at++ = digits[(unsigned char)bytes.data[i] >> 4];
        *at++ = digits[bytes.data[i] & 15];
    }
    return at;
}

static inline char *put_plain_cell(time_writer *times, sleet_value cell, char *at) {
    /* Not a switch, whose one indirect jump is hard to predict. */
    if (cell.type == SLEET_F64) return at + sleet_number_format(&cell, at);
    if (cell.type == SLEET_TIME) return put_time(times, cell.time, at);
    if (cell.type == SLEET_NULL) return at;
    if (cell.type == SLEET_BOOL) return stpcpy(at, cell.u64 ? "true" : "false");
    return at + sleet_number_format(&cell, at);
}

/* Returns NULL if the cells have more than `text_bytes` of text. The batch comes by value, so that
 * the compiler knows that no write changes it. */
__attribute__((flatten, noinline)) static char *put_lines(const row_text *rows, sleet_batch batch,
                                                          size_t text_bytes, char *at) {
    const char delimiter = rows->style.delimiter;
    const byte_vector delimiters = (byte_vector){0} + (signed char)delimiter;
    time_writer times = {.unit = rows->style.time_unit};
    for (size_t row = 0; row < batch.count; row++) {
        char *const line = at;
        for (size_t i = 0; i < batch.width; i++) {
            const sleet_value cell = sleet_batch_get(&batch, sleet_batch_column(&batch, i), row);
            if (sleet_value_has_data(&cell)) {
                const sleet_str text = {cell.data, cell.size};
                if (__builtin_sub_overflow(text_bytes, text.size, &text_bytes)) return NULL;
                at = cell.type == SLEET_STRING ? put_text(rows, text, delimiters, at)
                                               : put_hex(text, at);
            } else {
                at = put_plain_cell(&times, cell, at);
            }
            *at++ = delimiter;
        }
        if (at == line + 1) at = stpcpy(line, "\"\"\n"); /* readers skip an empty line */
        at[-1] = '\n';
    }
    return at;
}

/* Text at most doubles. Cells that share their text have more of it than the batch does, and may
 * take another try with more room. */
static sleet_status append_csv(const row_text *rows, sleet_batch *batch, sleet_buffer *out) {
    SLEET_TRY(sleet_batch_reserve_text(batch, sizeof(byte_vector))); /* for copy_needs_quotes */
    const size_t plain_bytes = batch->count * batch->width * PLAIN_CELL_MAX + OVERRUN_MAX;
    for (size_t text_bytes = batch->text.size + SLEET_BATCH_TEXT / 4;; text_bytes *= 2) {
        SLEET_TRY(sleet_buffer_reserve(out, plain_bytes + 2 * text_bytes));
        const char *end = put_lines(rows, *batch, text_bytes, out->data + out->size);
        if (!end) continue;
        out->size = (size_t)(end - out->data);
        return SLEET_OK;
    }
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
    SLEET_TRY(sleet_buffer_reserve(out, name.size + PLAIN_CELL_MAX + OVERRUN_MAX));
    char *at = sleet_copy_short(out->data + out->size, name.data, name.size);
    const bool is_epoch = value.type == SLEET_TIME && rows->style.time_unit;
    if (is_epoch) at = put_epoch(value.time, rows->style.time_unit, at);
    out->size = (size_t)(at - out->data);
    return is_epoch ? SLEET_OK : sleet_value_to_json(&value, out);
}

__attribute__((flatten)) static sleet_status
append_json(const row_text *rows, const sleet_batch *given, sleet_buffer *out) {
    const sleet_batch batch = *given;
    for (size_t row = 0; row < batch.count; row++) {
        for (size_t i = 0; i < batch.width; i++) {
            const sleet_value value = sleet_batch_get(&batch, sleet_batch_column(&batch, i), row);
            if (value.type == SLEET_NULL && i >= rows->optional_from) continue;
            SLEET_TRY(append_member(rows, rows->member_names[i], value, out));
        }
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

/* The line protocol */

static sleet_status append_points(const row_text *rows, const sleet_batch *batch,
                                  sleet_buffer *out) {
    for (size_t row = 0; row < batch->count; row++) {
        sleet_batch_row(batch, row, rows->row);
        SLEET_TRY(sleet_point_write(rows->points, rows->row, out));
    }
    return SLEET_OK;
}

sleet_status row_text_init(row_text *rows, const sleet_file_sink_config *style,
                           const sleet_fields *fields, sleet_arena *arena) {
    *rows = (row_text){.style = *style, .fields = fields, .optional_from = fields->count};
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        rows->starts_plainly[byte] = style->raw || (byte >= '0' && byte != '=' && byte != '@');
    return style->format == SLEET_WRITE_CSV ? SLEET_OK : prepare_member_names(rows, arena);
}

sleet_status row_text_init_for(row_text *rows, const sleet_file_sink_config *style,
                               sleet_context *ctx) {
    const sleet_fields *fields = sleet_input_schema(ctx, 0)->fields;
    sleet_arena *arena = sleet_context_arena(ctx);
    if (style->format != SLEET_WRITE_INFLUX) return row_text_init(rows, style, fields, arena);
    *rows = (row_text){.style = *style,
                       .fields = fields,
                       .optional_from = fields->count,
                       .row = sleet_arena_alloc(arena, fields->count, sizeof *rows->row)};
    if (!rows->row) return SLEET_ERR_MEMORY;
    return sleet_point_writer_new(ctx, style->measurement, style->tags, &rows->points);
}

sleet_status row_text_encode(const void *config, sleet_batch *batch, sleet_buffer *out) {
    const row_text *rows = config;
    if (rows->style.format == SLEET_WRITE_INFLUX) return append_points(rows, batch, out);
    return rows->style.format == SLEET_WRITE_CSV ? append_csv(rows, batch, out)
                                                 : append_json(rows, batch, out);
}
