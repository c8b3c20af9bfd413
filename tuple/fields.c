#include <sleet/fields.h>

#include <stdio.h>

sleet_status sleet_fields_check(const sleet_fields *fields, sleet_error *err) {
    const size_t count = sleet_fields_count(fields);
    if (count > SLEET_FIELDS_MAX)
        return sleet_error_set(err, SLEET_ERR_LIMIT, "there are %zu fields; the most is %d", count,
                               SLEET_FIELDS_MAX);
    for (size_t i = 0; i < count; i++) {
        const char *name = fields->names[i];
        if (!name || !*name)
            return sleet_error_set(err, SLEET_ERR_INVALID, "field %zu of %zu has no name", i + 1,
                                   count);
        if (sleet_fields_index(fields, name) < i)
            return sleet_error_set(err, SLEET_ERR_INVALID, "field \"%s\" is repeated", name);
    }
    return SLEET_OK;
}

const char *sleet_fields_name(const sleet_fields *fields, size_t index) {
    return index < sleet_fields_count(fields) ? fields->names[index] : NULL;
}

size_t sleet_fields_index(const sleet_fields *fields, const char *name) {
    if (!name) return SLEET_NO_FIELD;
    for (size_t i = 0; i < sleet_fields_count(fields); i++)
        if (fields->names[i] && strcmp(fields->names[i], name) == 0) return i;
    return SLEET_NO_FIELD;
}

bool sleet_fields_contains(const sleet_fields *fields, const char *name) {
    return sleet_fields_index(fields, name) != SLEET_NO_FIELD;
}

bool sleet_fields_equal(const sleet_fields *a, const sleet_fields *b) {
    const size_t count = sleet_fields_count(a);
    if (count != sleet_fields_count(b)) return false;
    for (size_t i = 0; i < count; i++)
        if (strcmp(a->names[i], b->names[i]) != 0) return false;
    return true;
}

sleet_status sleet_fields_resolve(const sleet_fields *fields, const sleet_fields *wanted,
                                  size_t *indices, sleet_error *err) {
    for (size_t i = 0; i < sleet_fields_count(wanted); i++) {
        const char *name = wanted->names[i];
        const size_t index = sleet_fields_index(fields, name);
        if (index == SLEET_NO_FIELD) {
            char choices[sizeof err->message / 2];
            return sleet_error_set(err, SLEET_ERR_NOT_FOUND, "no field \"%s\"; the fields are %s",
                                   name ? name : "",
                                   sleet_fields_format(fields, choices, sizeof choices));
        }
        if (indices) indices[i] = index;
    }
    return SLEET_OK;
}

sleet_status sleet_fields_select(const sleet_fields *fields, const sleet_fields *wanted,
                                 sleet_values values, sleet_value *out) {
    for (size_t i = 0; i < sleet_fields_count(wanted); i++) {
        const size_t index = sleet_fields_index(fields, wanted->names[i]);
        if (index >= values.count) return SLEET_ERR_NOT_FOUND;
        out[i] = values.items[index];
    }
    return SLEET_OK;
}

const char *sleet_fields_format(const sleet_fields *fields, char *text, size_t size) {
    static const char ellipsis[] = "...";
    const size_t count = sleet_fields_count(fields);
    size_t length = count ? 0 : (size_t)snprintf(text, size, "(none)");
    for (size_t i = 0; i < count && length < size; i++)
        length += (size_t)snprintf(text + length, size - length, "%s\"%s\"", i ? ", " : "",
                                   fields->names[i] ? fields->names[i] : "");
    if (length >= size && size >= sizeof ellipsis) {
        size_t cut = size - sizeof ellipsis;
        while (cut > 0 && (text[cut] & 0xc0) == 0x80) cut--; /* not inside a UTF-8 character */
        memcpy(text + cut, ellipsis, sizeof ellipsis);
    }
    return text;
}
