#include "row_text.h"

/* Room for any cell without data of its own, and for the delimiter after it. */
enum { PLAIN_CELL_MAX = SLEET_NUMBER_TEXT_MAX + 1 };
_Static_assert((int)SLEET_TIME_TEXT_MAX <= (int)SLEET_NUMBER_TEXT_MAX, "a time fits in a cell");

/* Times */

static size_t format_epoch(sleet_time time, uint64_t unit, char text[SLEET_NUMBER_TEXT_MAX]) {
    const uint64_t magnitude = time < 0 ? 0 - (uint64_t)time : (uint64_t)time;
    const sleet_value whole = sleet_u64(magnitude / unit);
    char digits[SLEET_NUMBER_TEXT_MAX];
    const size_t digit_count = sleet_number_format(&whole, digits);

    char *at = text;
    if (time < 0) *at++ = '-';
    at = mempcpy(at, digits, digit_count);
    uint64_t fraction = magnitude % unit;
    if (fraction) *at++ = '.';
    while (fraction) {
        unit /= 10;
        *at++ = (char)('0' + fraction / unit);
        fraction %= unit;
    }
    return (size_t)(at - text);
}

__attribute__((noinline)) static void remember_time(row_text *rows, sleet_time time) {
    const uint64_t unit = (uint64_t)sleet_time_unit_length(rows->style.time_unit);
    rows->last_time.value = time;
    rows->last_time.size = unit ? format_epoch(time, unit, rows->last_time.text)
                                : sleet_time_format(time, rows->last_time.text);
}

/* Each put_ function writes at `at`, where room is reserved, and returns the end. */
static char *put_time(row_text *rows, sleet_time time, char *at) {
    if (time != rows->last_time.value) remember_time(rows, time);
    memcpy(at, rows->last_time.text, sizeof rows->last_time.text);
    return at + rows->last_time.size;
}

/* CSV */

static bool runs_as_formula(sleet_str text) {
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

static char *put_quoted(sleet_str text, bool guarded, char *at) {
    *at++ = '"';
    if (guarded) *at++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') *at++ = '"';
        *at++ = text.data[i];
    }
    *at++ = '"';
    return at;
}

/* Empty text is quoted, which tells it from a null. */
__attribute__((noinline)) static char *put_any_text(const row_text *rows, sleet_str text,
                                                    char *at) {
    if (!text.size) return put_quoted(text, false, at);
    const bool guarded = !rows->style.raw && runs_as_formula(text);
    *at = '\'';
    char *const copy = at + guarded;
    bool needs_quotes = false;
    for (size_t i = 0; i < text.size; i++) {
        const char byte = text.data[i];
        copy[i] = byte;
        needs_quotes |= rows->needs_quotes[(unsigned char)byte];
    }
    return needs_quotes ? put_quoted(text, guarded, at) : copy + text.size;
}

/* Whether a byte may need quotes. Quotes, line ends, tabs and commas all lie below '-'. */
static inline bool may_need_quotes(uint64_t word, char delimiter) {
    const uint64_t ones = UINT64_MAX / 255, other = word ^ ones * (uint8_t)delimiter;
    if ((word - ones * '-') & ~word & ones * 0x80) return true;
    return delimiter >= '-' && (other - ones) & ~other & ones * 0x80;
}

/* Copies `width` bytes from `offset` on, and returns them. */
static inline uint64_t copy_word(sleet_str text, size_t offset, size_t width, char *at) {
    uint64_t word = 0;
    memcpy(&word, text.data + offset, width);
    memcpy(at + offset, &word, width);
    return word;
}

static inline uint64_t copy_ends(sleet_str text, size_t width, char *at) {
    return copy_word(text, 0, width, at) | copy_word(text, text.size - width, width, at)
                                               << 8 * width;
}

/* Most text is a short name that begins with a letter or a digit. That takes no loop, whose
 * changing length the processor could not predict. */
static inline char *put_text(const row_text *rows, sleet_str text, char delimiter, char *at) {
    if (text.size < 2 || text.size > 16 || !rows->starts_plainly[(unsigned char)*text.data])
        return put_any_text(rows, text, at);
    bool doubtful;
    if (text.size > 8)
        doubtful = may_need_quotes(copy_word(text, 0, 8, at), delimiter) ||
                   may_need_quotes(copy_word(text, text.size - 8, 8, at), delimiter);
    else
        doubtful = may_need_quotes(text.size >= 4 ? copy_ends(text, 4, at)
                                                  : copy_ends(text, 2, at) * 0x100000001,
                                   delimiter);
    return doubtful ? put_any_text(rows, text, at) : at + text.size;
}

static char *put_hex(sleet_str bytes, char *at) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        *at++ = digits[(unsigned char)bytes.data[i] >> 4];
        *at++ = digits[bytes.data[i] & 15];
    }
    return at;
}

