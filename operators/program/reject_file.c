/* A reject and the tuple in it are both JSON objects with plain values. */
#include "reject_file.h"

#include "operators/formats/json/scanner.h"
#include "operators/formats/time/date.h"

#include <errno.h>
#include <inttypes.h>
#include <sleet/text.h>
#include <stdio.h>
#include <stdlib.h>

/* Flat objects */

typedef struct object {
    const char *names[SLEET_FIELDS_MAX];
    sleet_value values[SLEET_FIELDS_MAX]; /* a string has a NUL behind it */
    size_t count;
} object;

static const char *copy_text(sleet_str text, sleet_arena *arena) {
    char *copy = sleet_arena_alloc(arena, text.size + 1, 1);
    return copy ? memcpy(copy, text.data, text.size) : NULL;
}

static bool take_members(const tape *t, sleet_arena *arena, object *out) {
    const token *map = t->tokens;
    if (map->kind != TOKEN_MAP || map->span != t->count || map->span - 1 > SLEET_FIELDS_MAX)
        return false;
    out->count = map->span - 1;
    for (size_t i = 0; i < out->count; i++) {
        const token *plain = &map[i + 1];
        sleet_value *value = &out->values[i];
        *value = plain->value;
        out->names[i] = copy_text(token_name(plain), arena);
        if (plain->kind == TOKEN_DIGITS) {
            if (sleet_number_parse(token_text(plain), value) != SLEET_OK) return false;
        } else if (plain->kind != TOKEN_VALUE) {
            return false;
        } else if (value->type == SLEET_STRING) {
            value->data = copy_text(token_text(plain), arena);
        }
    }
    return !arena->exhausted;
}

static bool object_parse(sleet_str json, sleet_arena *arena, object *out) {
    tape t = {0};
    sleet_buffer padded = {0};
    const bool is_object =
        json_scan_text(&t, json, &padded, NULL) == SLEET_OK && take_members(&t, arena, out);
    sleet_buffer_release(&padded);
    tape_release(&t);
    return is_object;
}

static size_t object_find(const object *o, const char *name) {
    return sleet_fields_index(&(sleet_fields){o->names, o->count}, name);
}

static sleet_value member(const object *o, const char *name, sleet_type type) {
    const size_t index = object_find(o, name);
    return index != SLEET_NO_FIELD && o->values[index].type == type ? o->values[index]
                                                                    : sleet_null();
}

static const char *member_text(const object *o, const char *name, const char *otherwise) {
    const sleet_value value = member(o, name, SLEET_STRING);
    return value.type == SLEET_STRING ? value.data : otherwise;
}

/* The types that JSON has as strings. Each turns such a string back, in place. */

static bool restore_time(sleet_value *value) {
    date read;
    sleet_time time;
    if (value->type != SLEET_STRING ||
        date_parse((sleet_str){value->data, value->size}, SLEET_DATE_YMD, &(dialect){0}, &read) ||
        __builtin_mul_overflow(read.seconds - read.offset, SLEET_SECONDS(1), &time) ||
        __builtin_add_overflow(time, read.nanos, &time))
        return false;
    *value = sleet_timestamp(time);
    return true;
}

static bool restore_binary(sleet_value *value, sleet_arena *arena) {
    if (value->type != SLEET_STRING || value->size % 2) return false;
    char *bytes = sleet_arena_alloc(arena, value->size / 2 + 1, 1);
    for (size_t i = 0; i < value->size / 2; i++) {
        const char digits[] = {value->data[2 * i], value->data[2 * i + 1], '\0'};
        if (!bytes || strspn(digits, "0123456789abcdefABCDEF") != 2) return false;
        bytes[i] = (char)strtoul(digits, NULL, 16);
    }
    *value = sleet_binary(bytes, value->size / 2);
    return true;
}

/* Rejects */

static bool find_reason(const char *name, sleet_reason *out) {
    for (*out = 0; *out < (sleet_reason)SLEET_REASON_COUNT; ++*out)
        if (strcmp(name, sleet_reason_name(*out)) == 0) return true;
    return false;
}

