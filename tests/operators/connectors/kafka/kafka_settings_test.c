/* URLs and librdkafka's settings. The mock speaks neither TLS nor SASL, so these show that such
 * settings take effect, as far as a handshake. */
#include "mock.h"

#define SECRET "hunter2"
#define NOWHERE "kafka://127.0.0.1:1/t" /* for what is only checked */

typedef enum side { SPOUT = 1, SINK = 2, BOTH = SPOUT | SINK } side;

static sleet_status check(side which, const char *url, const char *file, const char *setting) {
    const sleet_fields *value = SLEET_FIELDS("value"), list = {&setting, setting != NULL};
    const sleet_topology spout = {
        .name = "t",
        .components = SLEET_COMPONENTS({.name = "in",
                                        SLEET_KAFKA_SPOUT(.url = url, .settings_file = file,
                                                          .settings = &list, .fields = value)})};
    const sleet_topology sink = {
        .name = "t",
        .components = SLEET_COMPONENTS(
            {.name = "in", .fields = value, SLEET_INLET(0)},
            {.name = "out",
             .inputs = SLEET_INPUTS({.from = "in"}),
             SLEET_KAFKA_SINK(.url = url, .settings_file = file, .settings = &list)})};
    return sleet_topology_check(which == SPOUT ? &spout : &sink, &test_error);
}

static void check_refused(side sides, const char *url, const char *file, const char *setting,
                          const char *reason) {
    for (side each = SPOUT; each <= SINK; each++) {
        if (!(sides & each)) continue;
        CHECK_STATUS(check(each, url, file, setting), SLEET_ERR_INVALID);
        CHECK_CONTAINS(test_error.message, reason);
        CHECK(!strstr(test_error.message, SECRET));
    }
}

