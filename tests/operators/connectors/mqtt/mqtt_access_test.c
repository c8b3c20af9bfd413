/* Getting in: settings, passwords and TLS. */
#include "broker.h"
#include "operators/connectors/rig.h"

#include <netinet/in.h>
#include <sleet/mqtt.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define SECRET "hunter2-secret"

static test_broker broker;
static const sleet_fields *const value = SLEET_FIELDS("value");

static sleet_status try_spout(sleet_mqtt_broker settings, const char *state) {
    const sleet_mqtt_spout_config config = {.broker = settings, .fields = value};
    return rig_try_spout(&sleet_mqtt_spout_operator, &config, state);
}

static void check_gets_in(sleet_mqtt_broker settings, const char *state) {
    CHECK_OK(try_spout(settings, state));
    STEP_UNTIL(rig_logged("subscribed to"));
}

static void check_refused(sleet_mqtt_broker settings, const char *reason) {
    sleet_status status = try_spout(settings, NULL);
    if (status == SLEET_OK) status = rig_step_to_failure();
    CHECK(status >= SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, reason);
    CHECK(!strstr(test_error.message, SECRET) && !rig_logged(SECRET));
}

static void wrong_settings_are_refused_by_name(void) {
    static const struct {
        sleet_mqtt_broker settings;
        const char *reason;
    } wrong[] = {
        {{.topic = "t"}, "the url is missing"},
        {{.url = "tcp://127.0.0.1/t"}, "another scheme"},
        {{.url = "mqtt:///t"}, "names no host"},
        {{.url = "mqtt://[::1/t"}, "names no host"},
        {{.url = "mqtt://127.0.0.1:70000/t"}, "no port from 1 to 65535"},
        {{.url = "mqtt://127.0.0.1:18x/t"}, "no port from 1 to 65535"},
        {{.url = "mqtt://me:" SECRET "@127.0.0.1/t"}, "holds credentials"},
        {{.url = "mqtt://me:" SECRET "/x@127.0.0.1/t"}, "no port"},
        {{.url = "mqtt://127.0.0.1/"}, "there is no topic"},
        {{.url = "mqtt://127.0.0.1/t", .topic = "t"}, "keep one"},
        {{.url = "mqtt://127.0.0.1/a/#/b"}, "\"a/#/b\" is no topic"},
        {{.url = "mqtt://127.0.0.1/a/x{value}"}, "a field must be a whole level"},
        {{.url = "mqtt://127.0.0.1/{valeu}"}, "no field \"valeu\"; the fields are \"value\""},
        {{.url = "mqtt://127.0.0.1/t", .ca_file = "ca"}, "not mqtts://"},
        {{.url = "mqtts://127.0.0.1/t", .cert_file = "me"}, "go together"},
        {{.url = "mqtt://127.0.0.1/t", .keepalive = SLEET_SECONDS(1)}, "from 5 s to 18 h"},
        {{.url = "mqtt://127.0.0.1/t", .client_id = ""}, "client_id is empty"},
        {{.url = "mqtt://127.0.0.1/t", .version = 5}, "SLEET_MQTT_5 or SLEET_MQTT_3_1_1"},
        {{.url = "mqtt://127.0.0.1/t", .password_file = "f", .password_env = "E"}, "not both"},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        const sleet_topology topology = {
            .name = "wrong",
            .components = SLEET_COMPONENTS(
                {.name = "in", SLEET_MQTT_SPOUT(.broker = wrong[i].settings, .fields = value)}),
        };
        CHECK(sleet_topology_check(&topology, &test_error) != SLEET_OK);
        CHECK_CONTAINS(test_error.message, wrong[i].reason);
        CHECK(!strstr(test_error.message, SECRET));
    }
}

static sleet_mqtt_broker start_with_password(void) {
    CHECK_EXIT(RUN("mosquitto_passwd", "-c", "-b", scratch_path("users"), "gateway", SECRET), 0);
    broker = broker_prepare(scratch_printf("password_file %s", scratch_path("users")));
    broker_start(&broker);
    return (sleet_mqtt_broker){.url = broker.url, .topic = "t", .username = "gateway"};
}

static void a_password_from_a_file_is_in_no_log_or_checkpoint(void) {
    sleet_mqtt_broker settings = start_with_password();
    settings.password_file = scratch_file("password", SECRET "\r\n");
    check_gets_in(settings, scratch_path("state"));
    CHECK_OK(sleet_job_checkpoint(rig.job, &test_error));
    CHECK_INT(rig_logged(SECRET), 0);
    CHECK_EXIT(RUN("grep", "-r", "-D", "skip", "-q", "sleetjournal", scratch_path("state")), 0);
    CHECK_EXIT(RUN("grep", "-r", "-D", "skip", "-q", SECRET, scratch_path("state")), 1);
}

static void forget_credentials(void *unused) {
    (void)unused;
    unsetenv("SLEET_MQTT_USERNAME");
    unsetenv("SLEET_MQTT_PASSWORD");
}

