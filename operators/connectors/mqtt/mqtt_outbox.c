#include "mqtt_outbox.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define BLOCKED_FOR SLEET_SECONDS(10)

static mqtt_message *message_at(mqtt_outbox *box, uint64_t number) {
    return &box->messages[number % MQTT_OUTBOX_MESSAGES];
}

/* The broker's answers */

static void finish(mqtt_message *message, const char *refusal) {
    message->state = MESSAGE_DONE;
    message->refusal = refusal;
}

static void note_puback(mqtt_outbox *box, mqtt_message *message, int code) {
    const sleet_fault fault = mqtt_publish_fault(code);
    box->in_flight--;
    if (fault == SLEET_FAULT_PASSING) box->throttled = mqtt_reason_text(code);

    /* A message that has overtaken another is sent again after it, so that the last is retained. */
    if (fault == SLEET_FAULT_PASSING || (box->throttled && box->retain)) {
        message->state = MESSAGE_WAITING;
        return;
    }
    finish(message, fault == SLEET_FAULT_ROW ? mqtt_reason_text(code) : NULL);
    box->backoff = (sleet_outage){0};
    if (box->window < MQTT_OUTBOX_MESSAGES) box->window++;
}

static void on_publish(struct mosquitto *client, void *data, int id, int code,
                       const mosquitto_property *properties) {
    (void)client, (void)properties;
    mqtt_outbox *box = ((mqtt_link *)data)->owner;
    for (uint64_t number = box->finished; number < box->published; number++) {
        mqtt_message *message = message_at(box, number);
        if (message->state != MESSAGE_IN_FLIGHT || message->id != id) continue;
        note_puback(box, message, code);
        return;
    }
}

static uint64_t hash_topic(const mqtt_message *message) {
    return sleet_values_hash(SLEET_VALUES(sleet_text(message->topic.data)));
}

static void blame(mqtt_outbox *box, mqtt_message *message, int code) {
    finish(message, mqtt_reason_text(code));
    if (!mqtt_refuses_topic(code)) return;
    const uint64_t hash = hash_topic(message);
    box->blocked[hash % MQTT_BLOCKED_TOPICS] =
        (mqtt_blocked_topic){hash, message->refusal, sleet_deadline_after(BLOCKED_FOR, -1)};
}

/* A DISCONNECT does not say which message it is about, and its code may be about none, as when a
 * login expires. So a message is blamed only the second time, and only if it was alone in flight.
 * Returns what `serve` is to return. */
static sleet_status note_lost_connection(mqtt_outbox *box) {
    mqtt_link *link = &box->link;
    const bool is_row_fault = mqtt_publish_fault(link->disconnect_code) == SLEET_FAULT_ROW;
    const mqtt_message *oldest = NULL;
    for (uint64_t number = box->finished; number < box->published; number++) {
        mqtt_message *message = message_at(box, number);
        if (message->state != MESSAGE_IN_FLIGHT) continue;
        if (!oldest) oldest = message;
        message->state = MESSAGE_WAITING;
        if (is_row_fault && message->suspect && box->in_flight == 1)
            blame(box, message, link->disconnect_code);
        message->suspect = is_row_fault;
    }
    if (!oldest) return SLEET_AGAIN;
    if (is_row_fault) return SLEET_OK;
    return sleet_error_set(&link->trouble, SLEET_AGAIN, "%s (the next message is for %s)",
                           link->trouble.message, oldest->topic.data);
}

/* Publishing */

static void attach(struct mosquitto *client) {
    mosquitto_publish_v5_callback_set(client, on_publish);
}

static sleet_status wait_for(mqtt_link *link, struct pollfd *watch, sleet_duration timeout) {
    const mqtt_outbox *box = link->owner;
    const bool takes_work = box->window > 0;
    struct pollfd fds[] = {
        {box->stop, POLLIN, 0}, *watch, {takes_work ? box->work : -1, POLLIN, 0}};
    poll(fds, 3, (int)((timeout + SLEET_MILLIS(1) - 1) / SLEET_MILLIS(1)));
    if (fds[0].revents) return SLEET_END;
    if (fds[2].revents) eventfd_read(box->work, &(eventfd_t){0});
    watch->revents = fds[1].revents;
    return watch->revents ? SLEET_OK : SLEET_AGAIN;
}

/* Why the broker is sure to refuse the message, or NULL. */
static const char *foresee_refusal(const mqtt_outbox *box, const mqtt_message *message) {
    if (!mqtt_terms_allow(&box->link.terms, message->topic.size - 1, message->payload.size))
        return "the message is larger than supported by the broker";
    const uint64_t hash = hash_topic(message);
    const mqtt_blocked_topic *blocked = &box->blocked[hash % MQTT_BLOCKED_TOPICS];
    return blocked->refusal && blocked->hash == hash && sleet_deadline_left(&blocked->until)
               ? blocked->refusal
               : NULL;
}

static sleet_status fill_window(mqtt_outbox *box) {
    while (box->published < box->posted && box->in_flight < box->window) {
        mqtt_message *message = message_at(box, box->published++);
        if (message->state == MESSAGE_DONE) continue;
        const char *refusal = foresee_refusal(box, message);
        if (refusal) {
            finish(message, refusal);
            continue;
        }
        const int result =
            mosquitto_publish(box->link.client, &message->id, message->topic.data,
                              (int)message->payload.size, message->payload.data, 1, box->retain);
        SLEET_TRY(mqtt_link_check(&box->link, result));
        message->state = MESSAGE_IN_FLIGHT;
        box->in_flight++;
    }
    return SLEET_OK;
}

