/* Where a file sink's bytes go: a regular file, which can be cut back to an earlier size, or a
 * stream (standard output, a pipe, a device), which cannot and may make the writer wait. */
#ifndef FILE_SINK_OUTPUT_H
#define FILE_SINK_OUTPUT_H

#include <sleet/state.h>

typedef struct output {
    const char *path;
    const char *name; /* for messages */
    int fd;           /* -1 until it is open */
    bool is_stream;
    bool may_block;
    uint64_t size; /* of a file */
} output;

/* An offset in a file, and a hash of the bytes at both ends of what lies before it. The hash tells
 * a replaced file, and unlike an inode number it survives a move to another disk. */
typedef struct output_mark {
    uint64_t size, hash;
} output_mark;

bool output_is_stream(const char *path);

/* Touches nothing yet. `path` is borrowed. */
output output_at(const char *path);
void output_close(output *out);

/* Claims a file. It is made if there is none, unless a checkpoint says that it had bytes. */
sleet_status output_open(output *out, sleet_context *ctx, uint64_t saved_size);

/* Three ways to begin writing a file that is open. */
sleet_status output_empty(output *out, sleet_error *err);
sleet_status output_return_to(output *out, output_mark mark, sleet_error *err);
/* Keeps the whole lines. With `csv`, a line break in quotes ends no line. */
sleet_status output_continue(output *out, bool csv, sleet_error *err);

/* If the file was cut short from outside, the mark is one that no file fits. */
sleet_status output_get_mark(const output *out, output_mark *mark, sleet_error *err);

/* A hash of a file's inode number and time of birth. It outlasts a renaming but no copying, and is
 * 0 where the file system keeps no such time. */
uint64_t output_identity(int fd);

/* SLEET_ERR_STATE unless the file still has what it had before the mark. */
sleet_status output_check_mark(const output *out, output_mark mark, sleet_error *err);

/* Finds out whether the file has this text at this offset. */
sleet_status output_has_at(const output *out, uint64_t offset, sleet_str text, bool *has,
                           sleet_error *err);

/* Makes the file's name last through a power cut. False, with errno, if that fails. */
bool output_sync_folder_of(const char *path);

/* Cuts a file that is not open back to the mark, and says whether it fits that. */
bool output_cut_back(int folder_fd, const char *path, output_mark mark);

/* Syncs the file, gives it the new name if there is one, and opens whatever then has its path. */
sleet_status output_rename(output *out, const char *new_name, sleet_context *ctx);

/* Renames the file PATH.1, and opens a new one. */
sleet_status output_roll(output *out, sleet_context *ctx);

/* Writes whole lines and moves `lines` past what was taken. A stream may return SLEET_AGAIN: wait
 * until `fd` is writable or, while it is -1, for a named pipe to get a reader. Raises no signal. */
sleet_status output_write(output *out, sleet_str *lines, sleet_error *err);

#endif
