/* The segments of one journal, in their folder. One thread may append while another reads and
 * trims: the two share nothing but the files. */
#ifndef JOURNAL_SHELF_H
#define JOURNAL_SHELF_H

#include "segment.h"

#include <sleet/state.h>

typedef struct shelf {
    const char *folder;     /* borrowed */
    uint64_t segment_bytes; /* a segment that has reached this size is followed by a new one */
    const char *fence;      /* see sleet_fence_folder */
    int folder_fd;          /* holds the lock, where there is no fence */
    segment writer, reader;
} shelf;

typedef struct shelf_found {
    uint64_t bytes; /* in all segments */
    uint64_t torn;  /* bytes cut from the last */
} shelf_found;

/* Recovers the last segment, and puts the reader at the start of the one that holds `resume_at`.
 * Close it whether or not this succeeds. Without a `task`, nothing is fenced. */
sleet_status shelf_open(shelf *files, sleet_context *task, const char *folder,
                        uint64_t segment_bytes, uint64_t resume_at, shelf_found *found,
                        sleet_error *err);
void shelf_close(shelf *files);

/* Makes a batch durable, and sure to be found by whichever worker comes next.
 * `*grown` is by how many bytes the files grew. */
sleet_status shelf_append(shelf *files, sleet_str entries, uint32_t count, uint64_t *grown,
                          sleet_error *err);

/* Reads the batch that begins with entry `reader.next`, which must have been appended. */
sleet_status shelf_read(shelf *files, sleet_buffer *entries, sleet_error *err);

/* Deletes the segments whose entries all come before `keep`. */
sleet_status shelf_trim(const shelf *files, uint64_t keep, uint64_t *freed, sleet_error *err);

#endif
