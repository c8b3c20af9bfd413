/* The whole path of a reading: from an MQTT broker, without its repeats, side by side with the same
 * pump's other series, with the pump's site, into a database. run.sh shows it at work. */
#include <sleet/batch_query.h>
#include <sleet/cluster.h>
#include <sleet/dedup.h>
#include <sleet/file_sink.h>
#include <sleet/mqtt.h>
#include <sleet/sqlite.h>
#include <sleet/time_join.h>

#include <stdio.h>
#include <stdlib.h>

static char broker[256] = "mqtt://localhost"; /* or the environment's PLANT_BROKER */

static const sleet_topology plant = {
    .name = "plant",
    .workers = 2,
    .components = SLEET_COMPONENTS(
        {.name = "temp_in",
         SLEET_MQTT_SPOUT(.url = broker, .topic = "plant/{device}/temp",
                          .fields = SLEET_FIELDS("device", "ts", "celsius"),
                          .text = SLEET_FIELDS("device"), .time = "ts")},
        {.name = "flow_in",
         SLEET_MQTT_SPOUT(.url = broker, .topic = "plant/{device}/flow",
                          .fields = SLEET_FIELDS("device", "ts", "litres"),
                          .text = SLEET_FIELDS("device"), .time = "ts")},

        /* Grouped as the join is, so that each pump's readings keep their order. */
        {.name = "celsius",
         .inputs = SLEET_INPUTS({.from = "temp_in", .fields = SLEET_FIELDS("device")}),
         SLEET_DEDUP(.key = SLEET_FIELDS("device", "ts"))},
        {.name = "litres",
         .inputs = SLEET_INPUTS({.from = "flow_in", .fields = SLEET_FIELDS("device")}),
         SLEET_DEDUP(.key = SLEET_FIELDS("device", "ts"))},

        {.name = "rows",
         .inputs = SLEET_INPUTS({.from = "celsius"}, {.from = "litres"}),
         SLEET_TIME_JOIN(.key = SLEET_FIELDS("device"), .tolerance = SLEET_MILLIS(500))},
        {.name = "sited",
         SLEET_FROM("rows"),
         SLEET_BATCH_QUERY(.key = SLEET_FIELDS("device"), .columns = SLEET_FIELDS("site"),
                           .store = SLEET_SQLITE(.path = "plant.db", .table = "devices"))},
        {.name = "readings", SLEET_FROM("sited"), SLEET_SQLITE_SINK(.path = "rows.db")},

        {.name = "rejects",
         .inputs = SLEET_INPUTS({.from = "temp_in", .stream = "malformed"},
                                {.from = "flow_in", .stream = "malformed"},
                                {.from = "rows", .stream = "late"}),
         SLEET_FILE_SINK(.path = "rejects.jsonl")}),
};

int main(int argc, char **argv) {
    const char *chosen = getenv("PLANT_BROKER");
    if (chosen) snprintf(broker, sizeof broker, "%s", chosen);
    return sleet_main(&plant, argc, argv);
}
