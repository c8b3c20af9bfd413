/* Side streams: where tuples go that reach no output. */
#include "runtime/log.h"
#include "runtime/worker/worker.h"

#include <inttypes.h>
#include <sleet/text.h>
#include <stdio.h>

enum { SHOWN_TEXT_MAX = 200, REJECT_TEXT_MAX = SLEET_TUPLE_BYTES_MAX / 2 };

const char *sleet_reason_name(sleet_reason reason) {
    static const char *const names[SLEET_REASON_COUNT] = {
        "malformed", "duplicate", "late", "overwritten", "unmatched", "failed",
    };
    return (unsigned)reason < SLEET_REASON_COUNT ? names[reason] : "unknown";
}

static bool is_shown(const task *t, sleet_reason reason) {
    return !*t->counts.first_reject[reason] || t->watch.wants_reject[reason];
}

bool sleet_reject_is_read(const sleet_context *ctx, sleet_reason reason) {
    if (TOO_EARLY(ctx)) return false;
    const task *t = ctx->task;
    return is_shown(t, reason) || t->out.routes[reason] || t->out.routes[STREAM_REJECTS];
}

/* Keeps it in words, among the latest and perhaps as the first. */
static sleet_status show(task *t, const sleet_reject *reject) {
    char line[24] = "", shown[1024];
    if (reject->line) snprintf(line, sizeof line, ":%" PRIu64, reject->line);
    const sleet_str head = {
        reject->text.data, reject->text.size < SHOWN_TEXT_MAX ? reject->text.size : SHOWN_TEXT_MAX};
    const size_t length = head.size ? sleet_utf8_prefix(head) : 0;
    snprintf(shown, sizeof shown, "%s%s: %s%s%.*s%s", reject->source, line, reject->detail,
             head.size ? ": " : "", (int)length, length ? head.data : "",
             length < reject->text.size ? "..." : "");
    log_make_printable(shown);
    watch_reject(t, reject->reason, shown);
    if (*t->counts.first_reject[reject->reason]) return SLEET_OK;
    *t->counts.first_reject[reject->reason] = sleet_arena_text(&t->account.arena, shown);
    return t->account.arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static sleet_status publish(task *t, const sleet_reject *reject) {
    if (is_shown(t, reject->reason)) SLEET_TRY(show(t, reject));
    const sleet_str text = reject->text;
    emission e = {
        .values = SLEET_VALUES(
            sleet_text(sleet_reason_name(reject->reason)), sleet_text(t->node->name),
            sleet_text(reject->source), reject->line ? sleet_u64(reject->line) : sleet_null(),
            sleet_text(reject->detail),
            sleet_string(text.data, text.size < REJECT_TEXT_MAX ? text.size : REJECT_TEXT_MAX)),
        .parents = &t->current.node,
        .parent_count = t->current.node != NULL,
    };
    SLEET_TRY(task_emit(t, reject->reason, &e));
    return task_emit(t, STREAM_REJECTS, &e);
}

sleet_status sleet_set_aside(sleet_context *ctx, const sleet_reject *reject) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    task *t = ctx->task;
    if ((unsigned)reject->reason >= SLEET_REASON_COUNT)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "there is no reason number %d", reject->reason);
    t->out.activity++;
    ++*t->counts.set_aside[reject->reason];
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
    return publish(t, &whole);
}
