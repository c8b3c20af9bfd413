/* The text format: a payload is one cell. */
#include "text.h"

#include "json/scanner.h"

#include <sleet/record.h>

sleet_str text_strip(sleet_str bytes) {
    str_take(&bytes, "\ufeff");
    if (bytes.size && bytes.data[bytes.size - 1] == '\0') bytes.size--;
    while (bytes.size && json_is_space(bytes.data[0])) bytes = str_after(bytes, 1);
    while (bytes.size && json_is_space(bytes.data[bytes.size - 1])) bytes.size--;
    return bytes;
}

static sleet_status parse_text(void *state, sleet_str bytes, sleet_record_reader *reader,
                               sleet_error *err) {
    (void)state;
    const sleet_str text = text_strip(bytes);
    if (text.size == 0) return sleet_error_set(err, SLEET_ERR_MALFORMED, "it is blank");
    if (memchr(text.data, '\0', text.size))
        return sleet_error_set(err, SLEET_ERR_MALFORMED, "it holds a NUL byte");
    return sleet_record_value(reader, sleet_string(text.data, text.size));
}

const sleet_format sleet_text_format = {.name = "text", .parse = parse_text};
