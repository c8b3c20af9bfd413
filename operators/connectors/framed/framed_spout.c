/* The journal holds the input's bytes as they came, so a frame that is half there survives a crash.
 * The task cuts them into frames, a block at a time, and saves what is left over. */
#include "port.h"

#include "operators/connectors/feed.h"
#include "operators/connectors/path.h"
#include "operators/formats/reader.h"
#include "operators/formats/spelling.h"

enum { FRAME_BYTES_DEFAULT = 64 << 10, FRAME_BYTES_MOST = 1 << 20, LAYOUT_VERSION = 1 };

/* What is known of the next bytes. Checkpoints hold these numbers. */
typedef enum alignment {
    ALIGNED,   /* they begin a frame, or go on with the one in hand */
    UNALIGNED, /* they may be the end of a frame whose beginning was missed */
    SKIPPING,  /* they are the rest of a frame that was too long */
} alignment;

typedef struct framed_spout {
    feed feed;
    sleet_buffer unread; /* the beginning of the next frame */
    alignment alignment;
    sleet_time arrival; /* of the last frame */

    /* For `parse`. */
    sleet_buffer frame;
    sleet_value *values;
} framed_spout;

static size_t frame_limit(const sleet_framed_spout_config *config) {
    if (config->frame_bytes) return config->frame_bytes;
    return config->frame_bytes_max ? config->frame_bytes_max : FRAME_BYTES_DEFAULT;
}

static bool is_delimited(const sleet_framed_spout_config *config) {
    return !config->frame_bytes && !config->split;
}

/* Reading a frame */

/* Hands what `parse` has found to the record reader, as an array. */
static sleet_status describe_values(void *state, sleet_str bytes, sleet_record_reader *reader,
                                    sleet_error *err) {
    (void)state, (void)bytes, (void)err;
    const framed_spout *self = sleet_state(reader->ctx);
    SLEET_TRY(sleet_record_begin_array(reader));
    for (size_t i = 0; i < reader->count; i++)
        SLEET_TRY(sleet_record_value(reader, self->values[i]));
    return sleet_record_end(reader);
}

static const sleet_format parsed_format = {.name = "a frame", .parse = describe_values};

static sleet_status set_aside(sleet_context *ctx, sleet_str bytes, const char *detail, bool cut) {
    const framed_spout *self = sleet_state(ctx);
    const sleet_payload payload = {
        .bytes = bytes, .source = self->feed.origin, .arrival = self->arrival};
    return feed_refuse(ctx, &payload, detail, cut);
}

static sleet_status read_frame(sleet_context *ctx, sleet_payload payload) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    framed_spout *self = sleet_state(ctx);
    payload.stamp = config->arrival_time || config->parse;
    if (!config->parse) return sleet_record_read(self->feed.reader, &payload, &self->feed.clock);

    self->frame.size = 0;
    SLEET_TRY(sleet_buffer_append(&self->frame, payload.bytes.data, payload.bytes.size));
    SLEET_TRY(sleet_buffer_append(&self->frame, "", 1));
    for (size_t i = 0; i < config->fields->count; i++) self->values[i] = sleet_null();
    sleet_error *cause = sleet_context_error(ctx);
    cause->message[0] = '\0';
    const sleet_status status =
        config->parse(ctx, (sleet_str){self->frame.data, payload.bytes.size}, self->values);
    if (status == SLEET_OK)
        return sleet_record_read(self->feed.reader, &payload, &self->feed.clock);
    if (status == SLEET_AGAIN) return SLEET_OK;
    if (status == SLEET_ERR_MEMORY) return status;
    const sleet_error detail = *cause;
    cause->message[0] = '\0';
    return set_aside(ctx, payload.bytes,
                     detail.message[0] ? detail.message : "the frame does not parse", false);
}

