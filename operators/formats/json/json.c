/* The JSON format. Numbers are kept as digits, so that 64-bit integers stay exact. */
#include "operators/formats/reader.h"
#include "operators/formats/text.h"
#include "scanner.h"

#include <sleet/json.h>

/* Sensors send a lone value as their display would show it: -05.5, 1 013, 12,5, ON or Battery Mode.
 * Brackets and quotes are signs of broken JSON instead. */
static bool is_bare_cell(sleet_str text) {
    for (size_t i = 0; i < text.size; i++)
        if ((uint8_t)text.data[i] < ' ' || strchr("{}[]\"", text.data[i])) return false;
    return text.size && !str_is(text, "true") && !str_is(text, "false") && !str_is(text, "null");
}

/* In a file, a line of words is more likely a logger's remark than a reading. */
static bool may_be_reading(const sleet_record_reader *reader, sleet_str text) {
    return !reader->source->is_file || is_digit(text.data[0]) || strchr("+-.", text.data[0]) ||
           str_is(text, "NaN") || str_is(text, "Infinity");
}

static sleet_status parse_json(void *state, sleet_str bytes, sleet_record_reader *reader,
                               sleet_error *err) {
    sleet_str text = text_strip(bytes);
    /* An array with one value a line leaves a comma after each. */
    if (text.size > 1 && text.data[text.size - 1] == ',') text.size--;
    if (is_bare_cell(text) && may_be_reading(reader, text))
        return sleet_record_number(reader, text);

    const bool is_word = text.size && !json_opens(text.data[0]) && text.data[0] != '"';
    const sleet_status status = json_scan_text(&reader->tape, text, state, err);
    if (status != SLEET_OK || !is_word || reader->tape.tokens[0].kind != TOKEN_DIGITS)
        return status;
    return sleet_error_set(err, SLEET_ERR_MALFORMED, "it is a bare word");
}

static void close_json(void *state) {
    sleet_buffer_release(state);
}

const sleet_format sleet_json_format = {
    .name = "JSON",
    .state_size = sizeof(sleet_buffer),
    .parse = parse_json,
    .close = close_json,
};
