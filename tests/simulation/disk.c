#include "simulation/disk.h"

#include "runtime/storage/manifest.h"
#include "support/check.h"
#include "support/files.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILES_MAX = 128, SINKS_MAX = 32 };

/* Files are only appended to, so a size tells what is safe. Holding one open keeps its bytes when
 * it has lost its name, and its inode from being used again. */
typedef struct disk_file {
    int fd;
    ino_t inode;
    size_t synced_size;
    char synced_name[PART_NAME_MAX]; /* as of the folder's last sync; empty if it had none */
    char name[PART_NAME_MAX];        /* as of the last look */
} disk_file;

typedef struct sink_file {
    int fd;
    struct stat about;
    outside *sink;
} sink_file;

static struct {
    char folder[PATH_MAX];
    sync_kind left_out;
    bool folder_is_synced; /* in its parent */
    disk_file files[FILES_MAX];
    sink_file sinks[SINKS_MAX];
    size_t file_count, sink_count;
    uint64_t syncs_left; /* 0 for no limit */
    bool has_died;
} disk;

static void forget_files(void) {
    while (disk.file_count) close(disk.files[--disk.file_count].fd);
}

void disk_close(void) {
    forget_files();
    while (disk.sink_count) close(disk.sinks[--disk.sink_count].fd);
}

void disk_open(const char *folder, sync_kind left_out) {
    disk_close();
    memset(&disk, 0, sizeof disk);
    snprintf(disk.folder, sizeof disk.folder, "%s", folder);
    disk.left_out = left_out;
}

static struct stat about_file(int fd) {
    struct stat about;
    CHECK_INT(fstat(fd, &about), 0);
    return about;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int disk_file_of(outside *sink) {
    for (size_t i = 0; i < disk.sink_count; i++)
        if (disk.sinks[i].sink == sink) return disk.sinks[i].fd;
    CHECK(disk.sink_count < SINKS_MAX);
    const int fd = memfd_create("sink", MFD_CLOEXEC);
    disk.sinks[disk.sink_count++] = (sink_file){fd, about_file(fd), sink};
    return fd;
}

static const char *path_of(const char *name, char path[PATH_MAX]) {
    CHECK(snprintf(path, PATH_MAX, "%s/%s", disk.folder, name) < PATH_MAX);
    return path;
}

static disk_file *find_file(ino_t inode) {
    for (disk_file *file = disk.files; file < disk.files + disk.file_count; file++)
        if (file->inode == inode) return file;
    return NULL;
}

/* Finds each file's present name, and lets go of those that have neither that nor a synced one. */
static void look_at_folder(void) {
    for (size_t i = 0; i < disk.file_count; i++) disk.files[i].name[0] = '\0';
    DIR *folder = opendir(disk.folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.') continue;
        disk_file *file = find_file(entry->d_ino);
        if (!file) {
            CHECK(disk.file_count < FILES_MAX);
            file = &disk.files[disk.file_count++];
            *file = (disk_file){.fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC),
                                .inode = entry->d_ino};
        }
        CHECK(snprintf(file->name, sizeof file->name, "%s", entry->d_name) < PART_NAME_MAX);
    }
    if (folder) closedir(folder);
    for (size_t i = disk.file_count; i-- > 0;) {
        if (disk.files[i].name[0] || disk.files[i].synced_name[0]) continue;
        close(disk.files[i].fd);
        disk.files[i] = disk.files[--disk.file_count];
    }
}

static void sync_names(void) {
    for (disk_file *file = disk.files; file < disk.files + disk.file_count; file++)
        memcpy(file->synced_name, file->name, sizeof file->name);
}

static void sync_folder(const struct stat *about) {
    char path[PATH_MAX];
    struct stat other;
    if (stat(path_of("..", path), &other) == 0 && is_same_file(about, &other))
        disk.folder_is_synced |= disk.left_out != SYNC_PARENT;
    if (stat(disk.folder, &other) != 0 || !is_same_file(about, &other)) return;
    const bool has_draft = access(path_of(MANIFEST_FILE ".new", path), F_OK) == 0;
    if (disk.left_out == (has_draft ? SYNC_BEFORE_RENAME : SYNC_AFTER_RENAME)) return;
    look_at_folder();
    sync_names();
}

