#include "runtime/record.h"

#include <sleet/codec.h>

static bool fits(const sleet_value *value, char letter) {
    switch (letter) {
    case 'u': return value->type == SLEET_U64 || (value->type == SLEET_I64 && value->i64 >= 0);
    case 'i': return value->type == SLEET_I64;
    case 'f': return value->type == SLEET_F64;
    case 't': return value->type == SLEET_BOOL;
    case 's': return value->type == SLEET_STRING;
    default: return value->type == SLEET_BINARY;
    }
}

bool record_has_shape(sleet_values record, const char *shape) {
    if (record.count != strlen(shape)) return false;
    for (size_t i = 0; i < record.count; i++)
        if (!fits(&record.items[i], shape[i])) return false;
    return true;
}

sleet_status record_read(sleet_str *bytes, const char *shape, sleet_value *out) {
    size_t count;
    if (sleet_values_decode(bytes, out, strlen(shape), &count) != SLEET_OK)
        return SLEET_ERR_MALFORMED;
    return record_has_shape((sleet_values){out, count}, shape) ? SLEET_OK : SLEET_ERR_MALFORMED;
}
