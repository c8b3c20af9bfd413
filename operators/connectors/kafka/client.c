#include "client.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <syslog.h>
#include <unistd.h>

/* Closing may have to wait for a metadata request, so its timeout is short. */
enum { METADATA_EVERY_MS = 1000, METADATA_TIMEOUT_MS = 2000, CONNECTION_POLL_MS = 20 };

typedef enum kafka_absence { UNANSWERED = 1, NO_SUCH_TOPIC, FORBIDDEN, ILLEGAL_NAME } kafka_absence;

/* The poller's thread */

/* Returns false if the task is closing. */
static bool sleep_unless_closing(const kafka_client *self, int milliseconds) {
    return poll(&(struct pollfd){.fd = self->stop_fd, .events = POLLIN}, 1, milliseconds) <= 0;
}

/* Nothing ends a call to rd_kafka_metadata early, so the wait for a connection is made here. */
static bool await_connection(const kafka_client *self) {
    for (int waited = 0; waited < METADATA_TIMEOUT_MS; waited += CONNECTION_POLL_MS) {
        const struct rd_kafka_metadata *metadata;
        const rd_kafka_resp_err_t error =
            rd_kafka_metadata(self->handle, false, self->topic, &metadata, 0);
        if (!error) rd_kafka_metadata_destroy(metadata);
        if (error != RD_KAFKA_RESP_ERR__TRANSPORT) return true;
        if (!sleep_unless_closing(self, CONNECTION_POLL_MS)) break;
    }
    return false;
}

static int32_t fetch_topic_state(const kafka_client *self) {
    const struct rd_kafka_metadata *metadata;
    if ((self->topic_state <= 0 && !await_connection(self)) ||
        rd_kafka_metadata(self->handle, false, self->topic, &metadata, METADATA_TIMEOUT_MS))
        return -UNANSWERED;
    const rd_kafka_metadata_topic_t topic =
        metadata->topic_cnt ? metadata->topics[0] : (rd_kafka_metadata_topic_t){0};
    rd_kafka_metadata_destroy(metadata);
    switch (topic.err) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART: return -NO_SUCH_TOPIC;
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION: return -ILLEGAL_NAME;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED: return -FORBIDDEN;
    default: return topic.partition_cnt > 0 ? topic.partition_cnt : -UNANSWERED;
    }
}

static void *poll_metadata(void *client) {
    kafka_client *self = client;
    do {
        const int32_t topic_state = fetch_topic_state(self);
        if (atomic_exchange(&self->topic_state, topic_state) != topic_state) sleet_wake(self->ctx);
    } while (sleep_unless_closing(self, METADATA_EVERY_MS));
    return NULL;
}

/* librdkafka's callbacks */

/* From any thread. Its dump of the configuration is left out, since that shows values. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    const kafka_client *self = rd_kafka_opaque(handle);
    if (strcmp(facility, "CONF") == 0) return;
    const bool is_warning =
        level <= LOG_WARNING && strcmp(facility, "FAIL") != 0; /* see on_error */
    sleet_log(self->ctx, is_warning ? SLEET_LOG_WARNING : SLEET_LOG_DEBUG, "librdkafka: %s", text);
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *client) {
    (void)handle;
    kafka_client *self = client;
    const bool is_refusal =
        code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
    if (code == RD_KAFKA_RESP_ERR__FATAL || (is_refusal && !self->partition_count)) {
        if (self->failure == SLEET_OK)
            self->failure = sleet_error_set(&self->error, SLEET_ERR_IO, "%s", reason);
    } else if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        snprintf(self->last_error, sizeof self->last_error, "%s", reason);
    }
}

static void on_arrival(rd_kafka_t *handle, void *ctx) {
    (void)handle;
    sleet_wake(ctx);
}

void kafka_client_watch(const kafka_client *self, rd_kafka_queue_t *queue) {
    rd_kafka_queue_cb_event_enable(queue, on_arrival, self->ctx);
}

/* The task */

