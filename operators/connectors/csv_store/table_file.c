#include "table_file.h"

#include "operators/formats/spelling.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <time.h>
#include <unistd.h>

/* An editor writes a file in several steps, so one that changed this recently may not be whole. */
#define QUIET_TIME SLEET_MILLIS(100)

static sleet_time changed_at(const struct stat *info) {
    return SLEET_SECONDS(info->st_ctim.tv_sec) + info->st_ctim.tv_nsec;
}

bool table_file_has_changed(const table_file *file, const char *path) {
    struct stat now;
    return stat(path, &now) != 0 || now.st_ino != file->version.st_ino ||
           now.st_size != file->version.st_size || changed_at(&now) != changed_at(&file->version);
}

static void let_writer_finish(const table_file *file, const sleet_store_call *call) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const sleet_duration age = SLEET_SECONDS(now.tv_sec) + now.tv_nsec - changed_at(&file->version);
    if (age < 0 || age >= QUIET_TIME) return;
    const sleet_deadline pause = sleet_deadline_after(QUIET_TIME - age, call->deadline.cancel_fd);
    sleet_deadline_wait(&pause, -1, SLEET_READABLE);
}

static sleet_status cannot_read(const sleet_store_call *call) {
    const sleet_csv_store_config *config = call->config;
    const bool is_away = errno == ENOENT ? call->is_expected : errno == EIO || errno == ESTALE;
    return sleet_error_set(call->err, is_away ? SLEET_ERR_IO : SLEET_ERR_NOT_FOUND,
                           "cannot read %s: %s", config->path, strerror(errno));
}

static sleet_status read_bytes(table_file *file, int fd, const sleet_store_call *call) {
    const char *path = ((const sleet_csv_store_config *)call->config)->path;
    if (fstat(fd, &file->version) != 0) return cannot_read(call);
    if (!S_ISREG(file->version.st_mode))
        return sleet_error_set(call->err, SLEET_ERR_INVALID, "%s is not a regular file", path);
    if (file->version.st_size > SLEET_CSV_STORE_BYTES_MAX)
        return sleet_error_set(call->err, SLEET_ERR_LIMIT,
                               "%s is past 64 MiB; put the table in a database", path);
    let_writer_finish(file, call);

    const size_t size = (size_t)file->version.st_size;
    SLEET_TRY(sleet_buffer_reserve(&file->storage, size + CSV_PADDING));
    const ssize_t got = read(fd, file->storage.data, size);
    if (got < 0) return cannot_read(call);
    file->storage.size = (size_t)got;
    if (file->storage.size == size && !table_file_has_changed(file, path)) return SLEET_OK;
    return sleet_error_set(call->err, SLEET_ERR_IO, "%s changed while it was read", path);
}

static sleet_status decode(sleet_buffer *bytes, const sleet_store_call *call) {
    const sleet_csv_store_config *config = call->config;
    iconv_t converter = iconv_open("UTF-8", config->encoding);
    if ((intptr_t)converter == -1)
        return sleet_error_set(call->err, SLEET_ERR_INVALID,
                               "no encoding \"%s\"; `iconv --list` names them", config->encoding);
    size_t left = bytes->size, room = 4 * left;
    sleet_buffer text = {0};
    sleet_status status = sleet_buffer_reserve(&text, room + CSV_PADDING);
    char *in = bytes->data, *out = text.data;
    if (status == SLEET_OK && iconv(converter, &in, &left, &out, &room) == (size_t)-1)
        status = sleet_error_set(call->err, SLEET_ERR_MALFORMED, "%s is not %s, at byte %zu",
                                 config->path, config->encoding, bytes->size - left);
    iconv_close(converter);
    text.size = 4 * bytes->size - room;
    sleet_buffer_release(bytes);
    *bytes = text;
    return status;
}

sleet_status table_file_read(table_file *file, const sleet_store_call *call) {
    const sleet_csv_store_config *config = call->config;
    const int fd = open(config->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return cannot_read(call);
    const sleet_status status = read_bytes(file, fd, call);
    close(fd);
    SLEET_TRY(status);
    if (config->encoding) SLEET_TRY(decode(&file->storage, call));

    char *end = memset(file->storage.data + file->storage.size, 0, CSV_PADDING);
    *end = '\n';
    sleet_str text = {file->storage.data, file->storage.size};
    str_take(&text, "\ufeff");
    file->text = (csv_text){.bytes = text, .last = true};
    const sleet_str sound = str_cut(text, sleet_utf8_prefix(text));
    if (sound.size == text.size) return SLEET_OK;
    return sleet_error_set(call->err, SLEET_ERR_MALFORMED,
                           "%s:%zu: this is not UTF-8: save the file as UTF-8, or set the store's "
                           "encoding",
                           config->path, csv_count_lines(sound) + 1);
}

void table_file_release(table_file *file) {
    sleet_buffer_release(&file->storage);
}
