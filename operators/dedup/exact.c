/* A value is a tag, then a number without its leading zero bytes, then for a string or a binary
 * that many bytes. The tag holds the kind and the number's length. */
#include "exact.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The kinds are the types, with SLEET_I64 for negative integers and SLEET_U64 for the others. */
enum { KIND_SHIFT = 4, LENGTH_MASK = 15 };

static char *put_number(char *out, sleet_type kind, uint64_t number) {
    const unsigned length = number ? 8 - (unsigned)__builtin_clzll(number) / 8 : 0;
    const uint64_t little = htole64(number);
    *out = (char)(kind << KIND_SHIFT | length);
    memcpy(out + 1, &little, sizeof little);
    return out + 1 + length;
}

static char *put_integer(char *out, int64_t number) {
    return number < 0 ? put_number(out, SLEET_I64, ~(uint64_t)number)
                      : put_number(out, SLEET_U64, (uint64_t)number);
}

static char *put_double(char *out, double number) {
    if (number >= -0x1p63 && number < 0x1p63 && (double)(int64_t)number == number)
        return put_integer(out, (int64_t)number);
    if (number >= 0x1p63 && number < 0x1p64) return put_number(out, SLEET_U64, (uint64_t)number);
    return put_number(out, SLEET_F64, isnan(number) ? 0 : sleet_f64(number).u64);
}

char *exact_encode(char *out, const sleet_value *value) {
    if (value->type == SLEET_F64) return put_double(out, value->f64);
    if (value->type == SLEET_I64) return put_integer(out, value->i64);
    if (value->type == SLEET_NULL) return put_number(out, SLEET_NULL, 0);
    if (!sleet_value_has_data(value)) return put_number(out, value->type, value->u64);
    out = put_number(out, value->type, value->size);
    return value->size ? mempcpy(out, value->data, value->size) : out;
}

/* The length of the key at the front of `bytes`, or 0 if it is cut short. */
static size_t key_length(sleet_str bytes, size_t width) {
    size_t at = 0;
    for (size_t i = 0; i < width; i++) {
        if (at == bytes.size) return 0;
        const unsigned tag = (unsigned char)bytes.data[at++], length = tag & LENGTH_MASK;
        uint64_t number = 0;
        if (length > sizeof number || length > bytes.size - at) return 0;
        if (tag >> KIND_SHIFT >= SLEET_STRING) memcpy(&number, bytes.data + at, length);
        at += length;
        if (le64toh(number) > bytes.size - at) return 0;
        at += (size_t)le64toh(number);
    }
    return at;
}

uint64_t exact_hash(sleet_str key) {
    return XXH3_64bits(key.data, key.size);
}

static uint64_t slots_for(uint64_t keys) {
    return keys + keys / 3 + 1;
}

uint64_t exact_cost(uint64_t keys, uint64_t bytes) {
    return slots_for(keys) * sizeof(uint32_t) + bytes;
}

sleet_status exact_resize(exact_set *set, uint32_t keys, uint32_t bytes) {
    char *moved = realloc(set->keys, bytes);
    if (!moved) return SLEET_ERR_MEMORY;
    set->keys = moved;
    set->room = bytes;
    set->offset_mask = UINT32_MAX >> __builtin_clz(bytes);
    set->slot_count = (uint32_t)slots_for(keys);
    free(set->slots);
    set->slots = calloc(set->slot_count, sizeof *set->slots);
    return set->slots ? SLEET_OK : SLEET_ERR_MEMORY;
}

/* The key's slot, or the empty one where it belongs. */
static uint32_t *find_slot(const exact_set *set, sleet_str key, uint64_t hash) {
    uint32_t *slot = exact_first_slot(set, hash);
    while (*slot) {
        if ((*slot ^ (uint32_t)hash) <= set->offset_mask) {
            const uint32_t offset = (*slot & set->offset_mask) - 1;
            if (key.size <= set->used - offset && !memcmp(set->keys + offset, key.data, key.size))
                break;
        }
        if (++slot == set->slots + set->slot_count) slot = set->slots;
    }
    return slot;
}

static uint32_t slot_for(const exact_set *set, uint32_t offset, uint64_t hash) {
    return ((uint32_t)hash & ~set->offset_mask) | (offset + 1);
}

bool exact_index(exact_set *set, uint64_t count, size_t width) {
    uint32_t offset = 0;
    for (uint64_t i = 0; i < count; i++) {
        sleet_str key = {set->keys + offset, set->used - offset};
        key.size = key_length(key, width);
        if (!key.size) return false;
        const uint64_t hash = exact_hash(key);
        *find_slot(set, key, hash) = slot_for(set, offset, hash);
        offset += (uint32_t)key.size;
    }
    return offset == set->used;
}

void exact_release(exact_set *set) {
    free(set->keys);
    free(set->slots);
}

bool exact_contains(const exact_set *set, sleet_str key, uint64_t hash) {
    return *find_slot(set, key, hash) != 0;
}

bool exact_add(exact_set *set, sleet_str key, uint64_t hash) {
    uint32_t *slot = find_slot(set, key, hash);
    if (*slot) return true;
    *slot = slot_for(set, set->used, hash);
    memcpy(set->keys + set->used, key.data, key.size);
    set->used += (uint32_t)key.size;
    return false;
}
