/* Reads InfluxDB's line protocol, in which each line is a point:
 *
 *     measurement,tag=a,tag=b field=1.5,field=7i,field="text",field=true 1710000000000000000 */
#include "operators/formats/reader.h"
#include "operators/formats/text.h"

typedef struct line_reader {
    tape *tape;
    sleet_str rest; /* of the line */
    const char *fault;
} line_reader;

static sleet_status refuse(line_reader *line, const char *fault) {
    line->fault = fault;
    return SLEET_ERR_MALFORMED;
}

/* Takes the text before the first of `stops`. A backslash escapes any of `escaped`, and before
 * anything else stands for itself. */
static sleet_status take_until(line_reader *line, const char *stops, const char *escaped,
                               sleet_str *out) {
    const char *text = line->rest.data;
    size_t size = 0, escapes = 0;
    for (; size < line->rest.size && !is_one_of(text[size], stops); size++)
        if (text[size] == '\\' && size + 1 < line->rest.size && is_one_of(text[size + 1], escaped))
            size++, escapes++;
    line->rest = str_after(line->rest, size);
    *out = (sleet_str){text, size - escapes};
    if (!escapes) return SLEET_OK;

    char *plain = tape_text(line->tape, out->size);
    if (!plain) return SLEET_ERR_MEMORY;
    out->data = plain;
    for (size_t i = 0; i < size; i++) {
        i += text[i] == '\\' && i + 1 < size && is_one_of(text[i + 1], escaped);
        *plain++ = text[i];
    }
    return SLEET_OK;
}

static sleet_status take_key(line_reader *line, sleet_str *key) {
    SLEET_TRY(take_until(line, ",= ", ",= ", key));
    if (key->size && str_take(&line->rest, "=")) return SLEET_OK;
    return refuse(line, "not line protocol: a tag or a field is not written as name=value");
}

static bool is_among(sleet_str word, const char *const words[5]) {
    for (size_t i = 0; i < 5; i++)
        if (str_is(word, words[i])) return true;
    return false;
}

static sleet_status add_bare_value(line_reader *line, sleet_str key, sleet_str word) {
    static const char *const trues[] = {"t", "T", "true", "True", "TRUE"};
    static const char *const falses[] = {"f", "F", "false", "False", "FALSE"};
    if (is_among(word, trues) || is_among(word, falses))
        return tape_add(line->tape, key, TOKEN_VALUE, sleet_bool(is_among(word, trues)));
    if (word.size > 1 && is_one_of(word.data[word.size - 1], "iu") &&
        is_digit(word.data[word.size - 2]))
        word.size--;
    return tape_add(line->tape, key, TOKEN_DIGITS, sleet_string(word.data, word.size));
}

static sleet_status read_field(line_reader *line) {
    sleet_str key, text;
    SLEET_TRY(take_key(line, &key));
    if (!str_take(&line->rest, "\"")) {
        SLEET_TRY(take_until(line, ", ", "", &text));
        return add_bare_value(line, key, text);
    }
    SLEET_TRY(take_until(line, "\"", "\"\\", &text));
    if (!str_take(&line->rest, "\"") || (line->rest.size && !is_one_of(line->rest.data[0], ", ")))
        return refuse(line, "not line protocol: a quote is not closed, or text follows it");
    return tape_add(line->tape, key, TOKEN_VALUE, sleet_string(text.data, text.size));
}

static sleet_status read_timestamp(line_reader *line) {
    const sleet_str stamp = str_trim(line->rest);
    if (stamp.size == 0) return SLEET_OK;
    for (size_t i = stamp.data[0] == '-'; i < stamp.size; i++)
        if (!is_digit(stamp.data[i]))
            return refuse(line, "not line protocol: what follows the fields is no timestamp");
    return tape_add_label(line->tape, str_of("ts"), stamp);
}

static sleet_status read_point(line_reader *line) {
    tape *t = line->tape;
    sleet_str key, text;
    SLEET_TRY(tape_add(t, str_of(""), TOKEN_MAP, sleet_null()));
    SLEET_TRY(take_until(line, ", ", ", ", &text));
    if (text.size == 0) return refuse(line, "not line protocol: it has no measurement");
    SLEET_TRY(tape_add_label(t, str_of("measurement"), text));
    while (str_take(&line->rest, ",")) {
        SLEET_TRY(take_key(line, &key));
        SLEET_TRY(take_until(line, ", ", ",= ", &text));
        SLEET_TRY(tape_add_label(t, key, text));
    }
    line->rest = str_trim(line->rest);
    if (line->rest.size == 0) return refuse(line, "not line protocol: it has no fields");
    do SLEET_TRY(read_field(line));
    while (str_take(&line->rest, ","));
    SLEET_TRY(read_timestamp(line));
    return tape_end(t);
}

/* A bad line becomes one damaged record, so that it costs no other. */
static sleet_status read_line(tape *t, sleet_str text) {
    if (text.size == 0 || text.data[0] == '#') return SLEET_OK;
    const size_t first = t->count;
    line_reader line = {.tape = t, .rest = text};
    const sleet_status status = read_point(&line);
    if (status != SLEET_ERR_MALFORMED) return status;
    t->count = first;
    t->depth = 0;
    return tape_add(t, str_of(""), TOKEN_DAMAGED, sleet_text(line.fault));
}

static sleet_status parse_points(void *state, sleet_str bytes, sleet_record_reader *reader,
                                 sleet_error *err) {
    (void)state, (void)err;
    while (bytes.size) {
        const char *end = memchr(bytes.data, '\n', bytes.size);
        const size_t size = end ? (size_t)(end - bytes.data) + 1 : bytes.size;
        SLEET_TRY(read_line(&reader->tape, text_strip(str_cut(bytes, size))));
        bytes = str_after(bytes, size);
    }
    return SLEET_OK;
}

const sleet_format sleet_influx_format = {.name = "line protocol", .parse = parse_points};
