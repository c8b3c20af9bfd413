#include "operators/connectors/rig.h"

#include <sleet/codec.h>
#include <sleet/zeromq.h>
#include <zmq.h>

static const sleet_fields *const reading = SLEET_FIELDS("device", "value");

/* The test's own end. */
static void *context, *peer;

static void close_peer(void *unused) {
    (void)unused;
    if (peer) zmq_close(peer);
    if (context) zmq_ctx_term(context);
    context = peer = NULL;
}

static void open_peer(int type, int queue_length) {
    close_peer(NULL);
    test_defer(close_peer, NULL);
    context = zmq_ctx_new();
    peer = zmq_socket(context, type);
    CHECK(zmq_setsockopt(peer, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0);
    CHECK(zmq_setsockopt(peer, ZMQ_RCVHWM, &queue_length, sizeof(int)) == 0);
    CHECK(zmq_setsockopt(peer, ZMQ_RCVTIMEO, &(int){10000}, sizeof(int)) == 0);
}

static const char *tcp_endpoint(void) {
    return scratch_printf("tcp://127.0.0.1:%d", free_port());
}

static void send_frame(const char *bytes, int flags) {
    CHECK(zmq_send(peer, bytes, strlen(bytes), flags) >= 0);
}

static void pull_reads_maps_and_arrays_and_sets_the_rest_aside(void) {
    const sleet_zeromq_spout_config config = {
        .bind = tcp_endpoint(), .fields = reading, .payload_bytes_max = 100};
    CHECK_OK(rig_try_spout(&sleet_zeromq_spout_operator, &config, NULL));
    open_peer(ZMQ_PUSH, 0);
    CHECK(zmq_connect(peer, config.bind) == 0);
    send_frame("\x82\xa5value\x01\xa6"
               "device\xa2p1",
               0);
    send_frame("\xc1", 0);
    send_frame("", 0);
    send_frame("\xdd\x7f\xff\xff\xff", 0);
    send_frame(scratch_printf("%100000d", 1), 0);
    send_frame("\x92\xa2p2\x02", ZMQ_SNDMORE);
    send_frame("\x92\xa2p3\x03", 0);

    STEP_UNTIL(rig.row_count == 3 && rig.reject_count == 4);
    CHECK_TEXT(rig.rows.data, "{\"device\":\"p1\",\"value\":1}\n{\"device\":\"p2\",\"value\":2}\n"
                              "{\"device\":\"p3\",\"value\":3}\n");
    CHECK_CONTAINS(rig.rejects.data, "has 100000 bytes, past payload_bytes_max");
    CHECK_CONTAINS(rig.rejects.data, config.bind);
    CHECK_INT(rig_count("in", "read"), 7);
}

static void sub_takes_its_topics_and_replays_them_from_the_journal(void) {
    const sleet_zeromq_spout_config config = {
        .connect = tcp_endpoint(), .subscribe = "plant/", .fields = reading};
    CHECK_OK(rig_try_spout(&sleet_zeromq_spout_operator, &config, scratch_path("state")));
    open_peer(ZMQ_XPUB, 0);
    CHECK(zmq_bind(peer, config.connect) == 0);
    CHECK_INT(zmq_recv(peer, NULL, 0, 0), 1 + strlen("plant/"));

    const char *frames[] = {"office/a",      "\x92\xa1x\x01", "plant/a",
                            "\x92\xa1y\x02", "plant/b",       "\xc1"};
    for (size_t i = 0; i < 6; i++) send_frame(frames[i], i % 2 ? 0 : ZMQ_SNDMORE);
    for (int run = 0; run < 2; run++) {
        STEP_UNTIL(rig.row_count == 1 && rig.reject_count == 1);
        CHECK_TEXT(rig.rows.data, "{\"device\":\"y\",\"value\":2}\n");
        CHECK_CONTAINS(rig.rejects.data, "\"source\":\"plant/b\"");
        CHECK_OK(rig_try_spout(&sleet_zeromq_spout_operator, &config, scratch_path("state")));
    }
}

static void a_stop_takes_what_the_socket_has_received(void) {
    const sleet_zeromq_spout_config config = {
        .bind = tcp_endpoint(), .fields = reading, .journal_bytes_max = 4096};
    CHECK_OK(rig_try_spout(&sleet_zeromq_spout_operator, &config, NULL));
    open_peer(ZMQ_PUSH, 0);
    CHECK(zmq_connect(peer, config.bind) == 0);
    for (int i = 0; i < 900; i++) send_frame("\x92\xa2p1\x01", 0);
    sleep_for(SLEET_SECONDS(1));
    CHECK_OK(sleet_job_stop(rig.job, &test_error));
    CHECK_INT(rig.row_count, 900);
}

static void the_python_sender_is_understood(void) {
    const sleet_zeromq_spout_config config = {
        .bind = tcp_endpoint(), .fields = SLEET_FIELDS("device", "ts", "celsius"), .time = "ts"};
    CHECK_OK(rig_try_spout(&sleet_zeromq_spout_operator, &config, NULL));
    CHECK_EXIT(RUN("/usr/bin/python3", SOURCE_DIR "/examples/zeromq/send.py", config.bind), 0);
    STEP_UNTIL(rig.row_count == 10);
    CHECK_CONTAINS(rig.rows.data, "{\"device\":\"pump-1\",\"ts\":\"20");
    CHECK_CONTAINS(rig.rows.data, "\"celsius\":24.5}\n");
}

/* Receives one tuple, if there is one, and checks that its value is `expected`. */
static bool receive_value(int expected, int flags) {
    char frame[2048];
    const int size = zmq_recv(peer, frame, sizeof frame, flags);
    if (size < 0) return false;
    sleet_value values[2];
    size_t count;
    CHECK_OK(sleet_values_decode(&(sleet_str){frame, (size_t)size}, values, 2, &count));
    CHECK_INT(values[1].i64, expected);
    return true;
}

/* The receiver comes late and reads only while the sink is there, so it is behind at the close. */
static void check_slow_receiver_gets_all(const char *endpoint) {
    enum { COUNT = 6000 };
    const sleet_value padding = sleet_text(scratch_printf("%1000d", 0));
    const sleet_zeromq_sink_config config = {.bind = endpoint};
    CHECK_OK(rig_try_sink(&sleet_zeromq_sink_operator, &config));

    int pushed = 0, received = 0;
    sleet_status job = SLEET_OK;
    const sleet_time deadline = monotonic_now() + PATIENCE;
    for (int round = 0; job != SLEET_END; round++) {
        while (pushed < COUNT &&
               sleet_inlet_push(rig_inlet(), SLEET_VALUES(padding, sleet_i64(pushed)), NULL) ==
                   SLEET_OK)
            if (++pushed == COUNT) sleet_inlet_end(rig_inlet());
        if (round == 50) {
            CHECK(pushed < COUNT);
            open_peer(ZMQ_PULL, 10);
            CHECK(zmq_connect(peer, endpoint) == 0);
        }
        for (int i = 0; peer && i < 10 && receive_value(received, ZMQ_DONTWAIT); i++) received++;
        job = sleet_job_step(rig.job, SLEET_MILLIS(1), &test_error);
        CHECK(job <= SLEET_END && monotonic_now() < deadline);
    }
    rig_free();
    sleep_for(SLEET_MILLIS(100));
    while (received < COUNT && receive_value(received, 0)) received++;
    CHECK_INT(received, COUNT);
}

static void push_loses_nothing_at_close_over_tcp(void) {
    check_slow_receiver_gets_all(tcp_endpoint());
}

static void push_loses_nothing_at_close_over_ipc(void) {
    check_slow_receiver_gets_all(scratch_printf("ipc://%s", scratch_path("out")));
}

static void pub_sends_a_topic_frame_and_waits_for_a_slow_subscriber(void) {
    enum { COUNT = 20000 };
    const sleet_zeromq_sink_config config = {
        .bind = scratch_printf("ipc://%s", scratch_path("out")), .publish = "rows"};
    CHECK_OK(rig_try_sink(&sleet_zeromq_sink_operator, &config));
    open_peer(ZMQ_SUB, 10);
    CHECK(zmq_setsockopt(peer, ZMQ_SUBSCRIBE, "rows", 4) == 0 &&
          zmq_connect(peer, config.bind) == 0);
    zmq_pollitem_t item = {.socket = peer, .events = ZMQ_POLLIN};
    STEP_UNTIL((rig_push(sleet_null(), sleet_null()), zmq_poll(&item, 1, 0) > 0));
    rig_step_for(SLEET_MILLIS(200));
    while (zmq_poll(&item, 1, 100) > 0) zmq_recv(peer, NULL, 0, 0);

    const sleet_value padding = sleet_text(scratch_printf("%100d", 0));
    const sleet_time deadline = monotonic_now() + PATIENCE;
    for (int pushed = 0, received = 0; received < COUNT;) {
        while (pushed < COUNT &&
               sleet_inlet_push(rig_inlet(), SLEET_VALUES(padding, sleet_i64(pushed)), NULL) ==
                   SLEET_OK)
            pushed++;
        rig_step();
        char topic[5] = "";
        for (int i = 0; i < 200 && zmq_poll(&item, 1, 1) > 0; i++) {
            CHECK_INT(zmq_recv(peer, topic, 4, 0), 4);
            CHECK_TEXT(topic, "rows");
            CHECK(receive_value(received++, 0));
        }
        CHECK(monotonic_now() < deadline);
    }
    CHECK_OK(sleet_job_finish(rig.job, &test_error));
}

static void wrong_endpoints_are_refused(void) {
    sleet_zeromq_sink_config config = {0};
    CHECK_STATUS(rig_try_sink(&sleet_zeromq_sink_operator, &config), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "one of bind and connect");
    config.bind = "127.0.0.1:5555";
    CHECK_STATUS(rig_try_sink(&sleet_zeromq_sink_operator, &config), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "write tcp://host:port or ipc://path");

    config.bind = scratch_printf("ipc://%s", scratch_file("notes", "precious"));
    CHECK_STATUS(rig_try_sink(&sleet_zeromq_sink_operator, &config), SLEET_ERR_IO);
    CHECK_TEXT(read_file(scratch_path("notes"), NULL), "precious");

    config.bind = tcp_endpoint();
    open_peer(ZMQ_PULL, 0);
    CHECK(zmq_bind(peer, config.bind) == 0);
    CHECK_STATUS(rig_try_sink(&sleet_zeromq_sink_operator, &config), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "Address already in use");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(pull_reads_maps_and_arrays_and_sets_the_rest_aside),
        TEST(sub_takes_its_topics_and_replays_them_from_the_journal),
        TEST(a_stop_takes_what_the_socket_has_received),
        TEST(the_python_sender_is_understood),
        TEST(push_loses_nothing_at_close_over_tcp),
        TEST(push_loses_nothing_at_close_over_ipc),
        TEST(pub_sends_a_topic_frame_and_waits_for_a_slow_subscriber),
        TEST(wrong_endpoints_are_refused),
    };
    return RUN_SUITE("zeromq", cases, argc, argv);
}
