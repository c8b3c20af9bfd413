#include "takeover.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOTE_PATH_MAX = PATH_MAX + 16 };

/* The note lies beside the file itself, by whatever link a job reaches that. */
static bool find_note(const output *out, char path[NOTE_PATH_MAX]) {
    char real[PATH_MAX];
    if (!realpath(out->path, real)) return false;
    const char *name = basename(real);
    return snprintf(path, NOTE_PATH_MAX, "%.*s.%s.sleet", (int)(name - real), real, name) > 0;
}

takeover takeover_read_note(const char *path, const sleet_context *ctx) {
    takeover last = {0};
    char writer[17], after_another = '-';
    FILE *note = fopen(path, "re");
    if (!note) return last;
    last.is_noted = fscanf(note, "%16s %" SCNu64 " %" SCNx64 " %" SCNu64 " %c", writer,
                           &last.mark.size, &last.mark.hash, &last.checkpoint, &after_another) >= 4;
    fclose(note);
    last.is_ours = last.is_noted && sleet_state_id(ctx) && strcmp(writer, sleet_state_id(ctx)) == 0;
    last.is_anothers = last.is_noted && !last.is_ours;
    last.may_follow_another = last.is_anothers || (after_another == '+' &&
                                                   last.checkpoint >= sleet_checkpoint_number(ctx));
    return last;
}

takeover takeover_read(const output *out, const sleet_context *ctx) {
    char path[NOTE_PATH_MAX];
    takeover last = find_note(out, path) ? takeover_read_note(path, ctx) : (takeover){0};
    if (output_check_mark(out, last.mark, NULL) != SLEET_OK) last.is_noted = last.is_ours = false;
    return last;
}

/* A note has a fixed size, so one write replaces it whole. */
sleet_status takeover_write_note(const char *path, sleet_context *ctx, output_mark mark) {
    const char *writer = sleet_state_id(ctx) ? sleet_state_id(ctx) : "none";
    const char after_another = takeover_read_note(path, ctx).may_follow_another ? '+' : '-';
    const int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    const bool is_written =
        fd >= 0 &&
        dprintf(fd, "%16s %20" PRIu64 " %016" PRIx64 " %20" PRIu64 " %c\n", writer, mark.size,
                mark.hash, sleet_checkpoint_number(ctx), after_another) > 0 &&
        fsync(fd) == 0;
    const int error = errno;
    if (fd >= 0) close(fd);
    if (is_written) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_IO,
                      "cannot write %s, which tells who has added to the output: %s", path,
                      strerror(error));
}

sleet_status takeover_write(const output *out, sleet_context *ctx) {
    output_mark mark;
    SLEET_TRY(output_get_mark(out, &mark, sleet_context_error(ctx)));
    char path[NOTE_PATH_MAX];
    if (find_note(out, path) && fdatasync(out->fd) == 0)
        return takeover_write_note(path, ctx, mark);
    return sleet_fail(ctx, SLEET_ERR_IO, "cannot sync %s: %s", out->name, strerror(errno));
}

void takeover_remove(const output *out) {
    char path[NOTE_PATH_MAX];
    if (find_note(out, path)) unlink(path);
}
