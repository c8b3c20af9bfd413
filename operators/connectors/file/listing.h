/* A snapshot of the regular files on disk that a spout may care about, in order of path. */
#ifndef FILE_LISTING_H
#define FILE_LISTING_H

#include "input_file.h"
#include "pattern.h"

typedef struct disk_file {
    const char *path;
    const char *origin;   /* as in input_file */
    bool matches_pattern; /* the spout's `path` matches it; if not, it is beside a log that does */
    file_stamp stamp;

    /* What file_set.c finds out about it. */
    input_file *file; /* the known file that it is, or NULL */
    file_head head;
    bool is_spent; /* it is a copy, and all that it holds has been read from its original */
    bool is_new;
} disk_file;

/* All zeros is empty. */
typedef struct listing {
    sleet_buffer files; /* of disk_file */
    size_t sorted;      /* how many there were at the last listing_sort */
    uint64_t digest;    /* of their names, stamps, modes and owners, in whatever order */
    sleet_arena arena;

    /* The folder that was read last, and the paths in it in the order of strcmp. */
    sleet_str folder;
    const char **folder_paths;
    size_t folder_count;
} listing;

void listing_release(listing *l);

static inline disk_file *listing_files(const listing *l, size_t *count) {
    *count = l->files.size / sizeof(disk_file);
    return (disk_file *)l->files.data;
}

/* Each of these three adds files, which listing_find sees only after the next listing_sort. */

sleet_status listing_add_matches(listing *l, const path_pattern *pattern);
/* The file at the path that a known file had last. */
sleet_status listing_add_known(listing *l, const input_file *file);
/* The files whose paths begin with this one's stem, which rotation may have made of it. */
sleet_status listing_add_siblings(listing *l, const input_file *file);

/* It also drops any file that was added twice. */
void listing_sort(listing *l);
disk_file *listing_find(const listing *l, const char *path);

#endif
