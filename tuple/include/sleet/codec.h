/* Values as msgpack: one flat array, with times as the timestamp extension. */
#ifndef SLEET_CODEC_H
#define SLEET_CODEC_H

#include <sleet/buffer.h>
#include <sleet/tuple.h>

SLEET_BEGIN_API

/* Appends the array. On failure `out` keeps its old size. */
sleet_status sleet_values_encode(sleet_values values, sleet_buffer *out);

/* Reads the array at the front of `bytes` into `out`, and moves `bytes` past it. Strings borrow
 * from the bytes. An integer becomes SLEET_I64 if it fits. On failure `bytes` stays as it was:
 * SLEET_ERR_MALFORMED if they are truncated or no array, SLEET_ERR_LIMIT for more than `capacity`
 * values, SLEET_ERR_TYPE for nesting or another extension, SLEET_ERR_RANGE for a time that does
 * not fit. No claimed length makes it allocate. */
sleet_status sleet_values_decode(sleet_str *bytes, sleet_value *out, size_t capacity,
                                 size_t *count);

/* The same for one value that stands alone. */
sleet_status sleet_value_decode(sleet_str *bytes, sleet_value *out);

/* A whole tuple with its fields and origin. Decoding gives what sleet_tuple_copy would, to be
 * freed with sleet_tuple_free, or SLEET_ERR_MALFORMED unless `bytes` is just one such tuple. Both
 * return SLEET_ERR_LIMIT past SLEET_TUPLE_BYTES_MAX or SLEET_FIELDS_MAX. */
sleet_status sleet_tuple_encode(const sleet_tuple *tuple, sleet_buffer *out);
sleet_status sleet_tuple_decode(sleet_str bytes, sleet_tuple **out);

SLEET_END_API
#endif
