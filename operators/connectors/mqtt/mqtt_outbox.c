#include "mqtt_outbox.h"

#include <errno.h>
#include <mqtt_protocol.h>
#include <sleet/thread.h>
#include <sys/eventfd.h>
#include <unistd.h>

static mqtt_letter *letter_at(mqtt_outbox *box, uint64_t number) {
    return &box->letters[number % MQTT_OUTBOX_LETTERS];
}

/* The thread */

static void on_publish(struct mosquitto *client, void *data, int id, int code,
                       const mosquitto_property *properties) {
    (void)client, (void)properties;
    mqtt_outbox *box = ((mqtt_link *)data)->owner;
    for (uint64_t number = box->finished; number < box->published; number++) {
        mqtt_letter *letter = letter_at(box, number);
        if (letter->done || letter->id != id) continue;
        letter->refusal = code >= MQTT_RC_UNSPECIFIED ? mosquitto_reason_string(code) : NULL;
        letter->done = true;
        return;
    }
}

static void attach(struct mosquitto *client) {
    mosquitto_publish_v5_callback_set(client, on_publish);
}

static sleet_status wait_for(mqtt_link *link, struct pollfd *watch, sleet_duration timeout) {
    const mqtt_outbox *box = link->owner;
    struct pollfd fds[] = {{box->stop, POLLIN, 0}, *watch, {link->up ? box->work : -1, POLLIN, 0}};
    poll(fds, 3, (int)(timeout / SLEET_MILLIS(1)));
    if (fds[0].revents) return SLEET_END;
    if (fds[2].revents) eventfd_read(box->work, &(eventfd_t){0});
    watch->revents = fds[1].revents;
    return watch->revents ? SLEET_OK : SLEET_AGAIN;
}

static sleet_status publish_posted(mqtt_outbox *box) {
    while (box->published < box->posted) {
        mqtt_letter *letter = letter_at(box, box->published++);
        if (letter->done) continue;
        const int result =
            mosquitto_publish(box->link.client, &letter->id, letter->topic.data,
                              (int)letter->payload.size, letter->payload.data, 1, box->retain);
        if (result == MOSQ_ERR_OVERSIZE_PACKET || result == MOSQ_ERR_QOS_NOT_SUPPORTED) {
            letter->refusal = mosquitto_strerror(result);
            letter->done = true;
        } else {
            SLEET_TRY(mqtt_link_check(&box->link, result));
        }
    }
    return SLEET_OK;
}

static void hand_back_done(mqtt_outbox *box) {
    uint64_t finished = box->finished;
    while (finished < box->published && letter_at(box, finished)->done) finished++;
    if (atomic_exchange(&box->finished, finished) != finished) sleet_wake(box->link.ctx);
}

static sleet_status serve(mqtt_link *link, sleet_error *err) {
    (void)err;
    mqtt_outbox *box = link->owner;
    box->published = box->finished;
    link->up = true;
    sleet_trouble_clear(link->ctx);
    sleet_log(link->ctx, SLEET_LOG_INFO, "publishing to %s at %s", link->address.topic,
              link->address.name);
    sleet_wake(link->ctx);
    for (;;) {
        SLEET_TRY(publish_posted(box));
        hand_back_done(box);
        SLEET_TRY(mqtt_link_write(link));
        struct pollfd watch = mqtt_link_watch(link);
        if (wait_for(link, &watch, SLEET_SECONDS(link->address.keepalive_s) / 8) == SLEET_END)
            return SLEET_END;
        SLEET_TRY(mqtt_link_check(link, mosquitto_loop_read(link->client, 1)));
        SLEET_TRY(mqtt_link_check(link, mosquitto_loop_misc(link->client)));
    }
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
    box->link.client_id = config->client_id;
    box->link.max_unacked = MQTT_OUTBOX_LETTERS;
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
    for (size_t i = 0; i < MQTT_OUTBOX_LETTERS; i++) {
        sleet_buffer_release(&box->letters[i].topic);
        sleet_buffer_release(&box->letters[i].payload);
    }
}

mqtt_letter *mqtt_outbox_blank(mqtt_outbox *box) {
    if (box->posted - box->collected == MQTT_OUTBOX_LETTERS) return NULL;
    mqtt_letter *letter = letter_at(box, box->posted);
    letter->topic.size = letter->payload.size = 0;
    letter->done = false;
    return letter;
}

void mqtt_outbox_post(mqtt_outbox *box) {
    box->posted++;
    eventfd_write(box->work, 1);
}

mqtt_letter *mqtt_outbox_collect(mqtt_outbox *box) {
    return box->collected < box->finished ? letter_at(box, box->collected++) : NULL;
}