/* Gives each frame an arrival time of its own, or Dedup would take equal readings for repeats. */
static sleet_status take_frame(sleet_context *ctx, sleet_str frame, sleet_time arrived) {
    framed_spout *self = sleet_state(ctx);
    const bool was_set_back = arrived < self->arrival - SLEET_SECONDS(1);
    self->arrival =
        arrived > self->arrival || was_set_back ? arrived : self->arrival + SLEET_MICROS(1);
    return read_frame(
        ctx,
        (sleet_payload){.bytes = frame, .source = self->feed.origin, .arrival = self->arrival});
}

/* Cutting frames. Each of these takes one from the front of `rest`, or gives SLEET_AGAIN. */

static sleet_status refuse_long(sleet_context *ctx, sleet_str frame) {
    char detail[96];
    snprintf(detail, sizeof detail, "a frame is longer than %zu bytes: raise `frame_bytes_max`",
             frame_limit(sleet_config(ctx)));
    return set_aside(ctx, str_cut(frame, READER_EXCERPT_BYTES), detail, true);
}

static sleet_status cut_delimited(sleet_context *ctx, sleet_str *rest, sleet_time arrived) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    framed_spout *self = sleet_state(ctx);
    const sleet_str delimiter = str_of(config->delimiter ? config->delimiter : "\n");
    const char *end = memmem(rest->data, rest->size, delimiter.data, delimiter.size);
    if (!end && rest->size <= frame_limit(config) + delimiter.size) return SLEET_AGAIN;

    /* With no end in sight, the last bytes are kept since they may begin the delimiter. */
    sleet_str frame = {rest->data, end ? (size_t)(end - rest->data) : rest->size - delimiter.size};
    *rest = str_after(*rest, frame.size + (end ? delimiter.size : 0));
    const alignment before = self->alignment;
    self->alignment = end ? ALIGNED : SKIPPING;
    if (end && str_is(delimiter, "\n") && frame.size && end[-1] == '\r') frame.size--;
    if (before == SKIPPING || frame.size == 0) return SLEET_OK;
    if (frame.size > frame_limit(config)) return refuse_long(ctx, frame);
    if (before == ALIGNED) return take_frame(ctx, frame, arrived);
    return set_aside(ctx, frame, "the frame may have begun before the input was opened", true);
}

static sleet_status cut_sized(sleet_context *ctx, sleet_str *rest, sleet_time arrived) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    const framed_spout *self = sleet_state(ctx);
    const sleet_str all = *rest;
    if (self->alignment == UNALIGNED) {
        rest->size = 0;
        return set_aside(ctx, all,
                         "no silence has shown yet where a frame begins: lower `frame_gap`, or "
                         "find the frames with `split`",
                         true);
    }
    const size_t size = config->split ? config->split(all) : config->frame_bytes;
    if ((size ? size : all.size) > frame_limit(config)) {
        rest->size = 0;
        return refuse_long(ctx, all);
    }
    if (size == 0 || size > all.size) return SLEET_AGAIN;
    *rest = str_after(all, size);
    return take_frame(ctx, str_cut(all, size), arrived);
}

/* Blocks */

static sleet_status break_off(sleet_context *ctx, alignment next) {
    framed_spout *self = sleet_state(ctx);
    const sleet_str begun = {self->unread.data, self->unread.size};
    const bool must_report = begun.size && self->alignment != SKIPPING;
    self->unread.size = 0;
    self->alignment = next;
    return must_report
               ? set_aside(ctx, begun, "the input broke off in the middle of this frame", true)
               : SLEET_OK;
}

/* Halves from either side of a break are not joined, since they could make a reading that nobody
 * sent. But where frames have no delimiter, going on is all that can keep them aligned. */
