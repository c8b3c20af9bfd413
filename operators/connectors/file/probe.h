/* A look at the head of a file, to tell whether it is one that a spout knows. */
#ifndef FILE_PROBE_H
#define FILE_PROBE_H

#include "input_file.h"

typedef struct file_probe {
    file_content content;
    size_t size;
    char head[UNPACK_HEAD_BYTES];
} file_probe;

/* Close it whether or not this succeeds. A failure is worded in `content.fault`, and is
 * SLEET_ERR_NOT_FOUND if the path no longer leads to that inode. */
sleet_status probe_open(file_probe *probe, const char *path, uint64_t inode);
void probe_close(file_probe *probe);

file_head probe_head(const file_probe *probe);

typedef enum probe_match {
    PROBE_DIFFERS,
    PROBE_HOLDS,      /* all that was read from the file */
    PROBE_HOLDS_PART, /* it begins as the file does, and ends before its position */
} probe_match;

/* A long archive is judged by its head alone, and the cursor checks the rest. */
probe_match probe_compare(file_probe *probe, const input_file *file);

/* Whether it has nothing that the other lacks, as a copy or an archive in the making does. With
 * `by_head` only an archive's head is compared, which is cheap enough for every update. */
bool probe_is_copy(file_probe *probe, file_probe *other, bool by_head);

#endif
