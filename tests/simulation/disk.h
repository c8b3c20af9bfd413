/* A disk that loses what was not synced. The state folder is a real one; this notes how much of it
 * each sync has made safe, and at a power cut rewrites it with some of the rest gone. */
#ifndef SIMULATION_DISK_H
#define SIMULATION_DISK_H

#include "simulation/operators.h"

/* What a sync is for. */
typedef enum sync_kind {
    SYNC_NONE,
    SYNC_PARENT, /* the state folder's own name */
    SYNC_PART,
    SYNC_SINK,
    SYNC_MANIFEST,
    SYNC_BEFORE_RENAME, /* of the folder, for the names of new parts */
    SYNC_AFTER_RENAME,
    SYNC_KIND_COUNT,
} sync_kind;

/* There is one disk at a time. `left_out` plants a fault: such syncs then do nothing. */
void disk_open(const char *folder, sync_kind left_out);
void disk_close(void);

/* For a plan's `sync`. */
int disk_sync(int fd);

/* A file descriptor that stands for a sink's rows. The disk keeps it. */
int disk_file_of(outside *sink);

/* The process will die in place of the sync after this many more. That sync fails, and
 * disk_take_death is then true once. */
void disk_die_after(uint64_t syncs);
bool disk_take_death(void);

/* No job may be running. Returns how many files or names lost something. */
uint64_t disk_cut_power(void);

#endif
