/* Three sensors' readings, of which the hot ones are written to standard output as CSV. */
#include <sleet/sleet.h>

/* A spout is a source of tuples. This one makes up thirty, and ends. */
static sleet_status read_sensors(sleet_context *ctx) {
    const char *const devices[] = {"boiler", "pump", "valve"};
    for (int i = 0; i < 30; i++) {
        const double celsius = 20 + i * 7 % 15;
        SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_text(devices[i % 3]), sleet_f64(celsius))));
    }
    return SLEET_END;
}

/* A bolt's function is called for each tuple, with the fields that it `reads`. */
static sleet_status keep_hot(sleet_row *row) {
    double celsius;
    SLEET_TRY(sleet_get_f64(&row->in[0], &celsius));
    row->keep = celsius > 32;
    return SLEET_OK;
}

static const sleet_topology topology = {
    .name = "starter",
    .components = SLEET_COMPONENTS(
        {.name = "sensors", SLEET_SPOUT(read_sensors), .fields = SLEET_FIELDS("device", "celsius")},
        {.name = "hot",
         SLEET_FROM("sensors"),
         SLEET_FILTER(.reads = SLEET_FIELDS("celsius"), .apply = keep_hot)},
        {.name = "out", SLEET_FROM("hot"), SLEET_SINK("-")}),
};

int main(int argc, char **argv) {
    return sleet_main(&topology, argc, argv);
}
