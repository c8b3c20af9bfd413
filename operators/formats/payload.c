/* Parses a payload onto the tape, finds the records there, and sets the bad ones aside. */
#include "payload_walk.h"

#include <stdlib.h>

enum {
    REJECTS_MAX = 100,     /* a payload with more bad records is set aside as a whole */
    TOKENS_KEPT = 1 << 14, /* a longer tape gives its memory back */
};

/* A record to set aside. They wait until it is known how many there are. */
typedef struct bad_record {
    uint64_t number;
    size_t detail; /* its offset in `details` */
} bad_record;

sleet_status payload_open(sleet_record_reader *reader) {
    payload_walk *walk = reader->walk = calloc(1, sizeof *walk);
    if (!walk) return SLEET_ERR_MEMORY;
    SLEET_TRY(members_open(&walk->finder, reader));
    const size_t scopes = reader->rules->records ? TAPE_DEPTH_MAX + 2 : 2;
    walk->scopes = calloc(scopes * walk->finder.count, sizeof *walk->scopes);
    return walk->scopes ? SLEET_OK : SLEET_ERR_MEMORY;
}

void payload_close(sleet_record_reader *reader) {
    payload_walk *walk = reader->walk;
    if (!walk) return;
    members_release(&walk->finder);
    sleet_buffer_release(&walk->rejects);
    sleet_buffer_release(&walk->details);
    free(walk->scopes);
    free(walk);
}

/* Counting records, and setting the bad ones aside */

/* Counts a record, and tells whether it is to be read. */
static bool begin_record(sleet_record_reader *reader) {
    payload_walk *walk = reader->walk;
    const sleet_payload *payload = reader->payload;
    walk->records++;
    if (!names_records(payload)) return true;
    const bool is_next = walk->again_taken < payload->again_count &&
                         payload->again[walk->again_taken].record == walk->records;
    walk->again_taken += is_next;
    return is_next;
}

static sleet_status note_fault(sleet_record_reader *reader, const char *fault) {
    payload_walk *walk = reader->walk;
    if (walk->bad++ >= REJECTS_MAX && !names_records(reader->payload)) return SLEET_OK;
    const bad_record record = {walk->records, walk->details.size};
    SLEET_TRY(sleet_buffer_append(&walk->details, fault, strlen(fault) + 1));
    return sleet_buffer_append(&walk->rejects, &record, sizeof record);
}

static sleet_status refuse_record(sleet_record_reader *reader, const char *fault) {
    return begin_record(reader) ? note_fault(reader, fault) : SLEET_OK;
}

static sleet_status set_faults_aside(sleet_record_reader *reader) {
    const payload_walk *walk = reader->walk;
    const bad_record *bad = (const bad_record *)walk->rejects.data;
    const char *details = walk->details.data;
    if (walk->records == 1) return reader_reject(reader, details);
    reader->is_at_fault = false;
    if (!names_records(reader->payload) && (!walk->good || walk->bad > REJECTS_MAX))
        return reader_reject(reader,
                             READER_FAULT(reader, "%zu of its %zu records are bad; record %zu: %s",
                                          walk->bad, walk->records, (size_t)bad->number, details));
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < walk->bad && status == SLEET_OK; i++) {
        reader->record_at_fault = bad[i].number;
        status = reader_reject(reader, READER_FAULT(reader, "record %zu: %s", (size_t)bad[i].number,
                                                    details + bad[i].detail));
        /* The payload goes whole into its first reject only. */
        reader->text = str_cut(reader->text, READER_EXCERPT_BYTES);
    }
    reader->record_at_fault = 0;
    return status;
}

static sleet_status read_record(sleet_record_reader *reader, const token *record) {
    if (record->kind == TOKEN_DAMAGED) return refuse_record(reader, record->value.data);
    if (!begin_record(reader)) return SLEET_OK;
    const char *fault = NULL;
    SLEET_TRY(payload_read_record(reader, record, &fault));
    if (!fault) return SLEET_OK;
    reader->is_at_fault = true;
    return note_fault(reader, fault);
}

/* Where the records are. The recursion below is as deep as the tape: TAPE_DEPTH_MAX levels. */
/* NOLINTBEGIN(misc-no-recursion) */

