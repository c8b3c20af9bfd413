/* The cursor reads one input at a time, and turns its bytes into records. A task has one, with one
 * descriptor and one read buffer, which it moves from file to file. Of the other files it keeps
 * only their positions. */
#ifndef FILE_CURSOR_H
#define FILE_CURSOR_H

#include "input_file.h"
#include "operators/formats/columns.h"
#include "operators/formats/csv/header.h"

#include <sleet/file_spout.h>
#include <sleet/journal.h>
#include <sleet/json.h>

typedef enum input_kind { INPUT_FILES, INPUT_FOLLOWED, INPUT_PIPE } input_kind;

typedef struct cursor {
    sleet_context *ctx;
    const sleet_file_spout_config *config;
    input_kind kind;
    input_file *file;
    sleet_record_reader *records; /* NULL to read no further than the header */

    uint64_t place; /* where the next block begins; see read_mark */
    size_t block_bytes;
    file_content content; /* of a regular file */
    bool is_checked;      /* since it was opened, it was found to hold what has been read */

    int pipe_fd;
    sleet_journal *journal;
    sleet_time arrived; /* when the last block did */

    read_buffer buffer;
    header_search search;
    csv_scanner scanner;
    csv_rows rows;
    column_converter columns;
    struct document_reader *documents;

    input_file borrowed; /* the file of a fork, which owns nothing in it */
} cursor;

/* Its records are then documents, and in any other format lines. */
static inline bool cursor_reads_json(const cursor *c) {
    return c->config->format == &sleet_json_format || c->config->format == &sleet_senml_format;
}

/* cursor.c */

sleet_status cursor_new(sleet_context *ctx, input_kind kind, cursor **out);
void cursor_free(cursor *c);

/* Gives it a record reader, which it then owns. */
sleet_status cursor_take_reader(cursor *c, const input_list *inputs, sleet_record_reader *reader);

/* Leaves the file that it was on, and goes to the position of this one, which may be NULL. */
sleet_status cursor_move(cursor *c, input_file *file);

/* Goes to the beginning of its file. */
sleet_status cursor_rewind(cursor *c);

/* For looking ahead in a regular file: puts a second cursor, with no record reader, where `c` is.
 * It is made if `*fork` is NULL. Reuse it, or an archive is unpacked anew each time. */
sleet_status cursor_fork(cursor *c, cursor **fork);

/* Adds a block to the read buffer, or finishes it. It may also return with neither done, and gives
 * SLEET_AGAIN if a live input has no more for now. */
sleet_status cursor_fill(cursor *c);

/* Writes the cursor's position into its file. */
void cursor_note(cursor *c);

/* Reads a few hundred records, or fewer if the file has shown a time and the position reaches
 * `until`. SLEET_AGAIN if a live input has no more for now, and SLEET_END at the end. */
sleet_status cursor_read(cursor *c, uint64_t until);

/* Reads ahead without emitting, as far as it takes to learn how the file writes numbers and dates.
 * So 03/04/2024 on its first line is settled by 13/04/2024 on its last. Call it until the file is
 * `sniffed`, when the cursor is back at its beginning. */
sleet_status cursor_sniff(cursor *c);

/* lines.c: takes a line that is no record, or the records that begin within `reach` bytes, and
 * counts them off `budget`. SLEET_AGAIN if the read buffer holds too little to go on. */
sleet_status lines_take(cursor *c, size_t reach, size_t *budget);
sleet_status lines_lack_header(cursor *c);

/* Sets the file's layout from the header that it had before a restart, for the columns that are
 * wanted now. The layout's delimiter and the file's dialect must have been restored. */
sleet_status lines_recall_header(cursor *c, input_file *file, sleet_str text);

/* documents.c: as lines_take, for JSON. */
sleet_status documents_take(cursor *c, size_t reach, size_t *budget);
void documents_free(struct document_reader *d);

/* disk.c and pipe.c: cursor_fill for each. */

sleet_status disk_fill(cursor *c);

/* Fails, because the file no longer holds what was read from it. */
sleet_status disk_refuse_changed(sleet_context *ctx, const input_file *file, bool is_shorter);

sleet_status pipe_open(cursor *c);
sleet_status pipe_fill(cursor *c);

/* replay.c: the spout's `replay`. `file` is where the line came from, or NULL if that is gone. */
sleet_status cursor_replay(cursor *c, input_file *file, const sleet_reject *rejects, size_t count);

#endif
