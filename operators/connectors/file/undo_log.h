/* A restart cuts each file back to where it was at the checkpoint. But a sink with many files saves
 * only those that it has in use, so before it appends to another, it logs that one's size. */
#ifndef FILE_SINK_UNDO_LOG_H
#define FILE_SINK_UNDO_LOG_H

#include "output.h"

#include <sleet/buffer.h>

typedef struct undo_entry {
    uint64_t checkpoint; /* the last that had been saved */
    output_mark mark;
    const char *path;
} undo_entry;

/* All of these need a state folder. */

/* The entry is on disk at the return. */
sleet_status undo_log_append(sleet_context *ctx, const char *path, output_mark mark);

/* Reads the log into `text`, for undo_log_next. There may be none. */
sleet_status undo_log_read(sleet_context *ctx, sleet_buffer *text);

/* Takes the next entry off the text, and lends its path. False at the end, or at a torn entry. */
bool undo_log_next(sleet_str *text, undo_entry *out);

sleet_status undo_log_clear(sleet_context *ctx);

#endif