/* The end of a token's children, of which the last may be unfinished if the payload is broken. */
static const token *end_of(const sleet_record_reader *reader, const token *t) {
    return t->span ? t + t->span : reader->tape.tokens + reader->tape.count;
}

/* An array is a list of records if it begins with one, and else a record itself. */
static bool is_list(const sleet_record_reader *reader, const token *t) {
    return t->kind == TOKEN_ARRAY && (t + 1 == end_of(reader, t) || token_is_nested(t + 1));
}

static sleet_status read_list(sleet_record_reader *reader, const token *list, bool takes_plain) {
    const token *const end = end_of(reader, list);
    for (const token *child = list + 1; child < end && child->span; child += child->span) {
        if (is_list(reader, child))
            SLEET_TRY(read_list(reader, child, false));
        else if (token_is_plain(child) && !takes_plain)
            SLEET_TRY(refuse_record(reader, "a plain value stands among the records"));
        else
            SLEET_TRY(read_record(reader, child));
    }
    return SLEET_OK;
}

/* Follows what is left of the path in `records`, through every element of an array on the way. */
static sleet_status follow_path(sleet_record_reader *reader, const token *t, sleet_str path) {
    if (path.size == 0 && t->kind == TOKEN_ARRAY) return read_list(reader, t, true);
    if (path.size == 0 && t->kind == TOKEN_MAP) return read_record(reader, t);
    if (path.size && t->kind == TOKEN_ARRAY) {
        for (const token *child = t + 1; child < token_end(t); child += child->span)
            SLEET_TRY(follow_path(reader, child, path));
        return SLEET_OK;
    }
    if (t->kind == TOKEN_DAMAGED && !t->name_size) return read_record(reader, t);
    const token *next = t->kind == TOKEN_MAP ? members_step(t, &path) : NULL;
    if (!next)
        return refuse_record(reader, READER_FAULT(reader, "it has no array \"%s\" for `records`",
                                                  reader->rules->records));
    payload_walk *walk = reader->walk;
    members_find(&walk->finder, t, payload_open_scope(walk));
    walk->depth++;
    const sleet_status status = follow_path(reader, next, path);
    walk->depth--;
    return status;
}

/* NOLINTEND(misc-no-recursion) */

/* `fault` tells why the tape stops short of the payload's end, if it does. Its last value is then
 * in doubt, but for the finished records of a list. */
static sleet_status read_tape(sleet_record_reader *reader, const char *fault) {
    payload_walk *walk = reader->walk;
    walk->records = walk->good = walk->bad = walk->again_taken = walk->stamp_count = 0;
    walk->rejects.size = walk->details.size = 0;
    const char *records = reader->rules->records;
    for (size_t at = 0; at < reader->tape.count;) {
        const token *root = &reader->tape.tokens[at];
        at = (size_t)(end_of(reader, root) - reader->tape.tokens);
        const bool is_sound = root->span && (!fault || at < reader->tape.count);
        if (!records && is_list(reader, root))
            SLEET_TRY(read_list(reader, root, false));
        else if (is_sound)
            SLEET_TRY(records ? follow_path(reader, root, str_of(records))
                              : read_record(reader, root));
    }
    if (fault) SLEET_TRY(refuse_record(reader, fault));
    return walk->bad ? set_faults_aside(reader) : SLEET_OK;
}

/* Documents that are read an element at a time */

const token *payload_find_records(const sleet_record_reader *reader, size_t *objects) {
    const token *t = reader->tape.count ? reader->tape.tokens : NULL;
    *objects = 0;
    for (sleet_str path = str_of(reader->rules->records); t && path.size; ++*objects)
        t = t->kind == TOKEN_MAP ? members_step(t, &path) : NULL;
    return t && t->kind == TOKEN_ARRAY ? t : NULL;
}

static sleet_status write_name(sleet_str name, sleet_buffer *out) {
    const sleet_value text = sleet_string(name.data, name.size);
    SLEET_TRY(sleet_value_to_json(&text, out));
    return sleet_buffer_append(out, ":", 1);
}

/* A value that no record could take is written as a string with a wrong escape, so that it is as
 * malformed in the outline as it was in the document. */
