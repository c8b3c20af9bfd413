/* A bolt with keyed state that survives a crash: it adds each meter's running total to its
 * readings. It reads meters.csv (device,ts,litres) and writes totals.csv. Kill it and run it again,
 * with any number of workers: the output is that of an undisturbed run.
 *
 *     running-total --state state --workers 2 */
#include <sleet/sleet.h>

typedef struct totals {
    sleet_table *by_device; /* of double */
    size_t at[3];           /* where the input has the fields below */
} totals;

enum { DEVICE, TS, LITRES };

static sleet_status find_fields(sleet_context *ctx, size_t *at) {
    return sleet_fields_resolve(sleet_input_schema(ctx, 0)->fields,
                                SLEET_FIELDS("device", "ts", "litres"), at,
                                sleet_context_error(ctx));
}

/* With a declared key, each device's readings meet in one task, and key_hash is the device's. */
static sleet_status totals_declare(sleet_context *ctx) {
    SLEET_TRY(find_fields(ctx, NULL));
    SLEET_TRY(sleet_declare_key(ctx, SLEET_FIELDS("device")));
    return sleet_declare_stream(
        ctx, &(sleet_stream){.fields = SLEET_FIELDS("device", "ts", "litres", "total")});
}

static sleet_status totals_open(sleet_context *ctx) {
    totals *self = sleet_state(ctx);
    SLEET_TRY(find_fields(ctx, self->at));
    return sleet_table_new(sizeof(double), &self->by_device);
}

static void totals_close(sleet_context *ctx) {
    const totals *self = sleet_state(ctx);
    sleet_table_free(self->by_device);
}

static sleet_status totals_process(sleet_context *ctx, const sleet_tuple *in) {
    const totals *self = sleet_state(ctx);
    const sleet_value device = in->values[self->at[DEVICE]];
    double litres;
    if (sleet_get_f64(&in->values[self->at[LITRES]], &litres) != SLEET_OK)
        return sleet_fail(ctx, SLEET_NACK, "litres is not a number");

    double *total = sleet_table_insert(self->by_device, SLEET_VALUES(device), in->key_hash);
    if (!total) return SLEET_ERR_MEMORY;
    *total += litres;
    return sleet_emit(
        ctx, SLEET_VALUES(device, in->values[self->at[TS]], sleet_f64(litres), sleet_f64(*total)));
}

/* One record for each device, under that device's key group. */
static sleet_status totals_save(sleet_context *ctx) {
    const totals *self = sleet_state(ctx);
    const sleet_table *table = self->by_device;
    for (const double *total = NULL; (total = sleet_table_next(table, total));) {
        const sleet_value device = sleet_table_key(table, total).items[0];
        SLEET_TRY(sleet_save(ctx, sleet_key_group(sleet_table_hash(table, total)),
                             SLEET_VALUES(device, sleet_f64(*total))));
    }
    return SLEET_OK;
}

/* Each record comes back to the task that now has its device. */
static sleet_status totals_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    const totals *self = sleet_state(ctx);
    if (record.count != 2) return SLEET_ERR_STATE;
    const sleet_values device = {record.items, 1};
    double *total = sleet_table_insert(self->by_device, device, sleet_values_hash(device));
    return total ? sleet_get_f64(&record.items[1], total) : SLEET_ERR_MEMORY;
}

static const sleet_operator totals_operator = {
    .name = "running_total",
    .declare = totals_declare,
    .state_size = sizeof(totals),
    .open = totals_open,
    .close = totals_close,
    .process = totals_process,
    .save = totals_save,
    .restore = totals_restore,
};

static const sleet_topology running_total = {
    .name = "running-total",
    .components = SLEET_COMPONENTS(
        {.name = "meters", SLEET_FILE_SPOUT(.path = "meters.csv", .time = "ts")},
        {.name = "totals", .type = &totals_operator, .inputs = SLEET_INPUTS({.from = "meters"})},
        {.name = "out",
         SLEET_FILE_SINK(.path = "totals.csv"),
         .inputs = SLEET_INPUTS({.from = "totals"})}),
};

int main(int argc, char **argv) {
    return sleet_main(&running_total, argc, argv);
}
