#include "rotation.h"

#include "operators/connectors/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static sleet_status has_header(const output *out, sleet_str line, bool *has, sleet_error *err) {
    bool by_feed, by_return;
    line.size--;
    SLEET_TRY(output_has_at(out, 0, line, has, err));
    SLEET_TRY(output_has_at(out, line.size, (sleet_str){"\n", 1}, &by_feed, err));
    SLEET_TRY(output_has_at(out, line.size, (sleet_str){"\r", 1}, &by_return, err));
    *has &= by_feed || by_return || out->size == line.size;
    return SLEET_OK;
}

/* A line of JSON or of the line protocol names its own columns. */
sleet_status rotation_fits(const output *out, const row_text *rows, bool *fits, sleet_error *err) {
    *fits = true;
    if (!out->size || rows->points) return SLEET_OK;
    if (rows->style.format != SLEET_WRITE_CSV)
        return output_has_at(out, 0, rows->member_names[0], fits, err);
    sleet_buffer header = {0};
    sleet_status status = row_text_header(rows, &header);
    if (status == SLEET_OK)
        status = has_header(out, (sleet_str){header.data, header.size}, fits, err);
    sleet_buffer_release(&header);
    return status;
}

uint64_t rotation_style(const row_text *rows) {
    return 1 + (uint64_t)rows->style.format + ((uint64_t)rows->style.time_unit << 8) +
           ((uint64_t)rows->style.raw << 16);
}

/* The length of the path without its extension. */
static int stem_size(const char *path) {
    const char *name = basename(path), *dot = strrchr(name, '.');
    return (int)(dot && dot > name ? (size_t)(dot - path) : strlen(path));
}

bool rotation_numbered_name(const char *path, unsigned number, char name[PATH_MAX]) {
    const int stem = stem_size(path);
    return snprintf(name, PATH_MAX, "%.*s.%u%s", stem, path, number, path + stem) < PATH_MAX;
}

sleet_status rotation_set_aside(output *out, sleet_context *ctx) {
    char name[PATH_MAX];
    for (unsigned number = 1; rotation_numbered_name(out->path, number, name); number++) {
        if (access(name, F_OK) == 0) continue;
        sleet_log(ctx, SLEET_LOG_INFO, "the rows in %s are of another form, so it becomes %s",
                  out->name, name);
        return output_rename(out, name, ctx);
    }
    return sleet_fail(ctx, SLEET_ERR_IO, "cannot rename %s: %s", out->name, strerror(ENAMETOOLONG));
}

sleet_status rotation_adopt(output *out, const row_text *rows, sleet_context *ctx) {
    sleet_error *err = sleet_context_error(ctx);
    bool fits, has_end = true;
    SLEET_TRY(rotation_fits(out, rows, &fits, err));
    if (!fits) return rotation_set_aside(out, ctx);
    sleet_str line_end = {"\n", 1};
    if (out->size) SLEET_TRY(output_has_at(out, out->size - 1, line_end, &has_end, err));
    return has_end ? SLEET_OK : output_write(out, &line_end, err);
}

sleet_status rotation_follow(output *out, const row_text *rows, sleet_context *ctx, bool *is_new) {
    struct stat held, named;
    *is_new = fstat(out->fd, &held) == 0 &&
              (stat(out->path, &named) != 0
                   ? errno == ENOENT
                   : named.st_ino != held.st_ino || named.st_dev != held.st_dev ||
                         (uint64_t)held.st_size < out->size);
    if (!*is_new) return SLEET_OK;
    sleet_log(ctx, SLEET_LOG_INFO, "%s was moved away or emptied, so a new one begins", out->name);
    SLEET_TRY(output_rename(out, NULL, ctx));
    return rotation_adopt(out, rows, ctx);
}

sleet_status rotation_write_header(output *out, const row_text *rows, sleet_error *err) {
    if (out->size) return SLEET_OK;
    sleet_buffer header = {0};
    sleet_status status = row_text_header(rows, &header);
    if (status == SLEET_OK) status = output_write(out, &(sleet_str){header.data, header.size}, err);
    sleet_buffer_release(&header);
    return status;
}

/* Rotation adds numbers or a date to a name, before its extension or after it. */
static bool is_rotated_name(const char *name, const char *of) {
    const size_t stem = (size_t)stem_size(of), whole = strlen(of);
    static const char added[] = "0123456789.-_";
    if (strncmp(name, of, stem) != 0 || strcmp(name, of) == 0) return false;
    if (strncmp(name, of, whole) == 0) return !name[whole + strspn(name + whole, added)];
    const size_t size = strlen(name), extension = whole - stem;
    return size > whole && strcmp(name + size - extension, of + stem) == 0 &&
           strchr(".-", name[stem]) && strspn(name + stem, added) >= size - whole;
}

/* The folder of `path`; NULL if it cannot be read. */
static DIR *open_folder_of(const char *path) {
    char folder[PATH_MAX];
    return opendir(path_folder(path, folder));
}

/* The next name in the listing that rotation may have given to `path`, or NULL. */
static const char *next_rotated(DIR *listing, const char *path) {
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_rotated_name(entry->d_name, basename(path))) return entry->d_name;
    return NULL;
}

bool rotation_covers_rows(const row_text *rows, output_mark mark) {
    sleet_buffer header = {0};
    const bool covers = row_text_header(rows, &header) == SLEET_OK && mark.size > header.size;
    sleet_buffer_release(&header);
    return covers;
}

void rotation_cut_moved(const char *path, const row_text *rows, output_mark mark) {
    DIR *listing = rotation_covers_rows(rows, mark) ? open_folder_of(path) : NULL;
    if (!listing) return;
    for (const char *name; (name = next_rotated(listing, path));)
        output_cut_back(dirfd(listing), name, mark);
    closedir(listing);
}

void rotation_cut_renamed(const char *path, uint64_t identity, uint64_t size) {
    DIR *listing = open_folder_of(path);
    if (!listing) return;
    for (const char *name; (name = next_rotated(listing, path));) {
        const int fd = openat(dirfd(listing), name, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0) continue;
        if (output_identity(fd) == identity && (uint64_t)lseek(fd, 0, SEEK_END) > size &&
            ftruncate(fd, (off_t)size) == 0)
            fdatasync(fd);
        close(fd);
    }
    closedir(listing);
}
