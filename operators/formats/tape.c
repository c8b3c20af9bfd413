#include "reader.h"

#include <stdlib.h>

enum { FIRST_TOKENS = 64, FIRST_BLOCK_BYTES = 1024 };

void tape_release(tape *t) {
    free(t->tokens);
    sleet_arena_release(&t->blocks);
    *t = (tape){0};
}

sleet_status tape_grow(tape *t) {
    if (t->capacity >= TAPE_TOKENS_MAX) return SLEET_ERR_LIMIT;
    const size_t capacity = t->capacity ? 2 * t->capacity : FIRST_TOKENS;
    token *tokens = realloc(t->tokens, capacity * sizeof *tokens);
    if (!tokens) return SLEET_ERR_MEMORY;
    t->tokens = tokens;
    t->capacity = capacity;
    return SLEET_OK;
}

char *tape_text(tape *t, size_t size) {
    if (size >= t->block_size - t->block_used) {
        const size_t block_size = 2 * t->block_size + size + FIRST_BLOCK_BYTES;
        char *block = sleet_arena_alloc(&t->blocks, block_size, 1);
        if (!block) return NULL;
        t->block = block;
        t->block_size = block_size;
        t->block_used = 0;
    }
    t->block_used += size;
    return t->block + t->block_used - size;
}

sleet_status tape_add(tape *t, sleet_str name, token_kind kind, sleet_value value) {
    const bool is_nested = kind >= TOKEN_MAP;
    if (is_nested && t->depth == TAPE_DEPTH_MAX) return SLEET_ERR_LIMIT;
    if (t->count == t->capacity) SLEET_TRY(tape_grow(t));
    if (is_nested) t->open[t->depth++] = t->count;
    token *added = &t->tokens[t->count++];
    *added = (token){.value = value, .span = !is_nested, .kind = (uint8_t)kind};
    token_set_name(added, name);
    return SLEET_OK;
}

sleet_status tape_add_label(tape *t, sleet_str name, sleet_str text) {
    SLEET_TRY(tape_add(t, name, TOKEN_VALUE, sleet_string(text.data, text.size)));
    t->tokens[t->count - 1].is_label = true;
    return SLEET_OK;
}

sleet_status tape_end(tape *t) {
    if (t->depth == 0) return SLEET_ERR_INVALID;
    const size_t first = t->open[--t->depth];
    t->tokens[first].span = (uint32_t)(t->count - first);
    return SLEET_OK;
}

void tape_end_all(tape *t) {
    for (size_t i = 0; i < t->count; i++)
        if (!t->tokens[i].span) t->tokens[i].span = (uint32_t)(t->count - i);
    t->depth = 0;
}

/* The calls for users' formats */

static sleet_status keep(tape *t, const char **data, size_t size) {
    const uintptr_t offset = (uintptr_t)*data - (uintptr_t)t->borrowed.data;
    if (offset < t->borrowed.size && size <= t->borrowed.size - offset) return SLEET_OK;
    char *copy = tape_text(t, size);
    if (!copy) return SLEET_ERR_MEMORY;
    *data = size ? memcpy(copy, *data, size) : copy;
    return SLEET_OK;
}

static sleet_status describe(sleet_record_reader *reader, token_kind kind, sleet_value value) {
    tape *t = &reader->tape;
    if (sleet_value_has_data(&value)) SLEET_TRY(keep(t, &value.data, value.size));
    return tape_add(t, t->name, kind, value);
}

sleet_status sleet_record_begin_map(sleet_record_reader *reader) {
    return describe(reader, TOKEN_MAP, sleet_null());
}

sleet_status sleet_record_begin_array(sleet_record_reader *reader) {
    return describe(reader, TOKEN_ARRAY, sleet_null());
}

sleet_status sleet_record_end(sleet_record_reader *reader) {
    return tape_end(&reader->tape);
}

sleet_status sleet_record_key(sleet_record_reader *reader, sleet_str name) {
    if (reader->tape.depth == 0) return SLEET_ERR_INVALID;
    SLEET_TRY(keep(&reader->tape, &name.data, name.size));
    reader->tape.name = name;
    return SLEET_OK;
}

sleet_status sleet_record_value(sleet_record_reader *reader, sleet_value value) {
    return describe(reader, TOKEN_VALUE, value);
}

sleet_status sleet_record_number(sleet_record_reader *reader, sleet_str digits) {
    return describe(reader, TOKEN_DIGITS, sleet_string(digits.data, digits.size));
}
