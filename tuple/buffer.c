#include <sleet/buffer.h>

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

static sleet_status grow(sleet_buffer *buffer, size_t more) {
    if (more > PTRDIFF_MAX - buffer->size) return SLEET_ERR_MEMORY;
    size_t capacity = buffer->capacity ? 2 * buffer->capacity : FIRST_CAPACITY;
    if (capacity < buffer->size + more) capacity = buffer->size + more;
    char *data = realloc(buffer->data, capacity);
    if (!data) return SLEET_ERR_MEMORY;
    buffer->data = data;
    buffer->capacity = capacity;
    return SLEET_OK;
}

sleet_status sleet_buffer_reserve(sleet_buffer *buffer, size_t more) {
    return buffer->data && more <= buffer->capacity - buffer->size ? SLEET_OK : grow(buffer, more);
}

sleet_status sleet_buffer_append(sleet_buffer *buffer, const void *data, size_t size) {
    SLEET_TRY(sleet_buffer_reserve(buffer, size));
    if (size) memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return SLEET_OK;
}

sleet_status sleet_buffer_printf(sleet_buffer *buffer, const char *format, ...) {
    for (size_t needed = 1;;) {
        SLEET_TRY(sleet_buffer_reserve(buffer, needed));
        const size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        const int length = vsnprintf(buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        if (length >= 0 && (size_t)length < room) {
            buffer->size += (size_t)length;
            return SLEET_OK;
        }
        buffer->data[buffer->size] = '\0';
        if (length < 0) return SLEET_ERR_LIMIT;
        needed = (size_t)length + 1;
    }
}

void sleet_buffer_release(sleet_buffer *buffer) {
    free(buffer->data);
    *buffer = (sleet_buffer){0};
}
