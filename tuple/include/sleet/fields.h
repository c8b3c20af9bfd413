/* Fields: the ordered names of a tuple's values. */
#ifndef SLEET_FIELDS_H
#define SLEET_FIELDS_H

#include <sleet/value.h>

SLEET_BEGIN_API

/* Wherever a function takes a pointer to Fields, NULL is the empty list. */
typedef struct sleet_fields {
    const char *const *names;
    size_t count;
} sleet_fields;

/* A pointer to Fields: constant at file scope, and inside a function valid for the block. */
#define SLEET_FIELDS(...) (&(const sleet_fields)SLEET_LIST(const char *, __VA_ARGS__))

#define SLEET_NO_FIELD SIZE_MAX
enum { SLEET_FIELDS_MAX = 4096 };

static inline size_t sleet_fields_count(const sleet_fields *fields) {
    return fields ? fields->count : 0;
}

/* Refuses a NULL, empty or repeated name, and more than SLEET_FIELDS_MAX of them. */
sleet_status sleet_fields_check(const sleet_fields *fields, sleet_error *err);

/* The name at `index`, or NULL. */
const char *sleet_fields_name(const sleet_fields *fields, size_t index);

/* The index of `name`, or SLEET_NO_FIELD. */
size_t sleet_fields_index(const sleet_fields *fields, const char *name);
bool sleet_fields_contains(const sleet_fields *fields, const char *name);
bool sleet_fields_equal(const sleet_fields *a, const sleet_fields *b);

/* Writes the index of each wanted name, unless `indices` is NULL. For an unknown one it returns
 * SLEET_ERR_NOT_FOUND and: no field "devce"; the fields are "device", "ts". */
sleet_status sleet_fields_resolve(const sleet_fields *fields, const sleet_fields *wanted,
                                  size_t *indices, sleet_error *err);

/* Writes the wanted values to `out`, in the order asked for. `values` may be longer than `fields`.
 * SLEET_ERR_NOT_FOUND for a name that is unknown or has no value. */
sleet_status sleet_fields_select(const sleet_fields *fields, const sleet_fields *wanted,
                                 sleet_values values, sleet_value *out);

/* Lists the names for a message, as "a", "b", or as (none); cut short with ... where `size` ends.
 * Returns `text`. */
const char *sleet_fields_format(const sleet_fields *fields, char *text, size_t size);

SLEET_END_API
#endif
