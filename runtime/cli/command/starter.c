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

/* A bolt is called for each tuple of its inputs. */
static sleet_status keep_hot(sleet_context *ctx, const sleet_tuple *in) {
    double celsius;
    SLEET_TRY(sleet_get_f64(sleet_tuple_named(in, "celsius"), &celsius));
    return celsius > 32 ? sleet_forward(ctx, in) : SLEET_OK;
}

static const sleet_topology topology = {
    .name = "starter",
    .components = SLEET_COMPONENTS(
        {.name = "sensors", SLEET_SPOUT(read_sensors), .fields = SLEET_FIELDS("device", "celsius")},
        {.name = "hot", SLEET_BOLT(keep_hot), .inputs = SLEET_INPUTS({.from = "sensors"})},
        {.name = "out", SLEET_FILE_SINK(.path = "-"), .inputs = SLEET_INPUTS({.from = "hot"})}),
};

int main(int argc, char **argv) {
    return sleet_main(&topology, argc, argv);
}
