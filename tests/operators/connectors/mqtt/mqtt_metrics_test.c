/* Topics that name the quantity, bare payloads, and a topic that changes between runs. */
#include "broker.h"
#include "operators/connectors/rig.h"

#include <signal.h>
#include <sleet/mqtt.h>

static test_broker broker;
static const sleet_fields *const fields = SLEET_FIELDS("device", "ts", "kind", "value");
static const sleet_fields *const device = SLEET_FIELDS("device");
static const sleet_fields *const only_temp = SLEET_FIELDS("temp");

static sleet_mqtt_spout_config start_broker(void) {
    broker = broker_prepare(NULL);
    broker_start(&broker);
    return (sleet_mqtt_spout_config){.url = broker.url,
                                     .topic = "p/{device}/{kind}",
                                     .fields = fields,
                                     .key = device,
                                     .time = "ts",
                                     .time_unit = SLEET_UNIT_S};
}

static void subscribe(const sleet_mqtt_spout_config *config, const char *state) {
    CHECK_OK(rig_try_spout(&sleet_mqtt_spout_operator, config, state));
    STEP_UNTIL(rig_logged("subscribed to"));
}

static void a_level_outside_the_key_is_the_metric(void) {
    sleet_mqtt_spout_config config = start_broker();
    config.metrics = only_temp;
    subscribe(&config, NULL);
    broker_publish(&broker, "p/b/temp", numbered_readings(21, 1));
    broker_publish(&broker, "p/b/hum", numbered_readings(55, 1));
    STEP_UNTIL(rig.row_count + rig.reject_count == 2);
    CHECK_CONTAINS(rig.rows.data, "\"kind\":\"temp\",\"value\":21}");
    CHECK_CONTAINS(rig.rejects.data, "kind \\\"hum\\\" is not listed");

    config.key = NULL;
    CHECK(rig_try_spout(&sleet_mqtt_spout_operator, &config, NULL) != SLEET_OK);
    CHECK_CONTAINS(test_error.message, "`metrics` needs a `metric`");
    config.key = device;
    config.topic = "{value}/{device}/{kind}";
    CHECK(rig_try_spout(&sleet_mqtt_spout_operator, &config, NULL) != SLEET_OK);
    CHECK_CONTAINS(test_error.message, "{value} and {kind} could both name the quantity");
}

static void a_changed_topic_keeps_the_backlog_and_ends_the_old_subscription(void) {
    sleet_mqtt_spout_config config = start_broker();
    config.topic = "p/{device}/+";
    subscribe(&config, scratch_path("state"));
    STEP_UNTIL(sleet_job_checkpoint(rig.job, &test_error) == SLEET_OK);
    rig_free();
    broker_publish(&broker, "p/b/temp", numbered_readings(1, 1));

    config.topic = "p/{device}/temp";
    subscribe(&config, scratch_path("state"));
    STEP_UNTIL(rig.row_count == 1);
    /* The broker has had the UNSUBSCRIBE by the time that it delivers this one. */
    broker_publish(&broker, "p/b/temp", numbered_readings(2, 1));
    STEP_UNTIL(strstr(rig.rows.data, "\"value\":2}"));
    broker_publish(&broker, "p/b/hum", numbered_readings(3, 1));
    broker_publish(&broker, "p/b/temp", numbered_readings(4, 1));
    STEP_UNTIL(strstr(rig.rows.data, "\"value\":4}"));
    CHECK_INT(rig_count("in", "malformed"), 0);
    CHECK_INT(rig_count("in", "sessions_lost"), 0);
}

static void ingest_keeps_each_quantity_and_each_bare_payload(void) {
    start_broker();
    process *job = process_start(&(process_config){
        .argv = ARGS(BIN_DIR "/sleet-ingest", "--arrival-time", "--out", "-", "--series",
                     scratch_printf("v=%s/p/{device}/{metric}", broker.url))});
    WAIT_UNTIL(strstr(process_err(job), "subscribed to"), PATIENCE);
    broker_publish(&broker, "p/b/temp", "{\"ts\":1710000000,\"value\":21}\n");
    broker_publish(&broker, "p/b/hum", "{\"ts\":1710000000,\"value\":55}\n");
    broker_publish(&broker, "p/b/mode",
                   "ON\nBattery Mode\nnan\n{\"value\":\n[{\"value\":1},{\"value\":2}]\n+3.5\n");
    WAIT_UNTIL(strstr(process_out(job), ",mode,3.5\n"), PATIENCE);
    process_signal(job, SIGINT);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
    static const char *const parts[] = {"b,2024-03-09T16:00:00Z,temp,21\n",
                                        "b,2024-03-09T16:00:00Z,hum,55\n",
                                        ",mode,ON\n",
                                        ",mode,Battery Mode\n",
                                        ",mode,\n",
                                        ",mode,1\n",
                                        ",mode,2\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        CHECK_CONTAINS(process_out(job), parts[i]);
    CHECK_CONTAINS(process_err(job), "not JSON: it is cut short");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_level_outside_the_key_is_the_metric),
        TEST(a_changed_topic_keeps_the_backlog_and_ends_the_old_subscription),
        TEST(ingest_keeps_each_quantity_and_each_bare_payload),
    };
    return RUN_SUITE("mqtt_metrics", cases, argc, argv);
}
