/* Whatever decodes must encode again to something equal. */
#include "fuzz/fuzz.h"
#include <sleet/codec.h>
#include <sleet/text.h>

enum { CAPACITY = 64 };

static void check_values(sleet_str bytes, sleet_buffer *buffer) {
    sleet_value first[CAPACITY], second[CAPACITY];
    sleet_values decoded = {first, 0}, again = {second, 0};
    if (sleet_values_decode(&bytes, first, CAPACITY, &decoded.count) != SLEET_OK) return;
    REQUIRE(sleet_values_encode(decoded, buffer) == SLEET_OK);
    sleet_str encoded = {buffer->data, buffer->size};
    REQUIRE(sleet_values_decode(&encoded, second, CAPACITY, &again.count) == SLEET_OK);
    REQUIRE(encoded.size == 0 && sleet_values_equal(decoded, again));
    REQUIRE(sleet_values_hash(decoded) == sleet_values_hash(again));
}

static void check_value(sleet_str bytes, sleet_buffer *buffer) {
    sleet_value value;
    if (sleet_value_decode(&bytes, &value) != SLEET_OK) return;
    REQUIRE(sleet_value_to_json(&value, buffer) == SLEET_OK);
    REQUIRE(sleet_utf8_prefix((sleet_str){buffer->data, buffer->size}) == buffer->size);
}

static void check_tuple(sleet_str bytes, sleet_buffer *buffer) {
    sleet_tuple *decoded, *again;
    if (sleet_tuple_decode(bytes, &decoded) != SLEET_OK) return;
    REQUIRE(sleet_tuple_encode(decoded, buffer) == SLEET_OK);
    REQUIRE(sleet_tuple_decode((sleet_str){buffer->data, buffer->size}, &again) == SLEET_OK);
    REQUIRE(sleet_tuple_equal(decoded, again));
    sleet_tuple_free(decoded);
    sleet_tuple_free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const sleet_str bytes = {(const char *)data, size};
    sleet_buffer buffer = {0};
    check_values(bytes, &buffer);
    buffer.size = 0;
    check_value(bytes, &buffer);
    buffer.size = 0;
    check_tuple(bytes, &buffer);
    sleet_buffer_release(&buffer);
    return 0;
}
