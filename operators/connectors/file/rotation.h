/* Files that change under a sink: logrotate moves or empties them, and a job whose columns have
 * changed sets them aside. */
#ifndef FILE_SINK_ROTATION_H
#define FILE_SINK_ROTATION_H

#include "output.h"
#include "row_text.h"

#include <limits.h>

/* Whether these rows may follow those in the file: it is empty, or begins as they would. */
sleet_status rotation_fits(const output *out, const row_text *rows, bool *fits, sleet_error *err);

/* Differs for two ways of writing rows that do not belong in one file, though they may begin alike.
 * It is never 0. */
uint64_t rotation_style(const row_text *rows);

/* Renames rows.csv to rows.1.csv, or to the next number that is free, and opens a new rows.csv. */
sleet_status rotation_set_aside(output *out, sleet_context *ctx);

/* The name that rotation_set_aside gives a file with this number. False if it is too long. */
bool rotation_numbered_name(const char *path, unsigned number, char name[PATH_MAX]);

/* Makes an open file one to append to. It is set aside if the rows do not fit, and otherwise its
 * last line is given an end. */
sleet_status rotation_adopt(output *out, const row_text *rows, sleet_context *ctx);

/* Adopts the file that has the path now, if the open one was moved away or cut short. */
sleet_status rotation_follow(output *out, const row_text *rows, sleet_context *ctx, bool *is_new);

/* Does nothing unless the file is empty. */
sleet_status rotation_write_header(output *out, const row_text *rows, sleet_error *err);

/* A mark that covers no more than a header would fit older files too, so it tells no file. */
bool rotation_covers_rows(const row_text *rows, output_mark mark);

/* Cuts back to `mark` the file that had this path then, if it is still in the folder under a name
 * such as rows.csv.1, rows.csv-20240101 or rows.1.csv. A compressed one is not found. */
void rotation_cut_moved(const char *path, const row_text *rows, output_mark mark);

/* The same for a file that had no rows then, and is known by its output_identity instead. */
void rotation_cut_renamed(const char *path, uint64_t identity, uint64_t size);

#endif
