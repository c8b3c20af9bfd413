/* What a regular file holds, unpacked if it is an archive, and the hashes by which that is known
 * again after the file has grown, been renamed or been compressed. */
#ifndef FILE_CONTENT_H
#define FILE_CONTENT_H

#include "unpack.h"

#include <sys/stat.h>

/* While a file's stamp stays the same, so does its content. */
typedef struct file_stamp {
    uint64_t inode, size;
    sleet_time modified;
} file_stamp;

static inline file_stamp stamp_of(const struct stat *info) {
    return (file_stamp){info->st_ino, (uint64_t)info->st_size,
                        SLEET_SECONDS(info->st_mtim.tv_sec) + info->st_mtim.tv_nsec};
}

static inline bool stamps_equal(file_stamp a, file_stamp b) {
    return a.inode == b.inode && a.size == b.size && a.modified == b.modified;
}

/* Tells a file that has only grown from one that was replaced. */
typedef struct file_fingerprint {
    uint64_t size; /* how much has been read */
    uint64_t hash; /* of the first and the last KiB of that */
} file_fingerprint;

/* A file's first bytes, read or not. They tell which file it is, whatever its name has become. */
typedef struct file_head {
    uint64_t size; /* at most UNPACK_HEAD_BYTES; 0 if it is empty, or they are not known */
    uint64_t hash;
    uint64_t last; /* the last few of them, which rule out most files with no hashing */
} file_head;

file_head head_of(sleet_str bytes);
bool head_begins(const file_head *head, sleet_str bytes);

enum { CONTENT_UNPACKERS_MAX = 32 };

/* All zeros but an `fd` of -1 is one with no file open. */
typedef struct file_content {
    int fd;
    file_stamp stamp;   /* when it was opened */
    unpacker *unpacker; /* NULL for a plain file */
    sleet_error fault;  /* after a failure, in words that go on from the file's name */

    /* An LRU cache of unpackers, the latest first, so that returning to an archive does not unpack
     * it from its start again. */
    struct {
        uint64_t inode;
        unpacker *unpacker;
    } kept[CONTENT_UNPACKERS_MAX];
} file_content;

/* Closes the file that was open. SLEET_ERR_NOT_FOUND if there is no such file. */
sleet_status content_open(file_content *content, const char *path);
void content_close(file_content *content);

/* Closes the file, and drops its unpacker from the cache. */
void content_leave(file_content *content);
void content_release(file_content *content);

/* As pread, for at most UNPACK_READ_BYTES_MAX. This call and those below give SLEET_AGAIN while
 * they are still unpacking up to a far offset of an archive. */
sleet_status content_read(file_content *content, uint64_t offset, char *out, size_t *size);

/* Of the first `size` bytes. SLEET_END if there are fewer. */
sleet_status content_fingerprint(file_content *content, uint64_t size, file_fingerprint *out);

/* SLEET_END if there are too few bytes, and SLEET_ERR_STATE if they are others. */
sleet_status content_check(file_content *content, const file_fingerprint *fingerprint);

/* The same for a head. */
sleet_status content_check_head(file_content *content, const file_head *head);

#endif
