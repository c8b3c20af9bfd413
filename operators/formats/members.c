#include "members.h"

#include <stdlib.h>

sleet_status members_open(member_finder *finder, const sleet_record_reader *reader) {
    const sleet_fields *values = reader->spreads_all ? NULL : reader->rules->values;
    *finder = (member_finder){.count = reader->column_count + sleet_fields_count(values)};
    finder->names = calloc(finder->count, sizeof *finder->names);
    if (!finder->names) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < finder->count; i++) {
        const sleet_str name = i < reader->column_count || !values
                                   ? reader->fields[i].column
                                   : str_of(values->names[i - reader->column_count]);
        finder->names[i] = name;
        finder->has_paths |= memchr(name.data, '.', name.size) != NULL;
        for (size_t j = 0; j < i && name.size; j++)
            finder->has_repeats |= str_equal(name, finder->names[j]);
    }
    return SLEET_OK;
}

void members_release(member_finder *finder) {
    free(finder->names);
}

/* The dotted path of a child, whose parent's path takes the first `prefix` bytes of the finder's
 * with its dot. The data is NULL if it is too long. */
static sleet_str path_of(member_finder *finder, size_t prefix, const token *parent,
                         const token *child, size_t index) {
    char digits[SLEET_NUMBER_TEXT_MAX];
    sleet_str name = token_name(child);
    if (parent->kind == TOKEN_ARRAY) {
        const sleet_value number = sleet_u64(index);
        name = (sleet_str){digits, sleet_number_format(&number, digits)};
    }
    if (prefix + name.size > READER_SHARED_BYTES_MAX) return (sleet_str){NULL, 0};
    sleet_copy_short(finder->path + prefix, name.data, name.size)[0] = '.';
    return (sleet_str){finder->path, prefix + name.size};
}

/* Notes `t` under each name that is the path, or else under each that is alike. Returns the index
 * of the last exact match as a hint, or 0. */
static size_t match(const member_finder *finder, sleet_str path, const token *t, member *found) {
    size_t exact = SLEET_NO_FIELD;
    for (size_t i = 0; i < finder->count && path.size; i++)
        if (str_equal(finder->names[i], path)) found[exact = i] = (member){t, .is_exact = true};
    if (exact != SLEET_NO_FIELD) return exact;
    for (size_t i = 0; i < finder->count && path.size; i++)
        if (!found[i].is_exact && finder->names[i].size && names_alike(finder->names[i], path))
            found[i] = (member){.token = t};
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): a tape has at most TAPE_DEPTH_MAX levels */
static void find_within(member_finder *finder, size_t prefix, const token *parent, member *found) {
    size_t index = 0;
    for (const token *child = parent + 1; child < token_end(parent); child += child->span) {
        const sleet_str path = path_of(finder, prefix, parent, child, index++);
        if (prefix) match(finder, path, child, found);
        if (path.data && token_is_nested(child)) find_within(finder, path.size + 1, child, found);
    }
}

void members_find(member_finder *finder, const token *map, member *found) {
    size_t place = 0;
    for (const token *child = map + 1; child < token_end(map); child += child->span) {
        uint16_t *hint = &finder->hints[place++ % MEMBER_HINTS];
        const sleet_str name = token_name(child);
        if (str_equal(finder->names[*hint], name) && name.size && !finder->has_repeats)
            found[*hint] = (member){child, .is_exact = true};
        else
            *hint = (uint16_t)match(finder, name, child, found);
    }
    if (finder->has_paths) find_within(finder, 0, map, found);
}

const token *members_step(const token *map, sleet_str *path) {
    const token *best = NULL;
    size_t taken = 0;
    /* A name may hold dots itself, so each beginning of the path is tried. */
    for (size_t size = 1; size <= path->size && !best; size++) {
        if (size < path->size && path->data[size] != '.') continue;
        taken = size < path->size ? size + 1 : size;
        for (const token *child = map + 1; child < token_end(map); child += child->span) {
            const sleet_str name = str_cut(*path, size);
            if (str_equal(token_name(child), name) ||
                (!best && names_alike(token_name(child), name)))
                best = child;
        }
    }
    if (best) *path = str_after(*path, taken);
    return best;
}

const char *member_fault(sleet_record_reader *reader, sleet_str name, const token *t) {
    return reader_blame(reader, name, sleet_null(),
                        token_is_nested(t) ? "holds several values: name one by a dotted path"
                                           : t->value.data);
}

/* All members as values, for "*" */

typedef struct leaf_walk {
    member_finder *finder;
    const member *found;
    sleet_record_reader *reader;
    size_t count;
    const char *fault;
} leaf_walk;

static bool is_taken(const leaf_walk *walk, const token *t) {
    for (size_t i = 0; i < walk->finder->count; i++)
        if (walk->found[i].token == t) return true;
    return t->is_label;
}

/* NOLINTNEXTLINE(misc-no-recursion): a tape has at most TAPE_DEPTH_MAX levels */
static sleet_status spread_within(leaf_walk *walk, size_t prefix, const token *parent) {
    sleet_record_reader *reader = walk->reader;
    size_t index = 0;
    for (const token *child = parent + 1; child < token_end(parent); child += child->span) {
        const sleet_str path = path_of(walk->finder, prefix, parent, child, index++);
        if (is_taken(walk, child)) continue;
        if (!path.data)
            walk->fault =
                READER_FAULT(reader, "a name is longer than %d bytes", READER_SHARED_BYTES_MAX);
        else if (token_is_nested(child))
            SLEET_TRY(spread_within(walk, path.size + 1, child));
        else if (child->kind == TOKEN_DAMAGED)
            walk->fault = member_fault(reader, path, child);
        else if (walk->count++ < SLEET_FIELDS_MAX)
            SLEET_TRY(spread_add(reader, path, member_value(child, FIELD_ANY)));
    }
    return SLEET_OK;
}

sleet_status members_spread(member_finder *finder, const token *map, const member *found,
                            sleet_record_reader *reader, size_t *count, const char **fault) {
    leaf_walk walk = {finder, found, reader, 0, *fault};
    const sleet_status status = spread_within(&walk, 0, map);
    *count = walk.count;
    *fault = walk.fault;
    return status;
}
