#include "call.h"

#include <stdarg.h>
#include <stdio.h>

sleet_status call_open(sleet_context *ctx, row_call *call, size_t read_count, size_t write_count,
                       const void *config) {
    sleet_arena *arena = sleet_context_arena(ctx);
    call->in = sleet_arena_alloc(arena, read_count, sizeof *call->in);
    call->out = sleet_arena_alloc(arena, write_count, sizeof *call->out);
    call->texts = sleet_arena_alloc(arena, write_count, sizeof *call->texts);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    call->read_count = read_count;
    call->write_count = write_count;
    call->row = (sleet_row){.in = call->in,
                            .out = call->out,
                            .config = config,
                            .ctx = ctx,
                            .err = sleet_context_error(ctx),
                            .deadline = {SLEET_TIME_MAX, -1}};
    return SLEET_OK;
}

void call_release(row_call *call) {
    for (size_t i = 0; i < call->write_count; i++) sleet_buffer_release(&call->texts[i]);
    sleet_buffer_release(&call->spare_text);
}

sleet_status call_refuse(row_call *call, const char *function, const char *need) {
    call->misused = function;
    call->need = need;
    return call_check_use(call);
}

sleet_status call_check_use(const row_call *call) {
    if (!call->misused) return SLEET_OK;
    return sleet_error_set(call->row.err, SLEET_ERR_INVALID, "%s needs %s", call->misused,
                           call->need);
}

void call_explain(const row_call *call, sleet_status status, const sleet_fields *reads) {
    sleet_error *err = call->row.err;
    if (err->message[0]) return;
    sleet_error_set(err, status, "%s",
                    status == SLEET_NACK ? "the bolt failed it" : sleet_status_text(status));
    for (size_t i = 0; status == SLEET_ERR_TYPE && i < sleet_fields_count(reads); i++)
        sleet_error_set(err, status, "%s%s \"%s\" is %s", err->message, i ? "," : ":",
                        reads->names[i], sleet_type_name(call->in[i].type));
}

sleet_status call_failure(const row_call *call, sleet_status status) {
    if (status >= SLEET_ERR_INVALID) return status;
    return sleet_error_set(call->row.err, SLEET_ERR_INVALID,
                           "its function returned \"%s\"; to drop a tuple, set `keep` to false",
                           sleet_status_text(status));
}

sleet_status sleet_row_set_aside(sleet_row *row, const char *format, ...) {
    sleet_error reason; /* apart from the row's, which may be an argument */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    return sleet_error_set(row->err, SLEET_NACK, "%s", reason.message);
}

sleet_status sleet_row_printf(sleet_row *row, size_t index, const char *format, ...) {
    row_call *call = (row_call *)row;
    if (!row->out || index >= call->write_count)
        return call_refuse(call, __func__, "a tuple, and the place of a field in `writes`");

    /* The field's earlier text may be an argument, so the new one is made in a spare buffer. */
    sleet_buffer *text = &call->spare_text;
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const int size = vsnprintf(NULL, 0, format, arguments);
    const sleet_status status =
        size < 0 ? SLEET_ERR_RANGE : sleet_buffer_reserve(text, (size_t)size + 1);
    if (status == SLEET_OK) vsnprintf(text->data, (size_t)size + 1, format, again);
    va_end(again);
    va_end(arguments);
    SLEET_TRY(status);

    const sleet_buffer written = *text;
    *text = call->texts[index];
    call->texts[index] = written;
    call->out[index] = sleet_string(written.data, (size_t)size);
    return SLEET_OK;
}
