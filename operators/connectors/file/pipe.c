/* Reads standard input and pipes. They cannot rewind, so their blocks go through the journal, whose
 * thread does the waiting. */
#include "cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static sleet_status copy_blocks(sleet_journal *journal, const cursor *c, char *block,
                                sleet_error *err) {
    for (;;) {
        struct pollfd input = {.fd = c->fd, .events = POLLIN};
        SLEET_TRY(sleet_journal_wait(journal, &input, SLEET_FOREVER));
        const ssize_t size = read(c->fd, block, READ_BLOCK_BYTES);
        if (size == 0) return SLEET_END;
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
        if (size < 0)
            return sleet_error_set(err, SLEET_ERR_IO, "cannot read %s: %s", c->file->source.name,
                                   strerror(errno));
        sleet_journal_append(journal, (sleet_str){0}, (sleet_str){block, (size_t)size});
        SLEET_TRY(sleet_journal_sync(journal, err));
    }
}

static sleet_status take_in(sleet_journal *journal, void *state, sleet_error *err) {
    char *block = malloc(READ_BLOCK_BYTES);
    const sleet_status status = block ? copy_blocks(journal, state, block, err) : SLEET_ERR_MEMORY;
    free(block);
    return status;
}

sleet_status pipe_open(cursor *c) {
    /* Opening a named pipe would otherwise wait for its writer. Standard input keeps its flags,
     * which other processes share. */
    c->fd = strcmp(c->file->path, "-") == 0
                ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                : open(c->file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (c->fd < 0)
        return sleet_fail(c->ctx, SLEET_ERR_IO, "cannot read %s: %s", c->file->source.name,
                          strerror(errno));
    const sleet_journal_config config = {.intake = take_in, .state = c, .resume_at = c->place};
    return sleet_journal_new(c->ctx, &config, &c->journal);
}

sleet_status pipe_fill(cursor *c) {
    sleet_journal_entry entry;
    const sleet_status status = sleet_journal_read(c->journal, &entry);
    if (status == SLEET_END) {
        read_buffer_finish(&c->buffer);
        return SLEET_OK;
    }
    SLEET_TRY(status);
    if (entry.payload.size > READ_BLOCK_BYTES)
        return sleet_fail(c->ctx, SLEET_ERR_STATE, "the journal was not written by a file spout");
    memcpy(read_buffer_room(&c->buffer, entry.number), entry.payload.data, entry.payload.size);
    read_buffer_add(&c->buffer, entry.payload.size);
    c->arrived = entry.arrived;
    return SLEET_OK;
}
