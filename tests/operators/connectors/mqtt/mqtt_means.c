/* mqtt_means [OPTION]...: joins the topics temp and flow of $BROKER, and keeps each device's
 * one-minute means in the table "minutes" of $DATABASE. It states no lateness. */
#include <sleet/mqtt.h>
#include <sleet/postgres.h>
#include <sleet/sleet.h>
#include <stdlib.h>

#define SERIES(quantity) \
    { \
        .name = (quantity), \
        SLEET_MQTT_SPOUT(.url = getenv("BROKER"), .topic = (quantity), .time = "ts", \
                         .fields = SLEET_FIELDS("device", "ts", "value"), .text = device) \
    }

int main(int argc, char **argv) {
    const sleet_fields *const device = SLEET_FIELDS("device");
    const sleet_topology means = {
        .name = "means",
        .components = SLEET_COMPONENTS(
            SERIES("temp"), SERIES("flow"),
            {.name = "rows",
             .inputs = SLEET_INPUTS({.from = "temp"}, {.from = "flow"}),
             SLEET_TIME_JOIN(.key = device)},
            {.name = "minutes",
             .inputs = SLEET_INPUTS({.from = "rows"}),
             SLEET_WINDOW(.key = device, .size = SLEET_MINUTES(1),
                          .aggregates = SLEET_AGGREGATES({SLEET_MEAN, "temp", "temp"},
                                                         {SLEET_MEAN, "flow", "flow"}))},
            {.name = "out",
             .inputs = SLEET_INPUTS({.from = "minutes"}),
             SLEET_POSTGRES_SINK(.url = getenv("DATABASE"), .table = "minutes")}),
    };
    return sleet_main(&means, argc, argv);
}
