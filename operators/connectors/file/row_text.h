/* Rows as lines of CSV, JSON or the line protocol. */
#ifndef FILE_SINK_ROW_TEXT_H
#define FILE_SINK_ROW_TEXT_H

#include <sleet/file_sink.h>
#include <sleet/line_protocol.h>
#include <sleet/text.h>

typedef struct row_text {
    sleet_file_sink_config style; /* with no default left open */
    const sleet_fields *fields;
    sleet_str *member_names;          /* JSON: what stands before each value, such as ,"ts": */
    size_t optional_from;             /* JSON: from this field on, a null is left out */
    bool starts_plainly[256];         /* CSV: by first byte, true if it can begin no formula */
    const sleet_point_writer *points; /* the line protocol */
    sleet_value *row;                 /* and its scratch */
} row_text;

/* For CSV and JSON. `fields` and `arena` must outlive it. */
sleet_status row_text_init(row_text *rows, const sleet_file_sink_config *style,
                           const sleet_fields *fields, sleet_arena *arena);

/* For the sink's inputs, in any format. It lasts as long as the context's arena. */
sleet_status row_text_init_for(row_text *rows, const sleet_file_sink_config *style,
                               sleet_context *ctx);

/* Only CSV has a header. */
sleet_status row_text_header(const row_text *rows, sleet_buffer *out);

/* Appends a line for each row. Its config is a row_text. */
sleet_encoder row_text_encode;

#endif
