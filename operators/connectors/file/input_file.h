/* One input of a file spout: which file it is, and how far it has been read. */
#ifndef FILE_INPUT_FILE_H
#define FILE_INPUT_FILE_H

#include "content.h"
#include "operators/formats/reader.h"
#include "read_buffer.h"
#include "stem.h"

/* How far the sort of a whole file has come, counted from the file's position. */
typedef struct sort_progress {
    bool begun;
    sleet_time horizon;     /* later times are malformed, however long the sort takes */
    uint64_t end;           /* the bytes that it covers, once it has read them all; until then 0 */
    uint64_t rows, rejects; /* that have been emitted */
} sort_progress;

/* What a checkpoint said of how a file was read, until that has been squared with today's config.
 * It is in the context's arena. */
typedef struct saved_reading {
    sleet_str header;      /* the line, which is matched with the columns when a row needs it */
    const uint16_t *cells; /* in its place, if it was not kept; NULL once the rest is settled */
    size_t cell_count;
    uint64_t columns, encoding; /* hashes of those settings */
} saved_reading;

typedef struct input_file {
    const char *path;
    const char *origin; /* the last name that it had among those that the spout's `path` matches */
    sleet_str stem;     /* of the origin. A log and its rotated files have the same. */
    file_stamp stamp;   /* when it was last looked for; all zeros for a pipe */
    file_head head;

    record_source source;
    read_position position; /* out of date while the cursor is on this file */
    file_fingerprint fingerprint;
    uint64_t line; /* how many have been read */
    csv_layout layout;
    sleet_time rank; /* its newest time when its last turn ended */
    bool sniffed;    /* it has been searched for cells that settle its dialect */
    bool skipping;   /* the position is inside a line that was too long */
    bool ended;
    sort_progress sort;
    sleet_buffer wrapper; /* the JSON text around the array that the position is in, if any */
    saved_reading saved;
    uint64_t counted; /* its bytes on disk that the gauge of progress takes in */

    /* For `follow`. */
    bool caught_up;    /* every whole line that it had at its stamp has been read */
    bool superseded;   /* its writer has gone on to a newer file, so its last line needs no end */
    bool lost;         /* it was not found under any name */
    bool just_changed; /* the last update added it, or found it under another name */
    sleet_time seen_at;

    sleet_value *given; /* NULL, or for each field the part of the origin that stands for it */
} input_file;

typedef struct input_list input_list;

/* An input of which nothing has been read. Failures leave their message in the context. */
sleet_status input_file_new(sleet_context *ctx, const input_list *inputs, const char *path,
                            const char *origin, input_file **out);
void input_file_free(input_file *file);

sleet_status input_file_rename(input_file *file, const char *path, const char *origin);

/* The key group that the files of one stem are saved under. */
uint32_t stem_group(sleet_str stem);

/* Whether the two get the same fields from their names. */
bool input_files_give_alike(const input_file *a, const input_file *b, size_t field_count);

/* Lets a file that has not been begun go on with the header, dialect and clock of the one whose
 * place it takes. */
sleet_status input_file_inherit(input_file *file, const input_file *from, size_t column_count);

#endif
