/* A descriptor as a journal's source: a pipe, a serial port or a socket. Each block that is read
 * becomes an entry. */
#ifndef CONNECTORS_DESCRIPTOR_H
#define CONNECTORS_DESCRIPTOR_H

#include <sleet/journal.h>

/* Opens a path, or standard input for "-", without waiting for a writer. -1 with errno set. */
int descriptor_open(const char *path);

typedef struct descriptor_intake {
    int fd;
    size_t block_bytes;

    /* The `source` that an entry gets, or NULL for none. `first_mark` is for a first block that
     * comes at once, `first_gap_mark` for one that follows a silence of `gap`, and `gap_mark` for
     * any later block that follows such a silence. */
    const char *first_mark, *first_gap_mark, *gap_mark;
    sleet_duration gap; /* 0 for none */

    /* Set by the copy. */
    bool gave_bytes;
    int error; /* the errno that ended the input, or 0 if it ended of itself */
} descriptor_intake;

/* On the intake thread. SLEET_OK once the input has ended or failed, and SLEET_END when intake must
 * end. Any other status is the journal's failure. */
sleet_status descriptor_copy(descriptor_intake *in, sleet_journal *journal, sleet_error *err);

#endif