static sleet_status heed_mark(sleet_context *ctx, sleet_str mark) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    const framed_spout *self = sleet_state(ctx);
    if (str_is(mark, BLOCK_OPENED) || (str_is(mark, BLOCK_PAUSED) && config->frame_bytes))
        return break_off(ctx, ALIGNED);
    if (str_is(mark, BLOCK_JOINED)) return break_off(ctx, config->split ? ALIGNED : UNALIGNED);
    if (str_is(mark, BLOCK_RESUMED) && is_delimited(config) && self->unread.size)
        return break_off(ctx, UNALIGNED);
    return SLEET_OK;
}

static sleet_status take_block(sleet_context *ctx, const sleet_journal_entry *block) {
    framed_spout *self = sleet_state(ctx);
    if (!self->arrival) self->arrival = block->arrived - SLEET_MICROS(1);
    SLEET_TRY(heed_mark(ctx, block->source));
    SLEET_TRY(sleet_buffer_append(&self->unread, block->payload.data, block->payload.size));
    sleet_str rest = {self->unread.data, self->unread.size};
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK && rest.size)
        status = is_delimited(sleet_config(ctx)) ? cut_delimited(ctx, &rest, block->arrived)
                                                 : cut_sized(ctx, &rest, block->arrived);
    if (rest.size) memmove(self->unread.data, rest.data, rest.size);
    self->unread.size = rest.size;
    return status == SLEET_AGAIN ? SLEET_OK : status;
}

static sleet_status read_next(sleet_context *ctx) {
    framed_spout *self = sleet_state(ctx);
    sleet_journal_entry block;
    const sleet_status status = sleet_journal_read(self->feed.journal, &block);
    /* After a drain the job may go on from its checkpoint, and the rest of the frame may come. */
    const bool may_go_on = sleet_is_draining(ctx) && sleet_job_mode(ctx) == SLEET_CHECKPOINTED;
    if (status == SLEET_END && !may_go_on) SLEET_TRY(break_off(ctx, ALIGNED));
    SLEET_TRY(status);
    SLEET_TRY(take_block(ctx, &block));
    self->feed.position = block.number + 1;
    sleet_watermark_advance(ctx, self->feed.clock.watermark);
    return SLEET_OK;
}

/* Planning */

static sleet_status check_framing(sleet_context *ctx, const sleet_framed_spout_config *config) {
    if (!!config->delimiter + !!config->frame_bytes + !!config->split > 1)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "give the framing as one of `delimiter`, `frame_bytes` and `split`");
    if (config->delimiter && !config->delimiter[0])
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`delimiter` is empty; for frames that end with a NUL, use `split`");
    if (frame_limit(config) > FRAME_BYTES_MOST)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`%s` must be at most %d",
                          config->frame_bytes ? "frame_bytes" : "frame_bytes_max",
                          FRAME_BYTES_MOST);
    if (!config->parse == !config->format)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "say how a frame is read, with one of `parse` and `format`");
    if (config->parse && (config->columns || config->values || config->records ||
                          config->time_columns || config->date_column))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`parse` sets the fields themselves; `columns`, `values`, `records`, "
                          "`time_columns` and `date_column` are for a `format`");
    return SLEET_OK;
}

static sleet_status declare(sleet_context *ctx) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    SLEET_TRY(port_check(ctx));
    SLEET_TRY(check_framing(ctx, config));
    SLEET_TRY(feed_declare(ctx, &config->rules, config->lateness, config->arrival_time));
    SLEET_TRY(sleet_declare_caveat(ctx, "exactly once from the journal on: what is sent while the "
                                        "job is down, or was just read at a kill, may be lost"));
    if (!config->path) return sleet_declare_place(ctx, sleet_component_name(ctx));
    if (strcmp(config->path, "-") == 0) return sleet_declare_exclusive(ctx, "standard input");

    /* By its name as given: /dev/serial/by-id is there only while the adapter is. */
    const char *place = config->path[0] == '/' ? config->path : path_canonical(ctx, config->path);
    if (!place) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_declare_exclusive(ctx, place));
    return sleet_declare_place(ctx, place);
}

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_framed_spout_config *config = copy;
    config->path = sleet_arena_text(arena, config->path);
    config->line = sleet_arena_text(arena, config->line);
    config->delimiter = sleet_arena_text(arena, config->delimiter);
    sleet_record_keep(&config->rules, arena);
}

