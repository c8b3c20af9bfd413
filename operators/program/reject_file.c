/* The core library is built without a JSON parser. A reject and the tuple in it are both objects
 * with plain values, and that is all that this file reads. */
#include "reject_file.h"

#include "operators/formats/time/date.h"

#include <ctype.h>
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

typedef struct scanner {
    const char *at; /* the text ends in a NUL */
    char *room;     /* for the strings, which are never longer than their JSON */
} scanner;

static bool take(scanner *s, const char *word) {
    s->at += strspn(s->at, " \t\r\n");
    if (strncmp(s->at, word, strlen(word)) != 0) return false;
    s->at += strlen(word);
    return true;
}

static bool read_hex(const char *digits, size_t count, uint32_t *out) {
    *out = 0;
    for (const char *at = digits; at < digits + count; at++) {
        if (!isxdigit((unsigned char)*at)) return false;
        *out = *out * 16 + (uint32_t)(*at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10);
    }
    return true;
}

/* Takes what follows \u, with the second half of a surrogate pair, and writes it as UTF-8. */
static bool take_code_point(scanner *s) {
    uint32_t code, low;
    if (!read_hex(s->at, 4, &code)) return false;
    s->at += 4;
    if (code >> 10 == 0x36 && strncmp(s->at, "\\u", 2) == 0 && read_hex(s->at + 2, 4, &low) &&
        low >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
        s->at += 6;
    }
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *s->room++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0) *s->room++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return true;
}

static bool take_escape(scanner *s) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char letter = *s->at++;
    if (letter == 'u') return take_code_point(s);
    const char *found = letter ? strchr(letters, letter) : NULL;
    if (found) *s->room++ = meanings[found - letters];
    return found;
}

/* The opening quote has been taken. */
static bool take_string(scanner *s, sleet_value *out) {
    const char *start = s->room;
    for (char c; (c = *s->at++) != '"';) {
        if (!c || (c == '\\' && !take_escape(s))) return false;
        if (c != '\\') *s->room++ = c;
    }
    *out = sleet_string(start, (size_t)(s->room - start));
    *s->room++ = '\0';
    return true;
}

static bool take_value(scanner *s, sleet_value *out) {
    if (take(s, "\"")) return take_string(s, out);
    *out = sleet_null();
    if (take(s, "null")) return true;
    *out = sleet_bool(*s->at == 't');
    if (take(s, "true") || take(s, "false")) return true;
    const sleet_str digits = {s->at, strspn(s->at, "+-.0123456789Ee")};
    s->at += digits.size;
    return sleet_number_parse(digits, out) == SLEET_OK;
}

static bool object_parse(sleet_str json, sleet_arena *arena, object *out) {
    scanner s = {json.data, sleet_arena_alloc(arena, json.size + 1, 1)};
    out->count = 0;
    if (!s.room || !take(&s, "{")) return false;
    for (; !take(&s, "}"); out->count++) {
        sleet_value name;
        if (out->count == SLEET_FIELDS_MAX || (out->count && !take(&s, ",")) || !take(&s, "\"") ||
            !take_string(&s, &name) || !take(&s, ":") || !take_value(&s, &out->values[out->count]))
            return false;
        out->names[out->count] = name.data;
    }
    return take(&s, "") && s.at == json.data + json.size;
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
        uint32_t byte;
        if (!bytes || !read_hex(value->data + 2 * i, 2, &byte)) return false;
        bytes[i] = (char)byte;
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
