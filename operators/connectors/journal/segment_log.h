/* The segments of one journal, in their folder. One thread may append while another reads and
 * trims: the two share nothing but the files. */
#ifndef JOURNAL_SEGMENT_LOG_H
#define JOURNAL_SEGMENT_LOG_H

#include "segment.h"

#include <sleet/state.h>

typedef struct segment_log {
    const char *folder;     /* borrowed */
    uint64_t segment_bytes; /* a segment that has reached this size is followed by a new one */
    const char *fence;      /* see sleet_fence_folder */
    int folder_fd;          /* holds the lock, where there is no fence */
    uint64_t marked;        /* the first entry of the segment that is marked as the newest */
    segment writer, reader;
} segment_log;

typedef struct segment_log_found {
    uint64_t bytes; /* in all segments */
    uint64_t torn;  /* bytes cut from the last */
} segment_log_found;

/* Recovers the last segment, and puts the reader at the start of the one that holds `resume_at`.
 * Close it whether or not this succeeds. Without a `task`, nothing is fenced. */
sleet_status segment_log_open(segment_log *files, sleet_context *task, const char *folder,
                              uint64_t segment_bytes, uint64_t resume_at, segment_log_found *found,
                              sleet_error *err);
void segment_log_close(segment_log *files);

/* Makes a batch durable, and sure to be found by whichever worker comes next.
 * `*grown` is by how many bytes the files grew. */
sleet_status segment_log_append(segment_log *files, sleet_str entries, uint32_t count,
                                uint64_t *grown, sleet_error *err);

/* Reads the batch that begins with entry `reader.next`, which must have been appended. */
sleet_status segment_log_read(segment_log *files, sleet_buffer *entries, sleet_error *err);

/* Deletes the segments whose entries all come before `keep`. */
sleet_status segment_log_trim(const segment_log *files, uint64_t keep, uint64_t *freed,
                              sleet_error *err);

#endif
