#include "listing.h"

#include <stdlib.h>

void listing_release(listing *l) {
    sleet_buffer_release(&l->files);
    sleet_arena_release(&l->arena);
}

static int compare_files(const void *a, const void *b) {
    return strcmp(((const disk_file *)a)->path, ((const disk_file *)b)->path);
}

void listing_sort(listing *l) {
    size_t count;
    disk_file *all = listing_files(l, &count);
    if (count > 1) qsort(all, count, sizeof *all, compare_files);
    l->sorted = 0;
    for (size_t i = 0; i < count; i++)
        if (!l->sorted || compare_files(&all[l->sorted - 1], &all[i]) != 0)
            all[l->sorted++] = all[i];
    l->files.size = l->sorted * sizeof *all;
}

disk_file *listing_find(const listing *l, const char *path) {
    if (l->sorted == 0) return NULL;
    return bsearch(&(disk_file){.path = path}, l->files.data, l->sorted, sizeof(disk_file),
                   compare_files);
}

/* The names must outlast the listing. What is not a regular file is passed over. */
static sleet_status add(listing *l, disk_file file) {
    struct stat info;
    if (stat(file.path, &info) != 0 || !S_ISREG(info.st_mode)) return SLEET_OK;
    file.stamp = stamp_of(&info);
    l->digest += sleet_values_hash(SLEET_VALUES(
        sleet_text(file.path), sleet_u64(file.stamp.inode), sleet_u64(file.stamp.size),
        sleet_i64(file.stamp.modified), sleet_u64(info.st_mode), sleet_u64(info.st_uid)));
    return sleet_buffer_append(&l->files, &file, sizeof file);
}

sleet_status listing_add_matches(listing *l, const path_pattern *pattern) {
    sleet_fields paths;
    SLEET_TRY(pattern_list(pattern, &l->arena, &paths));
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.names[i];
        SLEET_TRY(add(l, (disk_file){path, .origin = path, .matches_pattern = true}));
    }
    return SLEET_OK;
}

/* A known file's names are copied, since it may be renamed while the listing is in use. */
static sleet_status add_unless_listed(listing *l, const char *path, const char *origin) {
    if (listing_find(l, path)) return SLEET_OK;
    const disk_file file = {.path = sleet_arena_text(&l->arena, path),
                            .origin = sleet_arena_text(&l->arena, origin)};
    return l->arena.exhausted ? SLEET_ERR_MEMORY : add(l, file);
}

sleet_status listing_add_known(listing *l, const input_file *file) {
    const bool was_renamed = strcmp(file->path, file->origin) != 0;
    return was_renamed ? add_unless_listed(l, file->path, file->origin) : SLEET_OK;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static sleet_status read_folder_of(listing *l, const char *path) {
    const sleet_str folder = {path, (size_t)(basename(path) - path)};
    if (l->folder_paths && str_equal(folder, l->folder)) return SLEET_OK;
    sleet_fields paths;
    SLEET_TRY(folder_list(folder, &l->arena, &paths));
    l->folder = folder;
    l->folder_count = paths.count;
    l->folder_paths = sleet_arena_alloc(&l->arena, paths.count, sizeof *l->folder_paths);
    if (!l->folder_paths) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < paths.count; i++) l->folder_paths[i] = paths.names[i];
    qsort(l->folder_paths, paths.count, sizeof *l->folder_paths, compare_paths);
    return SLEET_OK;
}

sleet_status listing_add_siblings(listing *l, const input_file *file) {
    SLEET_TRY(read_folder_of(l, file->origin));
    const sleet_str stem = file->stem;
    size_t at = 0;
    for (size_t end = l->folder_count; at < end;) {
        const size_t middle = at + (end - at) / 2;
        if (strncmp(l->folder_paths[middle], stem.data, stem.size) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < l->folder_count && strncmp(l->folder_paths[at], stem.data, stem.size) == 0; at++)
        SLEET_TRY(add_unless_listed(l, l->folder_paths[at], file->origin));
    return SLEET_OK;
}
