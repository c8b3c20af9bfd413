/* A part is one worker's file of a checkpoint: a run of records, each after a one-byte tag.
 * A tag below SLEET_KEY_GROUPS is the key group of an operator's own record. */
#ifndef RUNTIME_PART_H
#define RUNTIME_PART_H

#include "runtime/storage/manifest.h"
#include "runtime/waker.h"

enum {
    TAG_METRIC = 0xfe, /* a record of the account */
    TAG_TASK =
        0xff, /* [component, first group, end group, ended, watermark] opens a task's records */
};

typedef struct part_writer part_writer;

sleet_status part_writer_new(const char *folder, const char *name, part_writer **out,
                             sleet_error *err);
sleet_status part_write(part_writer *p, uint8_t tag, sleet_values record, sleet_error *err);

/* Has a duplicate of `fd` synced along with the part. */
sleet_status part_add_file(part_writer *p, int fd, const char *name, sleet_error *err);

/* Ends the part. Given a waker, it syncs on a thread of its own and returns SLEET_AGAIN; call it
 * again after each wake. Without one it does not sync. */
sleet_status part_finish(part_writer *p, waker *when_synced, part_entry *out, sleet_error *err);

/* Waits for a sync that is under way. */
void part_writer_free(part_writer *p);

/* Maps a part, and checks it against its entry. */
sleet_status part_map(const char *folder, const part_entry *entry, sleet_str *out,
                      sleet_error *err);

#endif
