/* Adds each meter's running total to the readings in meters.csv (device,ts,litres). Kill it and run
 * it again, with any number of workers: totals.csv is that of an undisturbed run.
 *
 *     running-total --state state --workers 2 */
#include <sleet/sleet.h>

static sleet_status add_litres(sleet_row *row) {
    double litres, *total = row->state;
    SLEET_TRY(sleet_get_f64(&row->in[0], &litres));
    *total += litres;
    row->out[0] = sleet_f64(*total);
    return SLEET_OK;
}

/* The hand-written operator that this bolt replaces saved a device and its total. */
static sleet_status take_over(const sleet_saved_state *saved, void *total) {
    return saved->values.count == 1 ? sleet_get_f64(saved->values.items, total) : SLEET_ERR_STATE;
}

static const sleet_topology running_total = {
    .name = "running-total",
    .components = SLEET_COMPONENTS(
        {.name = "meters", SLEET_FILE_SPOUT(.path = "meters.csv", .time = "ts")},
        {.name = "totals",
         SLEET_FROM("meters"),
         SLEET_KEYED(.key = SLEET_FIELDS("device"), .reads = SLEET_FIELDS("litres"),
                     .writes = SLEET_FIELDS("total"), .process = add_litres,
                     .state_size = sizeof(double), .replaces = "running_total",
                     .migrate = take_over)},
        {.name = "out", SLEET_FROM("totals"), SLEET_FILE_SINK(.path = "totals.csv")}),
};

int main(int argc, char **argv) {
    return sleet_main(&running_total, argc, argv);
}