__attribute__((noinline)) static char *put_rare_cell(const sleet_value *cell, char *at) {
    switch (cell->type) {
    case SLEET_BOOL: return stpcpy(at, cell->u64 ? "true" : "false");
    case SLEET_I64:
    case SLEET_U64: return at + sleet_number_format(cell, at);
    case SLEET_BINARY: return put_hex((sleet_str){cell->data, cell->size}, at);
    default: return at;
    }
}

static char *put_cell(row_text *rows, const sleet_value *cell, char delimiter, char *at) {
    /* Not a switch, whose one indirect jump is hard to predict. */
    if (cell->type == SLEET_STRING)
        return put_text(rows, (sleet_str){cell->data, cell->size}, delimiter, at);
    if (cell->type == SLEET_F64) return at + sleet_number_format(cell, at);
    if (cell->type == SLEET_TIME) return put_time(rows, cell->time, at);
    return cell->type == SLEET_NULL ? at : put_rare_cell(cell, at);
}

/* Returns the end of the line. */
static inline char *put_line(row_text *rows, const sleet_value *cells, size_t count, char delimiter,
                             char *const line) {
    char *at = line;
    for (const sleet_value *cell = cells; cell < cells + count; cell++) {
        at = put_cell(rows, cell, delimiter, at);
        *at++ = delimiter;
    }
    if (at == line + 1) at = stpcpy(line, "\"\"\n"); /* readers skip an empty line */
    at[-1] = '\n';
    return at;
}

__attribute__((noinline, flatten)) static sleet_status
append_csv(row_text *rows, const sleet_tuple *in, size_t count, sleet_buffer *out) {
    const size_t width = rows->fields->count;
    const char delimiter = rows->style.delimiter;
    size_t data_bytes = 0;
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < width; i++) data_bytes += in[row].values[i].size;
    SLEET_TRY(sleet_buffer_reserve(out, count * width * PLAIN_CELL_MAX + 2 * data_bytes));

    char *at = out->data + out->size;
    for (size_t row = 0; row < count; row++)
        at = put_line(rows, in[row].values, width, delimiter, at);
    out->size = (size_t)(at - out->data);
    return SLEET_OK;
}

sleet_status row_text_header(const row_text *rows, sleet_buffer *out) {
    if (rows->style.format != SLEET_WRITE_CSV) return SLEET_OK;
    for (size_t i = 0; i < rows->fields->count; i++) {
        const sleet_str name = {rows->fields->names[i], strlen(rows->fields->names[i])};
        SLEET_TRY(sleet_buffer_reserve(out, PLAIN_CELL_MAX + 2 * name.size));
        char *const end = put_text(rows, name, rows->style.delimiter, out->data + out->size);
        *end = (char)(i + 1 < rows->fields->count ? rows->style.delimiter : '\n');
        out->size = (size_t)(end + 1 - out->data);
    }
    return SLEET_OK;
}

/* JSON */

static sleet_status append_member(row_text *rows, const sleet_value *value, sleet_buffer *out) {
    if (value->type != SLEET_TIME || rows->style.time_unit == SLEET_UNIT_DEFAULT)
        return sleet_value_to_json(value, out);
    SLEET_TRY(sleet_buffer_reserve(out, PLAIN_CELL_MAX));
    out->size = (size_t)(put_time(rows, value->time, out->data + out->size) - out->data);
    return SLEET_OK;
}

__attribute__((noinline)) static sleet_status append_json(row_text *rows, const sleet_value *values,
                                                          sleet_buffer *out) {
    for (size_t i = 0; i < rows->fields->count; i++) {
        SLEET_TRY(sleet_buffer_append(out, rows->member_names[i].data, rows->member_names[i].size));
        SLEET_TRY(append_member(rows, &values[i], out));
    }
    return sleet_buffer_append(out, "}\n", 2);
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
    *rows = (row_text){
        .style = *style,
        .fields = fields,
        .needs_quotes = {['"'] = true, ['\n'] = true, ['\r'] = true},
    };
    rows->needs_quotes[(unsigned char)style->delimiter] = true;
    for (unsigned byte = '0'; byte <= UINT8_MAX; byte++)
        rows->starts_plainly[byte] = byte != '=' && byte != '@';
    remember_time(rows, 0);
    return style->format == SLEET_WRITE_CSV ? SLEET_OK : prepare_member_names(rows, arena);
}

sleet_status row_text_append(row_text *rows, const sleet_tuple *in, size_t count,
                             sleet_buffer *out) {
    if (rows->style.format == SLEET_WRITE_CSV) return append_csv(rows, in, count, out);
    for (size_t i = 0; i < count; i++) SLEET_TRY(append_json(rows, in[i].values, out));
    return SLEET_OK;
}