static bool parse_reject(sleet_str line, sleet_arena *arena, kept_reject *out) {
    object o;
    if (!object_parse(line, arena, &o)) return false;
    sleet_value text = member(&o, "text", SLEET_STRING), bytes = member(&o, "bytes", SLEET_STRING);
    sleet_value arrived = member(&o, "arrived", SLEET_STRING);
    if (bytes.type != SLEET_NULL && !restore_binary(&bytes, arena)) return false;
    if (arrived.type != SLEET_NULL && !restore_time(&arrived)) return false;
    if (bytes.type != SLEET_NULL) text = bytes;

    const sleet_value key = member(&o, "key", SLEET_STRING);
    out->component = member_text(&o, "component", NULL);
    out->stream = member_text(&o, "stream", "default");
    out->types = member_text(&o, "types", "");
    out->reject = (sleet_reject){
        .detail = member_text(&o, "detail", NULL),
        .source = member_text(&o, "source", NULL),
        .line = member(&o, "line", SLEET_I64).u64,
        .text = {text.data, text.size},
        .key = {key.data, key.size},
        .arrived = arrived.time,
        .record = member(&o, "record", SLEET_I64).u64,
        .cut = member(&o, "cut", SLEET_BOOL).u64,
    };
    return out->component && out->reject.source && text.type != SLEET_NULL &&
           find_reason(member_text(&o, "reason", ""), &out->reject.reason);
}

static sleet_status read_lines(FILE *file, const char *path, sleet_arena *arena,
                               sleet_buffer *items, sleet_error *err) {
    char *line = NULL;
    size_t room = 0;
    sleet_status status = SLEET_OK;
    kept_reject kept = {0};
    for (ssize_t size; status == SLEET_OK && (size = getline(&line, &room, file)) > 0;) {
        kept.file_line++;
        if (parse_reject((sleet_str){line, (size_t)size}, arena, &kept))
            status = sleet_buffer_append(items, &kept, sizeof kept);
        else if (line[strspn(line, " \t\r\n")] && (line[size - 1] == '\n' || !items->size))
            status = sleet_error_set(err, SLEET_ERR_INVALID,
                                     "%s:%" PRIu64 ": this is no reject; a replay reads the JSON "
                                     "Lines that a job wrote of what it set aside",
                                     path, kept.file_line);
    }
    if (ferror(file))
        status =
            sleet_error_set(err, SLEET_ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    free(line);
    return status;
}

sleet_status reject_file_read(const char *path, sleet_arena *arena, reject_file *out,
                              sleet_error *err) {
    FILE *file = fopen(path, "re");
    if (!file)
        return sleet_error_set(err, SLEET_ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    sleet_buffer items = {0};
    const sleet_status status = read_lines(file, path, arena, &items, err);
    fclose(file);
    *out = (reject_file){path, sleet_arena_copy(arena, items.data, items.size),
                         items.size / sizeof *out->items};
    sleet_buffer_release(&items);
    return status;
}

const char *kept_reject_values(const kept_reject *kept, const sleet_schema *schema,
                               sleet_arena *arena, sleet_value *values) {
    object o;
    if (kept->reject.cut || !object_parse(kept->reject.text, arena, &o))
        return "its text is not a whole JSON object of plain values";
    for (size_t i = 0; i < o.count && kept->types[i]; i++) {
        if (kept->types[i] == 't') restore_time(&o.values[i]);
        if (kept->types[i] == 'b') restore_binary(&o.values[i], arena);
    }
    for (size_t i = 0; i < schema->fields->count; i++) {
        const size_t index = object_find(&o, schema->fields->names[i]);
        values[i] = index == SLEET_NO_FIELD ? sleet_null() : o.values[index];
        if (i == schema->time_field && values[i].type != SLEET_TIME && !restore_time(&values[i]))
            return "it has no time in the stream's time field";
    }
    return NULL;
}