static sleet_status make_handle(kafka_client *self, rd_kafka_conf_t *conf,
                                kafka_delivery_callback *delivered) {
    rd_kafka_conf_set_opaque(conf, self);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (delivered) rd_kafka_conf_set_dr_msg_cb(conf, delivered);
    char cause[512];
    self->handle =
        rd_kafka_new(delivered ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf, cause, sizeof cause);
    if (self->handle) return SLEET_OK;
    rd_kafka_conf_destroy(conf);
    return sleet_fail(self->ctx, SLEET_ERR_INVALID, "librdkafka refuses its settings: %s", cause);
}

sleet_status kafka_client_open(kafka_client *self, sleet_context *ctx,
                               const kafka_settings *settings, kafka_delivery_callback *delivered) {
    self->ctx = ctx;
    SLEET_TRY(sleet_gauge(ctx, "broker_down", SLEET_GAUGE_MAX, &self->down_gauge));
    *self->down_gauge = 1;
    rd_kafka_conf_t *conf = NULL;
    SLEET_TRY(kafka_settings_read(ctx, settings, &self->address, &conf));
    self->name = sleet_arena_printf(sleet_context_arena(ctx), "the topic \"%s\" at %s",
                                    self->address.topic, self->address.brokers);
    if (!self->name) return SLEET_ERR_MEMORY;
    SLEET_TRY(make_handle(self, conf, delivered));
    self->events = rd_kafka_queue_get_main(self->handle);
    kafka_client_watch(self, self->events);
    self->topic = rd_kafka_topic_new(self->handle, self->address.topic, NULL);
    if (!self->topic)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "librdkafka refuses the topic's settings: %s",
                          rd_kafka_err2str(rd_kafka_last_error()));

    self->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (self->stop_fd < 0)
        return sleet_fail(ctx, SLEET_ERR_IO, "cannot make an eventfd: %s", strerror(errno));
    const sleet_status status =
        sleet_thread_start(&self->poller, poll_metadata, self, sleet_context_error(ctx));
    self->poller_started = status == SLEET_OK;
    if (!self->poller_started) close(self->stop_fd);
    return status;
}

void kafka_client_close(kafka_client *self) {
    if (self->poller_started) {
        eventfd_write(self->stop_fd, 1);
        pthread_join(self->poller, NULL);
        close(self->stop_fd);
    }
    if (self->topic) rd_kafka_topic_destroy(self->topic);
    if (self->events) rd_kafka_queue_destroy(self->events);
    if (self->handle) rd_kafka_destroy_flags(self->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

/* A topic or a permission may be made after the job has started, so both are waited for. */
static const char *explain(const kafka_client *self, kafka_absence absence) {
    if (absence == NO_SUCH_TOPIC) return "there is no such topic";
    if (absence == FORBIDDEN) return "the brokers do not allow it";
    return *self->last_error ? self->last_error : "no broker answers";
}

sleet_status kafka_client_serve(kafka_client *self) {
    rd_kafka_poll(self->handle, 0);
    if (self->failure) return sleet_fail(self->ctx, self->failure, "%s", self->error.message);
    const int32_t topic_state = atomic_load(&self->topic_state);
    if (topic_state == 0) return SLEET_OK;
    if (topic_state == -ILLEGAL_NAME)
        return sleet_fail(self->ctx, SLEET_ERR_INVALID,
                          "cannot use %s: no topic may have that name", self->name);

    if (topic_state > self->partition_count) self->partition_count = topic_state;
    if (self->down && topic_state > 0) self->last_error[0] = '\0';

    /* Brokers that come back without the topic begin a new outage, so that the log says so. */
    if (topic_state < 0 && topic_state != self->last_topic_state) self->outage = (sleet_outage){0};
    self->last_topic_state = topic_state;
    self->down = topic_state < 0;
    *self->down_gauge = self->down;
    const char *cause = self->down ? explain(self, (kafka_absence)-topic_state) : self->refusal;
    if (cause)
        sleet_outage_note(&self->outage, self->ctx, self->name, cause);
    else
        sleet_outage_end(&self->outage, self->ctx, self->name);
    return SLEET_OK;
}
