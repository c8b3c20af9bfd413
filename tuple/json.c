#include <sleet/text.h>

#include <math.h>

static sleet_status put(sleet_buffer *out, const char *text) {
    return sleet_buffer_append(out, text, strlen(text));
}

static sleet_status put_hex(sleet_buffer *out, unsigned char byte) {
    static const char digits[] = "0123456789abcdef";
    const char pair[] = {digits[byte >> 4], digits[byte & 15]};
    return sleet_buffer_append(out, pair, sizeof pair);
}

static sleet_status put_escape(sleet_buffer *out, unsigned char byte) {
    switch (byte) {
    case '"': return put(out, "\\\"");
    case '\\': return put(out, "\\\\");
    case '\n': return put(out, "\\n");
    case '\r': return put(out, "\\r");
    case '\t': return put(out, "\\t");
    default: SLEET_TRY(put(out, "\\u00")); return put_hex(out, byte);
    }
}

static sleet_status put_escaped(sleet_buffer *out, sleet_str valid) {
    size_t written = 0;
    for (size_t i = 0; i < valid.size; i++) {
        const unsigned char byte = (unsigned char)valid.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        SLEET_TRY(sleet_buffer_append(out, valid.data + written, i - written));
        SLEET_TRY(put_escape(out, byte));
        written = i + 1;
    }
    return sleet_buffer_append(out, valid.data + written, valid.size - written);
}

static sleet_status put_string(sleet_buffer *out, sleet_str text) {
    SLEET_TRY(put(out, "\""));
    while (text.size) {
        const size_t valid = sleet_utf8_prefix(text);
        SLEET_TRY(put_escaped(out, (sleet_str){text.data, valid}));
        if (valid == text.size) break;
        SLEET_TRY(put(out, "\xef\xbf\xbd"));
        text = (sleet_str){text.data + valid + 1, text.size - valid - 1};
    }
    return put(out, "\"");
}

static sleet_status put_binary(sleet_buffer *out, sleet_str bytes) {
    SLEET_TRY(put(out, "\""));
    for (size_t i = 0; i < bytes.size; i++) SLEET_TRY(put_hex(out, (unsigned char)bytes.data[i]));
    return put(out, "\"");
}

static sleet_status put_number(sleet_buffer *out, const sleet_value *number) {
    if (number->type == SLEET_F64 && !isfinite(number->f64)) return put(out, "null");
    SLEET_TRY(sleet_buffer_reserve(out, SLEET_NUMBER_TEXT_MAX));
    out->size += sleet_number_format(number, out->data + out->size);
    return SLEET_OK;
}

static sleet_status put_time(sleet_buffer *out, sleet_time time) {
    SLEET_TRY(put(out, "\""));
    SLEET_TRY(sleet_buffer_reserve(out, SLEET_TIME_TEXT_MAX));
    out->size += sleet_time_format(time, out->data + out->size);
    return put(out, "\"");
}

sleet_status sleet_value_to_json(const sleet_value *value, sleet_buffer *out) {
    if (value->size == UINT32_MAX) return SLEET_ERR_LIMIT;
    switch (value->type) {
    case SLEET_NULL: return put(out, "null");
    case SLEET_BOOL: return put(out, value->u64 ? "true" : "false");
    case SLEET_I64:
    case SLEET_U64:
    case SLEET_F64: return put_number(out, value);
    case SLEET_TIME: return put_time(out, value->time);
    case SLEET_STRING: return put_string(out, (sleet_str){value->data, value->size});
    case SLEET_BINARY: return put_binary(out, (sleet_str){value->data, value->size});
    }
    return SLEET_ERR_TYPE;
}

sleet_status sleet_values_to_json(const sleet_fields *fields, const sleet_value *values,
                                  sleet_buffer *out) {
    SLEET_TRY(put(out, "{"));
    for (size_t i = 0; i < sleet_fields_count(fields); i++) {
        if (i) SLEET_TRY(put(out, ","));
        SLEET_TRY(put_string(out, (sleet_str){fields->names[i], strlen(fields->names[i])}));
        SLEET_TRY(put(out, ":"));
        SLEET_TRY(sleet_value_to_json(&values[i], out));
    }
    return put(out, "}");
}
