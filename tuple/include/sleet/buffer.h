/* A growing run of bytes. All zeros is an empty one; set `size` to 0 to use it again. Growing may
 * move `data`, and a call that fails leaves the bytes as they were. */
#ifndef SLEET_BUFFER_H
#define SLEET_BUFFER_H

#include <sleet/status.h>
#include <stddef.h>

SLEET_BEGIN_API

typedef struct sleet_buffer {
    char *data; /* aligned for any type */
    size_t size, capacity;
} sleet_buffer;

/* Makes room for `more` bytes at data + size. After success `data` is not NULL. */
sleet_status sleet_buffer_reserve(sleet_buffer *buffer, size_t more);
sleet_status sleet_buffer_append(sleet_buffer *buffer, const void *data, size_t size);

/* Appends text, and keeps a NUL after it that `size` leaves out. */
sleet_status sleet_buffer_printf(sleet_buffer *buffer, const char *format, ...) SLEET_PRINTF(2, 3);

/* Frees the bytes and leaves it empty. */
void sleet_buffer_release(sleet_buffer *buffer);

SLEET_END_API
#endif
