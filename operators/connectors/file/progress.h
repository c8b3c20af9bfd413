/* The gauges that tell how far a spout has come through whole files, in their bytes on disk. */
#ifndef FILE_PROGRESS_H
#define FILE_PROGRESS_H

#include "cursor.h"

typedef struct input_progress {
    double *read_bytes, *size_bytes;
} input_progress;

static inline sleet_status progress_open(sleet_context *ctx, input_file *const *files, size_t count,
                                         input_progress *out) {
    SLEET_TRY(sleet_gauge(ctx, "input_size_bytes", SLEET_GAUGE_SUM, &out->size_bytes));
    SLEET_TRY(sleet_gauge(ctx, "input_read_bytes", SLEET_GAUGE_SUM, &out->read_bytes));
    *out->size_bytes = *out->read_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        files[i]->counted = files[i]->ended ? files[i]->stamp.size : 0;
        *out->size_bytes += (double)files[i]->stamp.size;
        *out->read_bytes += (double)files[i]->counted;
    }
    return SLEET_OK;
}

/* After the cursor has read in the file, or in a copy of it. */
static inline void progress_note(const input_progress *progress, input_file *file,
                                 const cursor *c) {
    const unpacker *archive = c->content.unpacker;
    const uint64_t reached = archive              ? unpacker_packed_bytes(archive)
                             : c->content.fd >= 0 ? c->place
                                                  : 0;
    if (reached <= file->counted) return;
    *progress->read_bytes += (double)(reached - file->counted);
    file->counted = reached;
}

static inline void progress_share(sleet_context *ctx, const input_progress *progress) {
    sleet_progress_set(ctx, *progress->read_bytes / (*progress->size_bytes + 1));
}

#endif
