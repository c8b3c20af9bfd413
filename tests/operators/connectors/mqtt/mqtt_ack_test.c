/* That libmosquitto holds acknowledgements until it is told to write is how it behaves, not what it
 * promises. These tests fail if a version of it stops doing so. */
#include "broker.h"
#include "operators/connectors/rig.h"

#include <signal.h>

#define FIRST_TEN "0 1 2 3 4 5 6 7 8 9 "

static void kill_when(process *victim, const char *(*stream)(const process *), const char *text) {
    WAIT_UNTIL(strstr(stream(victim), text) || !process_running(victim), PATIENCE);
    process_signal(victim, SIGKILL);
    process_wait(victim, PATIENCE);
    CHECK_EXIT(victim, 128 + SIGKILL);
}

static void check_held_acknowledgements(const char *version, bool tls) {
    make_certificate("broker");
    const int tls_port = free_port();
    test_broker broker = broker_prepare(
        scratch_printf("allow_anonymous true\nlistener %d 127.0.0.1\ncertfile %s\nkeyfile %s",
                       tls_port, scratch_path("broker.crt"), scratch_path("broker.key")));
    broker_start(&broker);
    const char *argv[] = {
        VICTIM,
        tls ? scratch_printf("mqtts://127.0.0.1:%d/t", tls_port)
            : scratch_printf("%s/t", broker.url),
        scratch_path("state"),
        version,
        tls ? scratch_path("broker.crt") : "",
        "cut",
        NULL,
    };
    const process_config victim = {.argv = argv};
    kill_when(process_start(&victim), process_err, "subscribed to");
    broker_publish(&broker, "t", numbered_readings(0, 10));

    /* Killed between the read and the sync, it has acknowledged nothing. */
    CHECK_EXIT(process_run(&victim), 128 + SIGKILL);
    argv[5] = "keep";
    process *second = process_start(&victim);
    WAIT_UNTIL(strstr(process_out(second), "9 "), PATIENCE);
    sleep_for(SLEET_MILLIS(300));
    kill_when(second, process_out, "9 ");
    CHECK_TEXT(process_out(second), FIRST_TEN);

    /* Killed after the sync, it has them from its journal and not again from the broker. */
    broker_publish(&broker, "t", numbered_readings(10, 1));
    process *third = process_start(&victim);
    kill_when(third, process_out, "10 ");
    CHECK_TEXT(process_out(third), FIRST_TEN "10 ");
}

static void acknowledgements_wait_for_the_sync_in_mqtt_5(void) {
    check_held_acknowledgements("5", false);
}

static void acknowledgements_wait_for_the_sync_in_mqtt_3_1_1(void) {
    check_held_acknowledgements("3.1.1", false);
}

static void acknowledgements_wait_for_the_sync_under_tls(void) {
    check_held_acknowledgements("5", true);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(acknowledgements_wait_for_the_sync_in_mqtt_5),
        TEST(acknowledgements_wait_for_the_sync_in_mqtt_3_1_1),
        TEST(acknowledgements_wait_for_the_sync_under_tls),
    };
    return RUN_SUITE("mqtt_ack", cases, argc, argv);
}
