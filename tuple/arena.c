#include <sleet/arena.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* One block for each request: setup makes few, and a sanitizer then sees every overrun. */
struct sleet_arena_block {
    struct sleet_arena_block *next;
    max_align_t room[];
};

void *sleet_arena_alloc(sleet_arena *arena, size_t count, size_t size) {
    struct sleet_arena_block *block = NULL;
    if (size == 0 || count <= (PTRDIFF_MAX - sizeof *block) / size)
        block = calloc(1, sizeof *block + count * size);
    if (!block) {
        arena->exhausted = true;
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    return block->room;
}

void *sleet_arena_copy(sleet_arena *arena, const void *data, size_t size) {
    void *copy = data ? sleet_arena_alloc(arena, 1, size) : NULL;
    return copy ? memcpy(copy, data, size) : NULL;
}

const char *sleet_arena_text(sleet_arena *arena, const char *text) {
    return text ? sleet_arena_copy(arena, text, strlen(text) + 1) : NULL;
}

const sleet_fields *sleet_arena_fields(sleet_arena *arena, const sleet_fields *fields) {
    if (!fields) return NULL;
    sleet_fields *copy = sleet_arena_alloc(arena, 1, sizeof *copy);
    const char **names = sleet_arena_alloc(arena, fields->count, sizeof *names);
    if (!copy || !names) return NULL;
    for (size_t i = 0; i < fields->count; i++) {
        names[i] = sleet_arena_text(arena, fields->names[i]);
        if (fields->names[i] && !names[i]) return NULL;
    }
    *copy = (sleet_fields){names, fields->count};
    return copy;
}

const sleet_fields *sleet_arena_fields_with(sleet_arena *arena, const sleet_fields *fields,
                                            const char *name) {
    if (!name || sleet_fields_contains(fields, name)) return fields;
    const size_t count = sleet_fields_count(fields);
    const char **names = sleet_arena_alloc(arena, count + 1, sizeof *names);
    if (!names) return NULL;
    for (size_t i = 0; i < count; i++) names[i] = fields->names[i];
    names[count] = name;
    return sleet_arena_copy(arena, &(sleet_fields){names, count + 1}, sizeof(sleet_fields));
}

const char *sleet_arena_printf(sleet_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    const size_t size = length < 0 ? SIZE_MAX : (size_t)length + 1;
    char *text = sleet_arena_alloc(arena, 1, size);
    if (!text) return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void sleet_arena_release(sleet_arena *arena) {
    struct sleet_arena_block *block = arena->blocks;
    *arena = (sleet_arena){0};
    while (block) {
        struct sleet_arena_block *next = block->next;
        free(block);
        block = next;
    }
}