static void credentials_come_from_the_environment(void) {
    sleet_mqtt_broker settings = start_with_password();
    test_defer(forget_credentials, NULL);
    setenv("SLEET_MQTT_PASSWORD", SECRET, 1);
    settings.username = NULL;
    check_refused(settings, "a password but no username");
    setenv("SLEET_MQTT_USERNAME", "gateway", 1);
    check_gets_in(settings, NULL);

    settings.password_env = SECRET;
    check_refused(settings, "lacks the variable that password_env names");
    setenv("PLANT_PASSWORD", SECRET, 1);
    unsetenv("SLEET_MQTT_PASSWORD");
    settings.password_env = "PLANT_PASSWORD";
    check_gets_in(settings, NULL);
}

static void a_wrong_password_fails_the_job(void) {
    sleet_mqtt_broker settings = start_with_password();
    settings.password_file = scratch_path("password");
    check_refused(settings, "cannot read password_file");
    scratch_file("password", SECRET "x");
    check_refused(settings, "Not authorized");
    settings.version = SLEET_MQTT_3_1_1;
    check_refused(settings, "not authorised");
}

static sleet_mqtt_broker start_with_tls(const char *more) {
    make_certificate("broker");
    make_certificate("client");
    broker = broker_prepare(scratch_printf("allow_anonymous true\ncertfile %s\nkeyfile %s\n%s",
                                           scratch_path("broker.crt"), scratch_path("broker.key"),
                                           more));
    broker_start(&broker);
    return (sleet_mqtt_broker){.url = scratch_printf("mqtts://127.0.0.1:%d/t", broker.port),
                               .ca_file = scratch_path("broker.crt")};
}

static void tls_carries_messages_and_outlives_a_restart(void) {
    check_gets_in(start_with_tls(""), scratch_path("state"));
    broker_stop(&broker);
    STEP_UNTIL(rig_gauge("in", "broker_down") == 1);
    broker_start(&broker);
    STEP_UNTIL(rig_logged("subscribed to") == 2);

    process *publisher = process_run(&(process_config){
        .argv = ARGS("mosquitto_pub", "-L", scratch_printf("mqtts://127.0.0.1:%d/t", broker.port),
                     "--cafile", scratch_path("broker.crt"), "--nodelay", "-q", "1", "-l"),
        .input_file = scratch_file("messages", numbered_readings(0, 2000))});
    CHECK_EXIT(publisher, 0);
    STEP_UNTIL(rig.row_count == 2000);
}

static void a_broker_that_cannot_prove_its_name_is_refused(void) {
    const sleet_mqtt_broker right = start_with_tls("");
    sleet_mqtt_broker settings = right;
    settings.ca_file = scratch_path("client.crt");
    check_refused(settings, "certificate verify failed");
    settings.ca_file = NULL;
    check_refused(settings, "certificate verify failed");
    settings.ca_file = scratch_path("absent.crt");
    check_refused(settings, "cannot read ca_file");

    settings = right;
    settings.url = scratch_printf("mqtts://localhost:%d/t", broker.port);
    check_refused(settings, "host name verification failed");
}

static void a_client_certificate_is_shown_when_asked_for(void) {
    sleet_mqtt_broker settings = start_with_tls(
        scratch_printf("require_certificate true\ncafile %s", scratch_path("client.crt")));
    settings.cert_file = scratch_path("client.crt");
    settings.key_file = scratch_path("broker.key");
    check_refused(settings, "key");
    settings.key_file = scratch_path("client.key");
    check_gets_in(settings, NULL);
}

/* A listener whose queue is full leaves further connections unanswered, like a host that is off. */
static void a_silent_host_does_not_hold_up_a_stop(void) {
    const int port = free_port();
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, 0) == 0 && port_listens(port));

    const char *url = scratch_printf("mqtt://127.0.0.1:%d/t", port);
    CHECK_OK(try_spout((sleet_mqtt_broker){.url = url}, NULL));
    rig_step_for(SLEET_MILLIS(200));
    const sleet_time asked = monotonic_now();
    CHECK_OK(sleet_job_stop(rig.job, &test_error));
    CHECK(monotonic_now() - asked < SLEET_SECONDS(8));
    close(listener);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(wrong_settings_are_refused_by_name),
        TEST(a_password_from_a_file_is_in_no_log_or_checkpoint),
        TEST(credentials_come_from_the_environment),
        TEST(a_wrong_password_fails_the_job),
        TEST(tls_carries_messages_and_outlives_a_restart),
        TEST(a_broker_that_cannot_prove_its_name_is_refused),
        TEST(a_client_certificate_is_shown_when_asked_for),
        TEST(a_silent_host_does_not_hold_up_a_stop),
    };
    forget_credentials(NULL);
    return RUN_SUITE("mqtt_access", cases, argc, argv);
}
