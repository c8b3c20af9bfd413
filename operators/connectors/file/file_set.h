/* The files of one task, kept in step with what is on disk. A file is known by its content, so it
 * keeps its position when it is renamed, copied away or compressed. */
#ifndef FILE_SET_H
#define FILE_SET_H

#include "inputs.h"

typedef struct file_set {
    const input_list *inputs;
    cursor *cursor;

    /* In order of stem after an update, and within a stem the oldest first. */
    input_file **files;
    size_t count;
    sleet_buffer storage;

    uint64_t digest;  /* of the names and stamps that the last update saw */
    bool has_changed; /* the last update added or renamed a file */
    size_t present;   /* how many files it saw, those of other tasks included */

    uint64_t old_columns; /* for saved.c: the hash of columns for layouts that lack it, or 0 */
} file_set;

/* Adds an input of which nothing has been read. */
sleet_status file_set_add(file_set *set, const char *path, const char *origin, input_file **out);
void file_set_release(file_set *set);

/* Finds each file again, adds the new ones, and forgets those that are gone. It takes the cursor
 * off a file that it moves or frees. Without `follow` it refuses a file that was replaced, or is
 * gone before its end. */
sleet_status file_set_update(file_set *set);

/* saved.c */

sleet_status saved_write(const file_set *set);

/* Adds the record's file to the set. */
sleet_status saved_read(file_set *set, sleet_values record);

/* After the first update: refuses a change of the config that a file cannot go on under. */
sleet_status saved_settle(const file_set *set);

#endif