static void wrong_urls_are_refused(void) {
    const char *wrong[][2] = {
        {NULL, "is missing"},
        {"mqtt://127.0.0.1/t", "another scheme"},
        {"kafka://me:" SECRET "@127.0.0.1/t", "holds credentials"},
        {"kafka://me:" SECRET "/x@127.0.0.1/t", "holds credentials"},
        {"kafka://127.0.0.1", "names no topic"},
        {"kafka://127.0.0.1/", "names no topic"},
        {"kafka:///t", "without a host"},
        {"kafka://127.0.0.1,/t", "without a host"},
        {"kafka://[::1/t", "without a host"},
        {"kafka://127.0.0.1:/t", "without a port"},
        {"kafka://127.0.0.1:70000/t", "without a port"},
        {"kafka://127.0.0.1/a/b", "needs a topic of"},
        {"kafka://127.0.0.1/t?sasl.password=" SECRET, "needs a topic of"},
        {scratch_printf("kafka://127.0.0.1/%0250d", 0), "at most 249"},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        check_refused(BOTH, wrong[i][0], NULL, NULL, wrong[i][1]);
    CHECK_OK(check(SPOUT, "kafka://localhost,[::1]:9093,127.0.0.1:1/Plant_7.temp-c", NULL, NULL));
}

static void unknown_settings_are_refused_without_their_values(void) {
    const char *wrong[][2] = {
        {"sasl.pasword=" SECRET, "librdkafka has no setting sasl.pasword"},
        {"security.protocol=" SECRET, "does not take that value for security.protocol"},
        {"sasl.jaas.config=password=" SECRET, "sasl.jaas.config"},
        {"sasl.password " SECRET "==", "not NAME=VALUE"},
        {SECRET "=", "not NAME=VALUE"},
        {"my." SECRET, "not NAME=VALUE"},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        check_refused(BOTH, NOWHERE, NULL, wrong[i][0], wrong[i][1]);
        const char *file = scratch_file(
            "kafka.conf", scratch_printf("# a\r\n\n client.id = x\r\n%s", wrong[i][0]));
        check_refused(BOTH, NOWHERE, file, NULL, "kafka.conf:4: ");
    }
    CHECK_OK(check(SINK, NOWHERE, scratch_file("marked", "\xEF\xBB\xBF# a\r\n"), NULL));
    check_refused(BOTH, NOWHERE, scratch_path("none"), NULL, "none: No such file");
    check_refused(BOTH, NOWHERE, scratch_path("."), NULL, "not a regular file");
    check_refused(BOTH, NOWHERE, scratch_file("big", scratch_printf("%1048577s", "")), NULL,
                  "1 MiB");
}

static void settings_that_would_break_the_guarantee_are_refused(void) {
    const struct {
        side sides;
        const char *setting;
    } wrong[] = {
        {SPOUT, "enable.auto.commit=true"},
        {SPOUT, "enable.auto.offset.store=true"},
        {SPOUT, "auto.offset.reset=latest"},
        {SPOUT, "topic.auto.offset.reset=earliest"},
        {SPOUT, "enable.partition.eof=false"},
        {SPOUT, "queued.min.messages=100000"},
        {SINK, "acks=0"},
        {SINK, "request.required.acks=1"},
        {SINK, "delivery.report.only.error=true"},
        {SINK, "transactional.id=x"},
        {BOTH, "bootstrap.servers=127.0.0.1:2"},
        {BOTH, "test.mock.num.brokers=1"},
        {BOTH, "enabled_events=1"},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        check_refused(wrong[i].sides, NOWHERE, NULL, wrong[i].setting, "cannot be changed: ");
    CHECK_OK(check(SINK, NOWHERE, NULL, "acks=all"));
    CHECK_OK(check(SPOUT, NOWHERE, NULL, "enable.auto.commit=0"));
}

static void a_key_must_be_a_field(void) {
    const sleet_kafka_spout_config spout = {
        .url = NOWHERE, .fields = SLEET_FIELDS("value"), .message_key = "devce"};
    CHECK(rig_try_spout(&sleet_kafka_spout_operator, &spout, NULL) != SLEET_OK);
    CHECK_CONTAINS(test_error.message, "no field \"devce\"");
    const sleet_kafka_sink_config sink = {.url = NOWHERE, .message_key = "devce"};
    CHECK(rig_try_sink(&sleet_kafka_sink_operator, &sink) != SLEET_OK);
    CHECK_CONTAINS(test_error.message, "no field \"devce\"");
}

static sleet_status try_side(side which, const char *url, const char *file_text,
                             const sleet_fields *list) {
    const char *file = scratch_file("kafka.conf", file_text);
    const sleet_kafka_spout_config spout = {
        .url = url, .settings_file = file, .settings = list, .fields = SLEET_FIELDS("value")};
    const sleet_kafka_sink_config sink = {.url = url, .settings_file = file, .settings = list};
    return which == SPOUT ? rig_try_spout(&sleet_kafka_spout_operator, &spout, NULL)
                          : rig_try_sink(&sleet_kafka_sink_operator, &sink);
}

/* One file often serves a spout and a sink. */
static void a_spout_takes_the_message_size_that_a_sink_needs(void) {
    const mock *kafka = mock_start(1);
    mock_send_readings(kafka, 0, 1, 3);
    CHECK_OK(try_side(SPOUT, kafka->url, "message.max.bytes=10000000", NULL));
    STEP_UNTIL(rig.row_count == 3);
}

static void tls_checks_the_broker_and_shows_the_client(void) {
    const char *cert = scratch_path("cert.pem"), *key = scratch_path("key.pem");
    CHECK_EXIT(RUN("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                   "ec_paramgen_curve:prime256v1", "-subj", "/CN=127.0.0.1", "-addext",
                   "subjectAltName=IP:127.0.0.1", "-passout", "pass:" SECRET, "-keyout", key,
                   "-out", cert),
               0);
    const int port = free_port();
    const process *server = process_start(&(process_config){
        .argv = ARGS("openssl", "s_server", "-quiet", "-accept",
                     scratch_printf("127.0.0.1:%d", port), "-cert", cert, "-key", key, "-pass",
                     "pass:" SECRET, "-CAfile", cert, "-Verify", "1", "-verify_return_error"),
        .input_pipe = true});
    WAIT_UNTIL(port_listens(port), PATIENCE);
    const char *url = scratch_printf("kafka://127.0.0.1:%d/t", port);
    const char *file = scratch_printf("security.protocol=ssl\nclient.id=overridden\n"
                                      "ssl.certificate.location=%s\nssl.key.location=%s\n"
                                      "ssl.key.password=" SECRET "\n",
                                      cert, key);
    const char *trust = scratch_printf("ssl.ca.location=%s", cert);

    for (side each = SPOUT; each <= SINK; each++) {
        const char *id = each == SPOUT ? "client.id=the-spout" : "client.id=the-sink";
        CHECK_OK(try_side(each, url, file, SLEET_FIELDS(trust, id)));
        size_t size;
        const char *heard, *name = strchr(id, '=') + 1;
        STEP_UNTIL((heard = read_file(server->out_path, &size),
                    memmem(heard, size, name, strlen(name)) != NULL));
    }
    CHECK_OK(try_side(SPOUT, url, file, NULL));
    CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "certificate verify failed");

    CHECK_STATUS(try_side(SINK, url, file, SLEET_FIELDS("ssl.key.password=not-" SECRET)),
                 SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "ssl.key.location");
    CHECK(!strstr(test_error.message, SECRET));
}

static void sasl_is_tried_and_no_secret_is_logged(void) {
    const mock *kafka = mock_start(1);
    const char *file = "security.protocol=sasl_plaintext\nsasl.mechanism=SCRAM-SHA-256\n"
                       "sasl.username=gateway\nsasl.password=" SECRET "\n"
                       "sasl.oauthbearer.config=" SECRET "\n";
    for (side each = SPOUT; each <= SINK; each++) {
        CHECK_OK(try_side(each, kafka->url, file, SLEET_FIELDS("debug=all")));
        CHECK_STATUS(rig_step_to_failure(), SLEET_ERR_IO);
        CHECK_CONTAINS(test_error.message, "SASL");
        CHECK_CONTAINS(test_error.message, "SCRAM-SHA-256");
        CHECK(!strstr(test_error.message, SECRET));
        CHECK(rig_logged("librdkafka: ") > 10);
        CHECK_INT(rig_logged(SECRET), 0);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(wrong_urls_are_refused),
        TEST(unknown_settings_are_refused_without_their_values),
        TEST(settings_that_would_break_the_guarantee_are_refused),
        TEST(a_key_must_be_a_field),
        TEST(a_spout_takes_the_message_size_that_a_sink_needs),
        TEST(tls_checks_the_broker_and_shows_the_client),
        TEST(sasl_is_tried_and_no_secret_is_logged),
    };
    return RUN_SUITE("kafka_settings", cases, argc, argv);
}