static void sync_file(const struct stat *about) {
    for (sink_file *file = disk.sinks; file < disk.sinks + disk.sink_count; file++) {
        if (!is_same_file(about, &file->about)) continue;
        if (disk.left_out != SYNC_SINK) file->sink->synced_size = file->sink->rows.size;
        return;
    }
    if (!find_file(about->st_ino)) look_at_folder();
    disk_file *file = find_file(about->st_ino);
    CHECK(file);
    const bool is_part = strncmp(file->name, PART_PREFIX, strlen(PART_PREFIX)) == 0;
    if (disk.left_out != (is_part ? SYNC_PART : SYNC_MANIFEST))
        file->synced_size = (size_t)about->st_size;
}

int disk_sync(int fd) {
    if (disk.syncs_left && !--disk.syncs_left) {
        disk.has_died = true;
        errno = EIO;
        return -1;
    }
    const struct stat about = about_file(fd);
    if (S_ISDIR(about.st_mode))
        sync_folder(&about);
    else
        sync_file(&about);
    return 0;
}

void disk_die_after(uint64_t syncs) {
    disk.syncs_left = syncs + 1;
}

bool disk_take_death(void) {
    const bool has_died = disk.has_died;
    disk.has_died = false;
    return has_died;
}

/* A power cut */

static size_t surviving_size(size_t synced, size_t size) {
    if (synced >= size) return size;
    return random_below(2) ? synced : synced + random_below(size - synced + 1);
}

/* Orders by names, since the order of a folder's entries would keep a seed from repeating. */
static int compare_files(const void *left, const void *right) {
    const disk_file *a = left, *b = right;
    const int order = strcmp(a->synced_name, b->synced_name);
    return order ? order : strcmp(a->name, b->name);
}

/* Each name has either its synced meaning or its present one, whatever the others have. */
static bool is_reverted(uint64_t seed, const char *name) {
    return scramble(seed, sleet_values_hash(SLEET_VALUES(sleet_text(name)))) % 2;
}

static void write_survivor(const disk_file *file, const char *name, size_t size) {
    char path[PATH_MAX];
    const int fd = open(path_of(name, path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    char *bytes = scratch_alloc(size);
    CHECK_INT(pread(file->fd, bytes, size, 0), size);
    CHECK_INT(write(fd, bytes, size), size);
    close(fd);
}

static uint64_t rewrite_folder(void) {
    uint64_t losses = 0;
    const uint64_t seed = random_next();
    CHECK_INT(mkdir(disk.folder, 0777), 0);
    for (const disk_file *file = disk.files; file < disk.files + disk.file_count; file++) {
        const size_t whole = (size_t)about_file(file->fd).st_size;
        const size_t size = surviving_size(file->synced_size, whole);
        const bool has_moved = strcmp(file->name, file->synced_name) != 0;
        const bool keeps_name = file->name[0] && !(has_moved && is_reverted(seed, file->name));
        if (keeps_name) write_survivor(file, file->name, size);
        if (has_moved && file->synced_name[0] && is_reverted(seed, file->synced_name))
            write_survivor(file, file->synced_name, size);
        losses += size < whole || (file->name[0] && !keeps_name);
    }
    return losses;
}

uint64_t disk_cut_power(void) {
    uint64_t losses = 0;
    for (const sink_file *file = disk.sinks; file < disk.sinks + disk.sink_count; file++) {
        outside *sink = file->sink;
        const size_t size = surviving_size(sink->synced_size, sink->rows.size);
        losses += size < sink->rows.size;
        sink->rows.size = sink->synced_size = size;
    }
    look_at_folder();
    qsort(disk.files, disk.file_count, sizeof *disk.files, compare_files);
    remove_tree(disk.folder);
    if (disk.folder_is_synced) losses += rewrite_folder();

    /* What is left is on the disk. */
    forget_files();
    look_at_folder();
    sync_names();
    for (disk_file *file = disk.files; file < disk.files + disk.file_count; file++)
        file->synced_size = (size_t)about_file(file->fd).st_size;
    return losses;
}
