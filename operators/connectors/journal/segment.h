/* One file of a journal: a header, then checksummed batches of entries. docs/storage.md gives the
 * layout. Every error names the file. */
#ifndef JOURNAL_SEGMENT_H
#define JOURNAL_SEGMENT_H

#include <limits.h>
#include <sleet/buffer.h>
#include <sleet/value.h>

#define SEGMENT_SUFFIX ".journal"
enum { SEGMENT_NAME_DIGITS = 20, SEGMENT_BATCH_BYTES_MAX = 64 << 20 };

/* An open file and a place in it. */
typedef struct segment {
    int fd; /* -1 when closed */
    uint64_t offset;
    uint64_t next; /* the number of the first entry at `offset` */
    char path[PATH_MAX];
} segment;

/* A segment is named after the number of its first entry. */
void segment_path(const char *folder, uint64_t first, char path[PATH_MAX]);

/* Each of these three closes `file` and puts another in its place, at its first batch. The first
 * makes an empty segment appear whole or not at all, by way of the path `draft`, and the caller
 * syncs the folder. The last takes `fd` over, even if it fails. */
sleet_status segment_create(segment *file, const char *folder, uint64_t first, const char *draft,
                            sleet_error *err);
sleet_status segment_open(segment *file, const char *folder, uint64_t first, sleet_error *err);
sleet_status segment_adopt(segment *file, int fd, const char *folder, uint64_t first,
                           sleet_error *err);
void segment_close(segment *file);

/* Replaces `entries` with the next batch's. SLEET_END at the end of the file. */
sleet_status segment_read(segment *file, sleet_buffer *entries, sleet_error *err);

/* Moves to the end, cuts off a torn last batch of `*torn` bytes, and syncs what is left. */
sleet_status segment_recover(segment *file, uint64_t *torn, sleet_error *err);

/* Writes a batch of `count` entries, and syncs it. */
sleet_status segment_append(segment *file, sleet_str entries, uint32_t count, sleet_error *err);

/* Reports that `action` failed on `path`, with errno's reason. */
sleet_status segment_io_error(const char *action, const char *path, sleet_error *err);

#endif
