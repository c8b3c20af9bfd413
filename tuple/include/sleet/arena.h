/* Memory for setup that is freed all at once. All zeros is an empty arena.
 * A call that runs out of memory returns NULL and sets `exhausted`, so a run of copies needs one
 * check at its end. */
#ifndef SLEET_ARENA_H
#define SLEET_ARENA_H

#include <sleet/fields.h>

SLEET_BEGIN_API

typedef struct sleet_arena {
    struct sleet_arena_block *blocks; /* private */
    bool exhausted;
} sleet_arena;

/* A zeroed array, aligned for any type. It is not NULL for a count of 0. */
void *sleet_arena_alloc(sleet_arena *arena, size_t count, size_t size);

/* Deep copies. The copy of NULL is NULL. */
void *sleet_arena_copy(sleet_arena *arena, const void *data, size_t size);
const char *sleet_arena_text(sleet_arena *arena, const char *text);
const sleet_fields *sleet_arena_fields(sleet_arena *arena, const sleet_fields *fields);

const char *sleet_arena_printf(sleet_arena *arena, const char *format, ...) SLEET_PRINTF(2, 3);

/* The fields and then `name`, or `fields` itself if that is NULL or among them. The names are not
 * copied. */
const sleet_fields *sleet_arena_fields_with(sleet_arena *arena, const sleet_fields *fields,
                                            const char *name);

/* Frees everything and leaves it empty. */
void sleet_arena_release(sleet_arena *arena);

SLEET_END_API
#endif
