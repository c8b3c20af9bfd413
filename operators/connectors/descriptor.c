#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Standard input keeps its flags, which other processes share. */
int descriptor_open(const char *path) {
    return strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static sleet_status copy_blocks(descriptor_intake *in, sleet_journal *journal, char *block,
                                sleet_error *err) {
    const char *mark = in->first_mark;
    for (bool is_silent = false;;) {
        struct pollfd input = {.fd = in->fd, .events = POLLIN};
        const sleet_status status =
            sleet_journal_wait(journal, &input, in->gap && !is_silent ? in->gap : SLEET_FOREVER);
        if (status == SLEET_END) return status;
        is_silent |= status == SLEET_AGAIN && poll(&input, 1, 0) == 0;
        if (status != SLEET_OK) continue;

        const ssize_t size = read(in->fd, block, in->block_bytes);
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
        in->error = size < 0 ? errno : 0;
        if (size <= 0) return SLEET_OK;
        if (is_silent) mark = in->gave_bytes ? in->gap_mark : in->first_gap_mark;
        sleet_journal_append(journal, (sleet_str){mark, mark ? strlen(mark) : 0},
                             (sleet_str){block, (size_t)size});
        SLEET_TRY(sleet_journal_sync(journal, err));
        in->gave_bytes = true;
        is_silent = false;
        mark = NULL;
    }
}

sleet_status descriptor_copy(descriptor_intake *in, sleet_journal *journal, sleet_error *err) {
    char *block = malloc(in->block_bytes);
    if (!block) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    const sleet_status status = copy_blocks(in, journal, block, err);
    free(block);
    return status;
}
