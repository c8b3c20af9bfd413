/* Side streams: where tuples go that reach no output. */
#include "runtime/worker/worker.h"

#include <inttypes.h>
#include <sleet/text.h>
#include <stdio.h>

enum { SHOWN_TEXT_MAX = 200, REJECT_TEXT_MAX = SLEET_TUPLE_BYTES_MAX / 2 };
#define LOSS_ENDS_AFTER SLEET_MINUTES(1)

const char *sleet_reason_name(sleet_reason reason) {
    static const char *const names[SLEET_REASON_COUNT] = {
        "malformed", "duplicate", "late", "overwritten", "unmatched", "failed",
    };
    return (unsigned)reason < SLEET_REASON_COUNT ? names[reason] : "unknown";
}

/* Only the first of a run of rejects is logged. The run ends after LOSS_ENDS_AFTER with none. */
static bool begins_loss(const task *t, sleet_reason reason) {
    return reason != SLEET_DUPLICATE && t->worker->now >= t->watch.loss_lasts_until[reason];
}

static bool is_shown(const task *t, sleet_reason reason) {
    return !*t->counts.first_reject[reason] || t->watch.wants_reject[reason] ||
           begins_loss(t, reason);
}

bool sleet_reject_is_read(const sleet_context *ctx, sleet_reason reason) {
    if (TOO_EARLY(ctx)) return false;
    const task *t = ctx->task;
    return is_shown(t, reason) || t->out.routes[reason] || t->out.routes[STREAM_REJECTS] ||
           t->out.routes[STREAM_REPLAYABLE] ||
           (reason != SLEET_DUPLICATE && t->out.routes[STREAM_LOSSES]);
}

/* Formats the reject for people. The text is kept as the latest sample of its reason, and perhaps
 * as the first. */
static sleet_status show(task *t, const sleet_reject *reject) {
    char line[24] = "", raw[1024], shown[sizeof raw];
    if (reject->line) snprintf(line, sizeof line, ":%" PRIu64, reject->line);
    const sleet_str head = {
        reject->text.data, reject->text.size < SHOWN_TEXT_MAX ? reject->text.size : SHOWN_TEXT_MAX};
    const size_t length = head.size ? strnlen(head.data, sleet_utf8_prefix(head)) : 0;
    snprintf(raw, sizeof raw, "%s%s: %s%s%.*s%s", reject->source, line, reject->detail,
             head.size ? ": " : "", (int)length, length ? head.data : "",
             length < reject->text.size ? "..." : "");
    sleet_printable(raw, shown, sizeof shown);
    if (begins_loss(t, reject->reason))
        sleet_log(&t->context, SLEET_LOG_WARNING, "set aside as %s: %s",
                  sleet_reason_name(reject->reason), shown);
    watch_reject(t, reject->reason, shown);
    if (*t->counts.first_reject[reject->reason]) return SLEET_OK;
    *t->counts.first_reject[reject->reason] = sleet_arena_text(&t->account.arena, shown);
    return t->account.arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

/* JSON writes times and binaries as strings. If the tuple has any but its event time, this gives a
 * letter for each field: t for a time, b for a binary, and else a dash. */
static sleet_value types_of(const sleet_reject *reject, char letters[SLEET_FIELDS_MAX]) {
    const size_t count = reject->schema && reject->values ? reject->schema->fields->count : 0;
    bool needed = false;
    for (size_t i = 0; i < count; i++) {
        const sleet_type type = reject->values[i].type;
        letters[i] = "-tb"[(type == SLEET_TIME) + 2 * (type == SLEET_BINARY)];
        needed |= letters[i] != '-' && i != reject->schema->time_field;
    }
    return needed ? sleet_string(letters, count) : sleet_null();
}

static sleet_status publish(task *t, const sleet_reject *reject) {
    if (is_shown(t, reject->reason)) SLEET_TRY(show(t, reject));
    const sleet_str text = {reject->text.data, reject->text.size < REJECT_TEXT_MAX
                                                   ? reject->text.size
                                                   : REJECT_TEXT_MAX};
    const bool is_binary = text.size && sleet_utf8_prefix(text) < text.size;
    const bool has_room = !is_binary || text.size < REJECT_TEXT_MAX / 2;
    const char *stream = reject->schema ? reject->schema->stream : NULL;
    char letters[SLEET_FIELDS_MAX];
    const sleet_values values = SLEET_VALUES(
        sleet_text(sleet_reason_name(reject->reason)), sleet_text(t->node->name),
        sleet_text(reject->source), reject->line ? sleet_u64(reject->line) : sleet_null(),
        sleet_text(reject->detail), sleet_string(text.data, text.size),
        stream && strcmp(stream, "default") != 0 ? sleet_text(stream) : sleet_null(),
        types_of(reject, letters),
        is_binary && has_room ? sleet_binary(text.data, text.size) : sleet_null(),
        reject->key.data ? sleet_string(reject->key.data, reject->key.size) : sleet_null(),
        reject->arrived ? sleet_timestamp(reject->arrived) : sleet_null(),
        reject->record ? sleet_u64(reject->record) : sleet_null(),
        reject->cut || !has_room || text.size < reject->text.size ? sleet_bool(true)
                                                                  : sleet_null());
    emission e = {
        .values = {values.items, SLEET_REJECT_FIELDS},
        .parents = &t->current.node,
        .parent_count = t->current.node != NULL,
    };
    SLEET_TRY(task_emit(t, reject->reason, &e));
    SLEET_TRY(task_emit(t, STREAM_REJECTS, &e));
    e.values = values;
    SLEET_TRY(task_emit(t, STREAM_REPLAYABLE, &e));
    return reject->reason == SLEET_DUPLICATE ? SLEET_OK : task_emit(t, STREAM_LOSSES, &e);
}

sleet_status sleet_set_aside(sleet_context *ctx, const sleet_reject *reject) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    task *t = ctx->task;
    if ((unsigned)reject->reason >= SLEET_REASON_COUNT)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "there is no reason number %d", reject->reason);
    t->out.activity++;
    ++*t->counts.set_aside[reject->reason];
    if (reject->reason != SLEET_DUPLICATE) SLEET_TRY(watch_loss(t, reject));
    sleet_time *lasts_until = &t->watch.loss_lasts_until[reject->reason];
    if (!begins_loss(t, reject->reason)) *lasts_until = t->worker->now + LOSS_ENDS_AFTER;
    if (!sleet_reject_is_read(ctx, reject->reason)) return SLEET_OK;

    sleet_reject whole = *reject;
    if (reject->schema && reject->values) {
        sleet_buffer *json = &t->worker->reject_text;
        json->size = 0;
        SLEET_TRY(sleet_values_to_json(reject->schema->fields, reject->values, json));
        whole.text = (sleet_str){json->data, json->size};
        if (!whole.source) whole.source = reject->schema->component;
    }
    if (!whole.source) whole.source = t->node->name;
    if (!whole.detail) whole.detail = sleet_reason_name(reject->reason);
    SLEET_TRY(publish(t, &whole));
    *lasts_until = t->worker->now + LOSS_ENDS_AFTER;
    return SLEET_OK;
}
