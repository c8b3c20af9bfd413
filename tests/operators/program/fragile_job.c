/* in.csv -> gallons -> out.csv, where the bolt trusts its input. It crashes on the device "crash"
 * and hangs on "hang". The environment picks its CALLBACK, and may make the job ACKED or have it
 * FOLLOW the file. */
#include <sleet/sleet.h>

#include <stdlib.h>
#include <unistd.h>

static bool begins_with(const sleet_value *value, const char *prefix) {
    return value->size >= strlen(prefix) && memcmp(value->data, prefix, strlen(prefix)) == 0;
}

static sleet_status to_gallons(sleet_context *ctx, const sleet_tuple *in) {
    if (begins_with(&in->values[0], "crash")) abort();
    while (begins_with(&in->values[0], "hang")) pause();
    int8_t litres;
    SLEET_TRY(sleet_get_i8(sleet_tuple_named(in, "litres"), &litres));
    return sleet_emit(ctx, SLEET_VALUES(in->values[0], sleet_i64(litres / 4)));
}

static sleet_status take_batch(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    for (size_t i = 0; i < count; i++) SLEET_TRY(to_gallons(ctx, &in[i]));
    return SLEET_OK;
}

static sleet_status take_columns(sleet_context *ctx, sleet_batch *in) {
    for (size_t row = 0; row < in->count; row++)
        SLEET_TRY(to_gallons(ctx, sleet_input_tuple(ctx, in, row)));
    return SLEET_OK;
}

int main(int argc, char **argv) {
    const char *callback = getenv("CALLBACK");
    sleet_operator gallons = {.name = "gallons"};
    if (!callback || strcmp(callback, "process") == 0)
        gallons.process = to_gallons;
    else if (strcmp(callback, "process_batch") == 0)
        gallons.process_batch = take_batch;
    else
        gallons.process_columns = take_columns;

    const sleet_topology topology = {
        .name = "fragile",
        .acked = getenv("ACKED"),
        .components = SLEET_COMPONENTS(
            {.name = "in",
             SLEET_FILE_SPOUT(.path = "in.csv", .fields = SLEET_FIELDS("device", "litres"),
                              .text = SLEET_FIELDS("device"), .follow = getenv("FOLLOW"))},
            {.name = "gallons",
             .type = &gallons,
             .inputs = SLEET_INPUTS({.from = "in", .fields = SLEET_FIELDS("device")}),
             .fields = SLEET_FIELDS("device", "gallons"),
             .parallelism = SLEET_PER_WORKER},
            {.name = "out",
             .inputs = SLEET_INPUTS({.from = "gallons"}),
             SLEET_FILE_SINK(.path = "out.csv")}),
    };
    return sleet_main(&topology, argc, argv);
}
