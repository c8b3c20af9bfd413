/* Down-sampling: one row for each device and minute, however often the device reports.
 *
 *     downsample < readings.csv > minutes.csv
 *
 * The input has the columns device, ts and value, in any order. */
#include <sleet/sleet.h>

static const sleet_topology downsample = {
    .name = "downsample",
    .components = SLEET_COMPONENTS(
        {.name = "readings",
         SLEET_FILE_SPOUT(.path = "-", .fields = SLEET_FIELDS("device", "ts", "value"),
                          .text = SLEET_FIELDS("device"), .time = "ts")},
        {.name = "minutes",
         SLEET_FROM("readings"),
         SLEET_WINDOW(.key = SLEET_FIELDS("device"), .size = SLEET_MINUTES(1),
                      .aggregates = SLEET_AGGREGATES({SLEET_COUNT, .field = "value", .as = "count"},
                                                     {SLEET_MIN, .field = "value", .as = "min"},
                                                     {SLEET_MEAN, .field = "value", .as = "mean"},
                                                     {SLEET_MAX, .field = "value", .as = "max"}))},
        {.name = "out", SLEET_FROM("minutes"), SLEET_FILE_SINK(.path = "-")}),
};

int main(int argc, char **argv) {
    return sleet_main(&downsample, argc, argv);
}