/* The task */

static sleet_status open_spout(sleet_context *ctx) {
    const sleet_framed_spout_config *config = sleet_config(ctx);
    framed_spout *self = sleet_state(ctx);
    self->feed = (feed){
        .intake = {.intake = port_take_in, .state = ctx, .bytes_max = config->journal_bytes_max},
        .origin = port_name(ctx),
    };
    self->values =
        sleet_arena_alloc(sleet_context_arena(ctx), config->fields->count, sizeof *self->values);
    if (!self->values) return SLEET_ERR_MEMORY;
    return feed_open(ctx, &config->rules, config->parse ? &parsed_format : config->format,
                     config->lateness);
}

static sleet_status replay(sleet_context *ctx, const sleet_reject *rejects, size_t count) {
    framed_spout *self = sleet_state(ctx);
    if (!self->feed.reader) SLEET_TRY(open_spout(ctx));
    const sleet_payload payload = sleet_payload_again(ctx, rejects, count);
    self->arrival = payload.arrival;
    return read_frame(ctx, payload);
}

static void close_spout(sleet_context *ctx) {
    framed_spout *self = sleet_state(ctx);
    feed_close(ctx);
    sleet_buffer_release(&self->unread);
    sleet_buffer_release(&self->frame);
}

/* Checkpoints. The feed's record comes first, and this spout's own begins with its bytes. */

enum { SAVED_UNREAD, SAVED_LAYOUT, SAVED_ALIGNMENT, SAVED_ARRIVAL, SAVED_COUNT };

static sleet_status save(sleet_context *ctx) {
    const framed_spout *self = sleet_state(ctx);
    SLEET_TRY(feed_save(ctx));
    const sleet_value record[SAVED_COUNT] = {
        [SAVED_UNREAD] =
            sleet_binary(self->unread.size ? self->unread.data : "", self->unread.size),
        [SAVED_LAYOUT] = sleet_i64(LAYOUT_VERSION),
        [SAVED_ALIGNMENT] = sleet_i64(self->alignment),
        [SAVED_ARRIVAL] = sleet_i64(self->arrival),
    };
    return sleet_save(ctx, sleet_home_group(ctx), (sleet_values){record, SAVED_COUNT});
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    framed_spout *self = sleet_state(ctx);
    const sleet_value *at = record.items;
    if (!record.count || at[SAVED_UNREAD].type != SLEET_BINARY)
        return feed_restore(ctx, key_group, record);
    if (record.count != SAVED_COUNT || at[SAVED_LAYOUT].i64 != LAYOUT_VERSION ||
        at[SAVED_ALIGNMENT].u64 > SKIPPING)
        return sleet_fail(ctx, SLEET_ERR_STATE, "its saved frame is not in layout %d",
                          LAYOUT_VERSION);
    /* Only a delimiter or a silence ends the other two, and the framing may have changed. */
    const sleet_framed_spout_config *config = sleet_config(ctx);
    self->alignment = config->split ? ALIGNED : (alignment)at[SAVED_ALIGNMENT].u64;
    self->arrival = at[SAVED_ARRIVAL].i64;
    return sleet_buffer_append(&self->unread, at[SAVED_UNREAD].data, at[SAVED_UNREAD].size);
}

const sleet_operator sleet_framed_spout_operator = {
    .name = "framed_spout",
    .config_size = sizeof(sleet_framed_spout_config),
    .keep_config = keep_config,
    .declare = declare,
    .state_size = sizeof(framed_spout),
    .open = open_spout,
    .start = feed_start,
    .close = close_spout,
    .next = read_next,
    .drain = feed_drain,
    .save = save,
    .restore = restore,
    .commit = feed_commit,
    .replay = replay,
};