static void begin_slow_start(mqtt_outbox *box, sleet_duration pause) {
    box->published = box->finished;
    box->window = 1;
    box->in_flight = 0;
    box->throttled = NULL;
    box->pause = sleet_deadline_after(pause, -1);
}

static void hand_back_done(mqtt_outbox *box) {
    uint64_t finished = box->finished;
    while (finished < box->published && message_at(box, finished)->state == MESSAGE_DONE)
        finished++;
    if (atomic_exchange(&box->finished, finished) != finished) sleet_wake(box->link.ctx);
}

static sleet_status publish_until_lost(mqtt_outbox *box) {
    mqtt_link *link = &box->link;
    begin_slow_start(box, 0);
    for (;;) {
        if (mqtt_link_note_working(link))
            sleet_log(link->ctx, SLEET_LOG_INFO, "publishing to %s at %s", link->address.topic,
                      link->address.name);
        if (box->throttled && !box->in_flight) {
            mqtt_link_note_busy(link, box->throttled);
            begin_slow_start(box,
                             sleet_outage_note(&box->backoff, NULL, link->name, box->throttled));
        }
        const sleet_duration pause = sleet_deadline_left(&box->pause);
        if (!pause && !box->throttled) SLEET_TRY(fill_window(box));
        hand_back_done(box);
        SLEET_TRY(mqtt_link_write(link));

        struct pollfd watch = mqtt_link_watch(link);
        const sleet_duration timeout = mqtt_link_poll_timeout(link);
        if (wait_for(link, &watch, pause && pause < timeout ? pause : timeout) == SLEET_END)
            return SLEET_END;
        SLEET_TRY(mqtt_link_check(link, mosquitto_loop_read(link->client, 1)));
        SLEET_TRY(mqtt_link_check(link, mosquitto_loop_misc(link->client)));
    }
}

static sleet_status check_terms(const mqtt_outbox *box, sleet_error *err) {
    const mqtt_link *link = &box->link;
    if (link->terms.qos_max == 0)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "%s takes only QoS 0, at which messages can be lost unnoticed; the "
                               "sink needs QoS 1",
                               link->name);
    if (box->retain && !link->terms.can_retain)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "%s does not retain messages, and `retain` is set", link->name);
    return SLEET_OK;
}

static sleet_status serve(mqtt_link *link, sleet_error *err) {
    mqtt_outbox *box = link->owner;
    SLEET_TRY(check_terms(box, err));
    sleet_status status = publish_until_lost(box);
    if (status == SLEET_AGAIN) status = note_lost_connection(box);
    hand_back_done(box);
    box->window = 0;
    return status;
}

static void *run(void *argument) {
    mqtt_outbox *box = argument;
    const sleet_status status = mqtt_link_run(&box->link, &box->error);
    if (status != SLEET_END) {
        box->failure = status;
        sleet_wake(box->link.ctx);
    }
    return NULL;
}

/* The task */

sleet_status mqtt_outbox_open(mqtt_outbox *box, sleet_context *ctx,
                              const sleet_mqtt_sink_config *config) {
    static const mqtt_role publisher = {.wait = wait_for, .attach = attach, .serve = serve};
    box->work = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    box->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (box->work < 0 || box->stop < 0)
        return sleet_fail(ctx, SLEET_ERR_IO, "cannot make an eventfd: %s", strerror(errno));
    box->retain = config->retain;
    box->link.role = &publisher;
    box->link.owner = box;
    box->link.max_unacked = MQTT_OUTBOX_MESSAGES;
    SLEET_TRY(mqtt_link_open(&box->link, ctx, &config->broker));

    SLEET_TRY(sleet_thread_start(&box->thread, run, box, sleet_context_error(ctx)));
    box->started = true;
    return SLEET_OK;
}

void mqtt_outbox_close(mqtt_outbox *box) {
    if (box->started) {
        eventfd_write(box->stop, 1);
        pthread_join(box->thread, NULL);
    }
    if (box->work >= 0) close(box->work);
    if (box->stop >= 0) close(box->stop);
    mqtt_link_close(&box->link);
    for (size_t i = 0; i < MQTT_OUTBOX_MESSAGES; i++) {
        sleet_buffer_release(&box->messages[i].topic);
        sleet_buffer_release(&box->messages[i].payload);
    }
}

mqtt_message *mqtt_outbox_reserve(mqtt_outbox *box) {
    if (box->posted - box->collected == MQTT_OUTBOX_MESSAGES) return NULL;
    mqtt_message *message = message_at(box, box->posted);
    message->topic.size = message->payload.size = 0;
    message->state = MESSAGE_WAITING;
    message->suspect = false;
    return message;
}

void mqtt_outbox_post(mqtt_outbox *box) {
    box->posted++;
    eventfd_write(box->work, 1);
}

mqtt_message *mqtt_outbox_collect(mqtt_outbox *box) {
    return box->collected < box->finished ? message_at(box, box->collected++) : NULL;
}
