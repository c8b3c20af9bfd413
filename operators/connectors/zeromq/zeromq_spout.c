#include <sleet/zeromq.h>

#include "operators/connectors/feed.h"
#include "zeromq_socket.h"

enum {
    TOPIC_BYTES_MAX = 256,
    LAST_BATCHES_MOST = 64, /* taken after a stop, from a sender that does not let up */

    /* ZeroMQ holds a frame whole before it hands it over, so there is a limit to what can be set
     * aside. Past it the sender is disconnected. */
    FRAME_BYTES_MAX = 2 * SLEET_TUPLE_BYTES_MAX,
};

typedef struct zeromq_spout {
    feed feed;

    /* The intake thread's. */
    zeromq_socket socket;
    bool has_topics;
    bool mid_message; /* more frames of the last one's message follow */
    char topic[TOPIC_BYTES_MAX];
    size_t topic_size;
} zeromq_spout;

/* Returns whether the batch has room for more. */
static bool take_frame(zeromq_spout *self, sleet_journal *journal, zmq_msg_t *frame) {
    const sleet_str bytes = {zmq_msg_data(frame), zmq_msg_size(frame)};
    const bool is_first = !self->mid_message;
    self->mid_message = zmq_msg_more(frame);
    if (is_first) self->topic_size = 0;
    if (is_first && self->mid_message && self->has_topics) {
        self->topic_size = bytes.size < TOPIC_BYTES_MAX ? bytes.size : TOPIC_BYTES_MAX;
        memcpy(self->topic, bytes.data, self->topic_size);
        return true;
    }
    return sleet_journal_append(journal, (sleet_str){self->topic, self->topic_size}, bytes);
}

/* Journals one batch. `*more` is cleared if the socket had nothing left. */
static sleet_status take_batch(zeromq_spout *self, sleet_journal *journal, bool *more,
                               sleet_error *err) {
    zeromq_socket_refresh(&self->socket);
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    do {
        *more = zmq_msg_recv(&frame, self->socket.handle, ZMQ_DONTWAIT) >= 0;
    } while (*more && take_frame(self, journal, &frame));
    const sleet_status status =
        *more || zmq_errno() == EAGAIN ? SLEET_OK : zeromq_error("receive", err);
    zmq_msg_close(&frame);
    SLEET_TRY(sleet_journal_sync(journal, err));
    return status;
}

static sleet_status take_in(sleet_journal *journal, void *state, sleet_error *err) {
    zeromq_spout *self = state;
    struct pollfd watch = {self->socket.fd, POLLIN, 0};
    bool more = true;
    while (sleet_journal_wait(journal, more ? NULL : &watch, SLEET_FOREVER) != SLEET_END)
        SLEET_TRY(take_batch(self, journal, &more, err));

    /* No sender will repeat what the socket has already received. */
    more = true;
    for (int i = 0; more && i < LAST_BATCHES_MOST; i++)
        SLEET_TRY(take_batch(self, journal, &more, err));
    return SLEET_END;
}

static sleet_status declare(sleet_context *ctx) {
    const sleet_zeromq_spout_config *config = sleet_config(ctx);
    SLEET_TRY(zeromq_check_endpoint(ctx, config->bind, config->connect));
    SLEET_TRY(feed_declare(ctx, &config->rules, config->lateness, config->arrival_time));
    return sleet_declare_caveat(ctx,
                                "ZeroMQ does not repeat messages, so those that are not yet in the "
                                "journal at a crash are lost");
}

static sleet_status open_feed(sleet_context *ctx, zeromq_spout *self) {
    const sleet_zeromq_spout_config *config = sleet_config(ctx);
    self->feed = (feed){
        .intake = {.intake = take_in,
                   .state = self,
                   .bytes_max = config->journal_bytes_max,
                   .payload_bytes_max = config->payload_bytes_max},
        .origin = config->bind ? config->bind : config->connect,
        .arrival_time = config->arrival_time,
    };
    return feed_open(ctx, &config->rules, config->format, config->lateness);
}

static sleet_status open_spout(sleet_context *ctx) {
    const sleet_zeromq_spout_config *config = sleet_config(ctx);
    zeromq_spout *self = sleet_state(ctx);
    self->has_topics = config->subscribe != NULL;
    SLEET_TRY(zeromq_socket_open(&self->socket, ctx, self->has_topics ? ZMQ_SUB : ZMQ_PULL));
    if (config->subscribe)
        zmq_setsockopt(self->socket.handle, ZMQ_SUBSCRIBE, config->subscribe,
                       strlen(config->subscribe));

    /* A socket that connects would never connect again after such a frame. */
    if (config->bind)
        zmq_setsockopt(self->socket.handle, ZMQ_MAXMSGSIZE, &(int64_t){FRAME_BYTES_MAX},
                       sizeof(int64_t));
    SLEET_TRY(zeromq_socket_attach(&self->socket, ctx, config->bind, config->connect));
    return open_feed(ctx, self);
}

static sleet_status replay(sleet_context *ctx, const sleet_reject *rejects, size_t count) {
    zeromq_spout *self = sleet_state(ctx);
    if (!self->feed.reader) SLEET_TRY(open_feed(ctx, self));
    return feed_replay(ctx, rejects, count);
}

static void close_spout(sleet_context *ctx) {
    zeromq_spout *self = sleet_state(ctx);
    feed_close(ctx);
    zeromq_socket_close(&self->socket);
}

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_zeromq_spout_config *config = copy;
    config->bind = sleet_arena_text(arena, config->bind);
    config->connect = sleet_arena_text(arena, config->connect);
    config->subscribe = sleet_arena_text(arena, config->subscribe);
    sleet_record_keep(&config->rules, arena);
}

const sleet_operator sleet_zeromq_spout_operator = {
    .name = "zeromq_spout",
    .config_size = sizeof(sleet_zeromq_spout_config),
    .keep_config = keep_config,
    .declare = declare,
    .state_size = sizeof(zeromq_spout),
    .open = open_spout,
    .start = feed_start,
    .close = close_spout,
    .next = feed_next,
    .drain = feed_drain,
    .save = feed_save,
    .restore = feed_restore,
    .commit = feed_commit,
    .replay = replay,
};