static sleet_status write_value(const token *t, sleet_buffer *out) {
    const sleet_str text = token_text(t);
    if (!token_is_plain(t) || text.size > READER_SHARED_BYTES_MAX ||
        sleet_utf8_prefix(text) < text.size)
        return sleet_buffer_printf(out, "\"\\?\"");
    if (t->kind == TOKEN_DIGITS) return sleet_buffer_append(out, text.data, text.size);
    return sleet_value_to_json(&t->value, out);
}

sleet_status payload_outline(sleet_record_reader *reader, sleet_buffer *out) {
    payload_walk *walk = reader->walk;
    const token *t = reader->tape.count ? reader->tape.tokens : NULL;
    const member *found = walk->scopes;
    sleet_str path = str_of(reader->rules->records);
    for (; t && t->kind == TOKEN_MAP && path.size; t = members_step(t, &path), walk->depth++) {
        member *scope = payload_open_scope(walk);
        members_find(&walk->finder, t, scope);
        found = scope;
    }
    walk->depth = 0;

    SLEET_TRY(sleet_buffer_append(out, "{", 1));
    for (size_t i = 0; i < walk->finder.count; i++) {
        if (!found[i].token) continue;
        SLEET_TRY(write_name(walk->finder.names[i], out));
        SLEET_TRY(write_value(found[i].token, out));
        SLEET_TRY(sleet_buffer_append(out, ",", 1));
    }
    SLEET_TRY(write_name(str_of(reader->rules->records), out));
    return sleet_buffer_append(out, "[", 1);
}

/* Payloads */

static sleet_status finish(sleet_record_reader *reader, sleet_status status) {
    reader->payload = NULL;
    if (reader->tape.capacity > TOKENS_KEPT) tape_release(&reader->tape);
    return status;
}

sleet_status payload_take_tape(sleet_record_reader *reader, const sleet_payload *payload) {
    reader->payload = payload;
    reader->text = payload->bytes;
    return finish(reader, read_tape(reader, NULL));
}

static sleet_status parse_and_read(sleet_record_reader *reader, sleet_str bytes) {
    if (bytes.size == 0) return reader_reject(reader, "the message is empty");
    tape *t = &reader->tape;
    tape_clear(t, bytes);
    sleet_error cause;
    cause.message[0] = '\0';
    const sleet_status status = reader->format->parse(reader->format_state, bytes, reader, &cause);
    if (status == SLEET_ERR_MEMORY) return status;
    if (status == SLEET_OK && t->depth == 0) return read_tape(reader, NULL);

    sleet_error fault;
    if (status == SLEET_ERR_LIMIT && t->count >= TAPE_TOKENS_MAX) {
        sleet_error_set(&fault, status, "it holds more than %d values", TAPE_TOKENS_MAX);
        t->count = 0;
    } else if (status == SLEET_ERR_LIMIT) {
        sleet_error_set(&fault, status, "nested past %d levels", TAPE_DEPTH_MAX);
    } else {
        sleet_error_set(&fault, status, "not %s: %s", reader->format->name,
                        status == SLEET_OK ? "it is cut short" : cause.message);
    }
    return read_tape(reader, fault.message);
}

sleet_status payload_take(sleet_record_reader *reader, const sleet_payload *payload) {
    reader->payload = payload;
    reader->text = payload->bytes;
    return finish(reader, parse_and_read(reader, payload->bytes));
}

sleet_status payload_read(sleet_record_reader *reader, const sleet_payload *payload) {
    SLEET_TRY(payload_take(reader, payload));
    return reader_flush(reader);
}

sleet_payload sleet_payload_again(const sleet_context *ctx, const sleet_reject *rejects,
                                  size_t count) {
    return (sleet_payload){.bytes = rejects->text,
                           .source = rejects->source,
                           .arrival = rejects->arrived ? rejects->arrived : sleet_wall_time(ctx),
                           .key = rejects->key,
                           .again = rejects,
                           .again_count = count};
}

sleet_status sleet_record_read(sleet_record_reader *reader, const sleet_payload *payload,
                               sleet_event_clock *clock) {
    /* Messages come from many senders, so none learns its dialect from the one before. */
    record_source source = {.name = payload->source,
                            .dialect = {.previous = payload->arrival},
                            .clock = *clock,
                            .newest = SLEET_TIME_MIN,
                            .given = payload->given};
    reader_begin(reader, &source, payload->arrival, true);
    const sleet_status status = payload_read(reader, payload);
    reader->source = NULL;
    *clock = source.clock;
    return status;
}
