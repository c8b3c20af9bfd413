/* Rows as lines of CSV or JSON. */
#ifndef FILE_SINK_ROW_TEXT_H
#define FILE_SINK_ROW_TEXT_H

#include <sleet/file_sink.h>
#include <sleet/text.h>

typedef struct row_text {
    sleet_file_sink_config style; /* with no default left open */
    const sleet_fields *fields;
    sleet_str *member_names;  /* JSON: what stands before each value, such as ,"ts": */
    bool starts_plainly[256]; /* CSV: by first byte, true if it can begin no formula */
} row_text;

/* `fields` and `arena` must outlive it. */
sleet_status row_text_init(row_text *rows, const sleet_file_sink_config *style,
                           const sleet_fields *fields, sleet_arena *arena);

/* JSON Lines has no header. */
sleet_status row_text_header(const row_text *rows, sleet_buffer *out);

/* Appends a line for each row. Its config is a row_text. */
sleet_encoder row_text_encode;

#endif
