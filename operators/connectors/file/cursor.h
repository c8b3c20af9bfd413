/* The file spout from inside. A task has one cursor, with one descriptor and one read buffer, which
 * it moves from file to file; of the others it keeps only their places. */
#ifndef FORMAT_CURSOR_H
#define FORMAT_CURSOR_H

#include "operators/formats/columns.h"
#include "operators/formats/csv/header.h"
#include "read_buffer.h"

#include <sleet/file_spout.h>
#include <sleet/journal.h>

/* Tells a file that has only grown from one that was replaced. */
typedef struct file_fingerprint {
    uint64_t size; /* how much has been read */
    uint64_t hash; /* of the first and the last bytes of that */
    uint64_t inode;
} file_fingerprint;

/* How far the sort of a whole file has come, counted from the file's position. */
typedef struct sort_progress {
    bool begun;
    sleet_time horizon;     /* later times are malformed, however long the sort takes */
    uint64_t end;           /* the bytes that it covers, once it has read them all; until then 0 */
    uint64_t rows, rejects; /* that have been emitted */
} sort_progress;

typedef struct input_file {
    const char *path;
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
} input_file;

typedef enum input_kind { INPUT_FILES, INPUT_FOLLOWED, INPUT_PIPE } input_kind;

typedef struct cursor {
    sleet_context *ctx;
    const sleet_file_spout_config *config;
    input_kind kind;
    input_file *file;
    sleet_record_reader *records; /* NULL to read no further than the header */

    int fd;
    uint64_t place; /* of the next block */
    size_t block_bytes;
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

/* cursor.c */

sleet_status cursor_new(sleet_context *ctx, input_kind kind, cursor **out);
void cursor_free(cursor *c);

/* Leaves the file that it was on, and goes to the position of this one, which may be NULL. */
sleet_status cursor_move(cursor *c, input_file *file);

/* Goes to the beginning of its file, or of the one that has taken its name. */
sleet_status cursor_rewind(cursor *c);

/* For looking ahead in a regular file: puts a second cursor, with no record reader, where `c` is.
 * It is made if `*fork` is NULL. Use the same one again, or an archive is unpacked anew each time.
 */
sleet_status cursor_fork(cursor *c, cursor **fork);

/* Adds a block to the read buffer, or finishes it. It may also return with neither done, and gives
 * SLEET_AGAIN if a live input has no more for now. */
sleet_status cursor_fill(cursor *c);

/* Writes the cursor's place into its file. */
void cursor_note(cursor *c);

/* Reads a few hundred records, or stops sooner once the file has shown a time and the position has
 * reached `until`. Returns SLEET_OK, SLEET_AGAIN if a live input has no more for now, or SLEET_END.
 */
sleet_status cursor_read(cursor *c, uint64_t until);

/* Reads ahead without emitting, as far as it takes to learn how the file writes numbers and dates.
 * So 03/04/2024 on its first line is settled by 13/04/2024 on its last. Call it until the file is
 * `sniffed`, when the cursor is back at its beginning. */
sleet_status cursor_sniff(cursor *c);

/* lines.c: takes a line that is no record, or the records that begin within `reach` bytes, and
 * counts them off `budget`. SLEET_AGAIN if the read buffer holds too little to go on. */
sleet_status lines_take(cursor *c, size_t reach, size_t *budget);
sleet_status lines_lack_header(cursor *c);

/* documents.c: as lines_take, for JSON. */
sleet_status documents_take(cursor *c, size_t reach, size_t *budget);
void documents_free(struct document_reader *d);

/* disk.c and pipe.c. Each fill adds a block to the read buffer or finishes it, or gives
 * SLEET_AGAIN. */

/* Opens the cursor's file, and refuses it unless it still holds what was read from it. */
sleet_status disk_open(cursor *c);
sleet_status disk_fill(cursor *c);

sleet_status pipe_open(cursor *c);
sleet_status pipe_fill(cursor *c);

/* replay.c: the spout's `replay`. `file` is the one that the line came from, or NULL if it is gone.
 */
sleet_status cursor_replay(cursor *c, input_file *file, const sleet_reject *rejects, size_t count);

/* saved.c: one record for each file. */

uint32_t saved_group(const input_file *file);
sleet_status saved_write(sleet_context *ctx, const input_file *file, size_t field_count);

/* `files` are in order of path. */
sleet_status saved_read(sleet_context *ctx, sleet_values record, input_file *files, size_t count,
                        size_t field_count);

#endif
