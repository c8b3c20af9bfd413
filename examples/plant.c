/* A whole plant. Each device publishes {"ts": ..., "fahrenheit": ...} every second, and devices.csv
 * has its details. The job fills two tables and a daily archive, and raises an alert when a device
 * has been too hot for a minute, or silent for ten seconds. SENSORS, ALERTS and DATABASE in the
 * environment say where those are.
 *
 *     DATABASE=postgresql:///plant plant --state state --workers 3 */
#include <sleet/sleet.h>
#include <stdlib.h>

#define DEVICE SLEET_FIELDS("device")
#define CELSIUS SLEET_FIELDS("celsius")

static sleet_status to_celsius(sleet_row *row) {
    double fahrenheit;
    SLEET_TRY(sleet_get_f64(&row->in[0], &fahrenheit));
    if (fahrenheit < -100 || fahrenheit > 500)
        return sleet_row_set_aside(row, "%g F is impossible", fahrenheit);
    row->out[0] = sleet_f64((fahrenheit - 32) * 5 / 9);
    return SLEET_OK;
}

typedef struct device {
    sleet_time latest;
    bool is_hot;
} device;

/* Each reading puts the silence alarm off. The other starts when a device turns hot. */
static sleet_status watch(sleet_row *row) {
    device *self = row->state;
    const bool is_hot = row->in[0].f64 > 80;
    if (row->time >= self->latest) { /* a straggler shows only that the device is alive */
        const sleet_time alert_at = is_hot ? row->time + SLEET_MINUTES(1) : SLEET_TIME_MAX;
        if (is_hot != self->is_hot) SLEET_TRY(sleet_row_wake_at(row, alert_at));
        *self = (device){row->time, is_hot};
    }
    return sleet_row_wake_after(row, SLEET_SECONDS(10));
}

static sleet_status stayed_hot(sleet_row *row) {
    return sleet_row_emit(row, SLEET_VALUES(sleet_text("hot")));
}

static sleet_status went_silent(sleet_row *row) {
    return sleet_row_emit(row, SLEET_VALUES(sleet_text("silent")));
}

static const char *setting(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value ? value : fallback;
}

int main(int argc, char **argv) {
    const char *sensors = setting("SENSORS", "mqtt://localhost/plant/{device}");
    const char *alerts = setting("ALERTS", "mqtt://localhost/alerts/{device}");
    const char *database = setting("DATABASE", "plant.db");

    const sleet_components plant = SLEET_COMPONENTS(
        {.name = "sensors",
         SLEET_SOURCE(sensors, .fields = SLEET_FIELDS("device", "ts", "fahrenheit"), .key = DEVICE,
                      .time = "ts")},
        {.name = "fresh", SLEET_FROM("sensors"), SLEET_DEDUP(.window = SLEET_MINUTES(10))},
        {.name = "celsius",
         SLEET_FROM("fresh"),
         SLEET_MAP(.reads = SLEET_FIELDS("fahrenheit"), .writes = CELSIUS, .apply = to_celsius)},

        {.name = "details",
         SLEET_FROM("celsius"),
         SLEET_BATCH_QUERY(.store = SLEET_CSV(.path = "devices.csv"), .key = DEVICE)},
        {.name = "readings", SLEET_FROM("details"), SLEET_SINK(database)},
        {.name = "archive", SLEET_FROM("details"), SLEET_SINK("archive/%Y-%m-%d.csv")},

        {.name = "minutes",
         SLEET_FROM("celsius"),
         SLEET_WINDOW(.key = DEVICE, .size = SLEET_MINUTES(1),
                      .aggregates = SLEET_AGGREGATES({SLEET_MEAN, .field = "celsius"}))},
        {.name = "means", SLEET_FROM("minutes"), SLEET_SINK(database)},

        {.name = "watch",
         SLEET_FROM("celsius"),
         SLEET_KEYED(.key = DEVICE, .reads = CELSIUS, .emits = SLEET_FIELDS("alert"),
                     .state_size = sizeof(device), .process = watch, .event_timer = stayed_hot,
                     .wall_timer = went_silent)},
        {.name = "alerts", SLEET_FROM("watch"), SLEET_SINK(alerts)},

        {.name = "rejects",
         .inputs = SLEET_INPUTS({.from = "*", .stream = "rejects"}),
         SLEET_SINK("rejects.jsonl")});
    return sleet_main(&(sleet_topology){.name = "plant", .components = plant}, argc, argv);
}
