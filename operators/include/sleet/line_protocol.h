/* Rows as points of InfluxDB's line protocol, for the InfluxDB sink and the file sink:
 *
 *   readings,device=p1,site=north temperature=21.5,state="open" 1704067200000000000
 *
 * A point is always one line, and means the same to InfluxDB and to VictoriaMetrics. What the
 * protocol cannot escape is percent-encoded, so that different names stay different: a line feed is
 * %0A, and a backslash in a name is %5C if it is last or stands before something that needs an
 * escape. A percent sign that would read as one of these, or as %25, is %25. */
#ifndef SLEET_LINE_PROTOCOL_H
#define SLEET_LINE_PROTOCOL_H

#include <sleet/buffer.h>
#include <sleet/context.h>

SLEET_BEGIN_API

typedef struct sleet_point_writer sleet_point_writer;

/* For a sink's `declare` or `open`: a writer of its inputs, which lives in the context's arena.
 * They must be alike, and have an event time. A NULL `measurement` is the component's name. NULL
 * `tags` are the stream's key and the fields that were added since, such as a lookup's. Every other
 * field of the stream is a field of the point. */
sleet_status sleet_point_writer_new(sleet_context *ctx, const char *measurement,
                                    const sleet_fields *tags, const sleet_point_writer **out);

/* Whether that field of the stream is one field of the point. A tag and the time are not, nor is
 * the value of a stream with a metric: its text goes to a second field. */
bool sleet_point_writer_is_field(const sleet_point_writer *writer, size_t field);

/* Appends the line for a row, with its time in nanoseconds. Nulls, NaN, infinities and empty tags
 * are left out, and a row that has no field left gives no line. An integer is written as a float,
 * so that a decimal may follow it in the same field, unless it is past 2^53 and would round. */
sleet_status sleet_point_write(const sleet_point_writer *writer, const sleet_value *row,
                               sleet_buffer *out);

SLEET_END_API
#endif
