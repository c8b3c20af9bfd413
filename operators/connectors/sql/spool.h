/* A spool is a file with the rows of one checkpoint, as batches that each follow their size and
 * checksum. Spools are numbered from 1, and take turns in two files. */
#ifndef SQL_SPOOL_H
#define SQL_SPOOL_H

#include <sleet/buffer.h>
#include <stdint.h>

typedef struct spool {
    int fd;
    const char *path;
    uint64_t number, size;
} spool;

/* Each moves `offset` past the batch. Threads may use different parts of a file at once. */
sleet_status spool_write(const spool *file, uint64_t *offset, const sleet_buffer *batch,
                         sleet_error *err);
sleet_status spool_read(const spool *file, uint64_t *offset, sleet_buffer *batch, sleet_error *err);

/* Tells this spool from a later one in the same file. 0 if the file is empty. */
uint64_t spool_fingerprint(const spool *file);

sleet_status spool_empty(const spool *file, sleet_error *err);

#endif
