/* A live job appends to a file, and so do a replay and the same job under another state folder. A
 * job that resumes cuts off what it wrote after its checkpoint, and must tell that from their rows.
 * So whoever takes a file over leaves a note beside it, in .NAME.sleet: who, and at what size. */
#ifndef FILE_SINK_TAKEOVER_H
#define FILE_SINK_TAKEOVER_H

#include "output.h"

typedef struct takeover {
    bool is_noted;    /* there is a note, and the file still begins as it did then */
    bool is_ours;     /* it was left under this job's state folder */
    bool is_anothers; /* another job left it, perhaps for a file that has been moved away since */
    bool may_follow_another; /* so, or ours has saved no checkpoint since it took over */
    output_mark mark;
    uint64_t checkpoint; /* the writer's last, at that time */
} takeover;

takeover takeover_read(const output *out, const sleet_context *ctx);

/* Notes that what follows the file's present end is this job's. It is on disk at the return. */
sleet_status takeover_write(const output *out, sleet_context *ctx);

void takeover_remove(const output *out);

/* The same for a note at this path, which is not compared with any file. */
takeover takeover_read_note(const char *path, const sleet_context *ctx);
sleet_status takeover_write_note(const char *path, sleet_context *ctx, output_mark mark);

#endif
