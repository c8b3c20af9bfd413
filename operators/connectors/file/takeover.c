#include "takeover.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOTE_PATH_MAX = PATH_MAX + 16 };

/* It lies beside the file itself, by whatever link a job reaches that. */
static bool find_note(const output *out, char path[NOTE_PATH_MAX]) {
    char real[PATH_MAX];
    if (!realpath(out->path, real)) return false;
    const char *name = basename(real);
    return snprintf(path, NOTE_PATH_MAX, "%.*s.%s.sleet", (int)(name - real), real, name) > 0;
}

takeover takeover_read(const output *out, const sleet_context *ctx) {
    takeover last = {0};
    char path[NOTE_PATH_MAX], writer[17];
    FILE *note = find_note(out, path) ? fopen(path, "re") : NULL;
    if (!note) return last;
    last.is_noted =
        fscanf(note, "%16s %" SCNu64 " %" SCNx64, writer, &last.mark.size, &last.mark.hash) == 3 &&
        output_check_mark(out, last.mark, NULL) == SLEET_OK;
    fclose(note);
    last.is_ours = last.is_noted && sleet_state_id(ctx) && strcmp(writer, sleet_state_id(ctx)) == 0;
    return last;
}

/* A note has a fixed size, so one write replaces it whole. */
static bool write_note(const char *path, const char *writer, output_mark mark) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0) return false;
    const bool is_written =
        dprintf(fd, "%16s %20" PRIu64 " %016" PRIx64 "\n", writer, mark.size, mark.hash) > 0 &&
        fsync(fd) == 0;
    close(fd);
    return is_written;
}

sleet_status takeover_write(const output *out, sleet_context *ctx) {
    output_mark mark;
    SLEET_TRY(output_get_mark(out, &mark, sleet_context_error(ctx)));
    char path[NOTE_PATH_MAX] = "";
    if (find_note(out, path) && fdatasync(out->fd) == 0 &&
        write_note(path, sleet_state_id(ctx) ? sleet_state_id(ctx) : "none", mark))
        return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_IO, "cannot write %s, which tells who has added to %s: %s",
                      path, out->name, strerror(errno));
}

void takeover_remove(const output *out) {
    char path[NOTE_PATH_MAX];
    if (find_note(out, path)) unlink(path);
}
