#include "entry.h"

#include <sleet/codec.h>

enum { ARRIVED, SOURCE, PAYLOAD, SIZE, VALUE_COUNT };

sleet_status entry_encode(const sleet_journal_entry *entry, sleet_buffer *out) {
    const sleet_value values[VALUE_COUNT] = {
        [ARRIVED] = sleet_timestamp(entry->arrived),
        [SOURCE] = sleet_string(entry->source.data, entry->source.size),
        [PAYLOAD] = sleet_binary(entry->payload.data, entry->payload.size),
        [SIZE] = sleet_u64(entry->size),
    };
    return sleet_values_encode((sleet_values){values, VALUE_COUNT}, out);
}

bool entry_decode(sleet_str *bytes, sleet_journal_entry *out) {
    sleet_value values[VALUE_COUNT];
    size_t count;
    return sleet_values_decode(bytes, values, VALUE_COUNT, &count) == SLEET_OK &&
           count == VALUE_COUNT && sleet_get_time(&values[ARRIVED], &out->arrived) == SLEET_OK &&
           sleet_get_string(&values[SOURCE], &out->source) == SLEET_OK &&
           sleet_get_binary(&values[PAYLOAD], &out->payload) == SLEET_OK &&
           sleet_get_u64(&values[SIZE], &out->size) == SLEET_OK;
}
