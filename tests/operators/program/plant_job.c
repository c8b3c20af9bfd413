/* A user's program on sleet_main. The environment gives it a BROKER and a LIMIT, and may make it
 * ACKED, have it take its OWN rejects, or add a bolt with a TOTAL for each minute.
 *
 *   mqtt -> stamp -> all.jsonl
 *                 -> check -> good.jsonl */
#include <sleet/sleet.h>
#include <stdlib.h>

/* Adds values of the types that JSON lacks. */
static sleet_status stamp(sleet_context *ctx, const sleet_tuple *in) {
    return sleet_emit(ctx,
                      SLEET_VALUES(in->values[0], in->values[1], in->values[2],
                                   sleet_timestamp(SLEET_MILLIS(1500)), sleet_binary("\xff", 1)));
}

static sleet_status check(sleet_context *ctx, const sleet_tuple *in) {
    if (in->values[3].type != SLEET_TIME || in->values[4].type != SLEET_BINARY)
        return SLEET_ERR_TYPE;
    const char *limit = getenv("LIMIT");
    if (limit && in->values[2].i64 > strtol(limit, NULL, 10)) return SLEET_NACK;
    return sleet_forward(ctx, in);
}

int main(int argc, char **argv) {
    const char *url = getenv("BROKER");
    const sleet_topology base = {
        .acked = getenv("ACKED"),
        .components = SLEET_COMPONENTS(
            {.name = "mqtt",
             SLEET_MQTT_SPOUT(.url = url, .fields = SLEET_FIELDS("device", "ts", "value"),
                              .time = "ts")},
            {.name = "stamp",
             .inputs = SLEET_INPUTS({.from = "mqtt"}),
             .fields = SLEET_FIELDS("device", "ts", "value", "serviced", "tag"),
             SLEET_BOLT(stamp)},
            {.name = "all",
             .inputs = SLEET_INPUTS({.from = "stamp"}),
             SLEET_FILE_SINK(.path = "all.jsonl")},
            {.name = "check", .inputs = SLEET_INPUTS({.from = "stamp"}), SLEET_BOLT(check)},
            {.name = "good",
             .inputs = SLEET_INPUTS({.from = "check"}),
             SLEET_FILE_SINK(.path = "good.jsonl")}),
    };
    const sleet_component own = {.name = "own",
                                 .inputs = SLEET_INPUTS({.from = "*", .stream = "rejects"}),
                                 SLEET_FILE_SINK(.path = "own.jsonl")};
    const sleet_component total = {
        .name = "total",
        .inputs = SLEET_INPUTS({.from = "check"}),
        SLEET_WINDOW(.size = SLEET_MINUTES(1),
                     .aggregates = SLEET_AGGREGATES({SLEET_SUM, .field = "value"}))};

    sleet_builder *builder;
    if (sleet_builder_new(&base, &builder) || (getenv("OWN") && sleet_builder_add(builder, &own)) ||
        (getenv("TOTAL") && sleet_builder_add(builder, &total)))
        return EXIT_FAILURE;
    const int code = sleet_main(sleet_builder_topology(builder), argc, argv);
    sleet_builder_free(builder);
    return code;
}
