/* Reads standard input and pipes. They cannot rewind, so their blocks go through the journal, whose
 * thread does the waiting. */
#include "cursor.h"

#include "operators/connectors/descriptor.h"

#include <errno.h>

static sleet_status take_in(sleet_journal *journal, void *state, sleet_error *err) {
    const cursor *c = state;
    descriptor_intake in = {.fd = c->pipe_fd, .block_bytes = READ_BLOCK_BYTES};
    SLEET_TRY(descriptor_copy(&in, journal, err));
    if (!in.error) return SLEET_END;
    return sleet_error_set(err, SLEET_ERR_IO, "cannot read %s: %s", c->file->source.name,
                           strerror(in.error));
}

sleet_status pipe_open(cursor *c) {
    c->pipe_fd = descriptor_open(c->file->path);
    if (c->pipe_fd < 0)
        return sleet_fail(c->ctx, SLEET_ERR_IO, "cannot read %s: %s", c->file->source.name,
                          strerror(errno));
    const sleet_journal_config config = {.intake = take_in, .state = c, .resume_at = c->place};
    return sleet_journal_new(c->ctx, &config, &c->journal);
}

sleet_status pipe_fill(cursor *c) {
    sleet_journal_entry entry;
    const sleet_status status = sleet_journal_read(c->journal, &entry);
    if (status == SLEET_END) {
        /* The rest of a half line may still come, when the job goes on from its checkpoint. */
        if (c->buffer.text.cut && sleet_job_mode(c->ctx) == SLEET_CHECKPOINTED) return SLEET_END;
        read_buffer_finish(&c->buffer);
        return SLEET_OK;
    }
    SLEET_TRY(status);
    if (entry.payload.size > READ_BLOCK_BYTES)
        return sleet_fail(c->ctx, SLEET_ERR_STATE, "the journal was not written by a file spout");
    if (entry.number == 0 && packing_of(entry.payload) != PACKING_NONE)
        return sleet_fail(c->ctx, SLEET_ERR_INVALID,
                          "%s is compressed; name the file in `path`, or unpack it into the pipe",
                          c->file->source.name);
    memcpy(read_buffer_reserve(&c->buffer, entry.number), entry.payload.data, entry.payload.size);
    read_buffer_add(&c->buffer, entry.payload.size);
    c->arrived = entry.arrived;
    return SLEET_OK;
}
