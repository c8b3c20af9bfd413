/* CSV files, from the header to the tuples. The first two bytes pick the settings. */
#include "fuzz/spout_fuzz.h"
#include "operators/connectors/file/unpack.h"

static const char *const headers[] = {
    "",
    "k,t,v\n",
    "t;v;k;\r\n",
    "v\tk\tt\n",
    "# k t d v\n",
    "\"k\",\"t, GMT-08:00\",\"d\",\"v (LGR S/N: 1)\"\n",
    "\"TOA5\",\"x\"\n\"TIMESTAMP\",\"k\",\"t\",\"v\"\n",
    "#group,true\n#datatype,string\n,k,t,d,v\n",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    static const char *const encodings[] = {NULL, NULL, "windows-1252", "UTF-16"};
    const bool named = data[0] & 0x10, timed = data[0] & 0x20, numbered = data[1] & 0x02;
    const bool spreads = named && data[1] & 0x04, joins = named && timed && data[1] & 0x08;
    const sleet_fields *wide = SLEET_FIELDS("k", "t", "v"), *key = SLEET_FIELDS("k");
    const sleet_fields *narrow = SLEET_FIELDS("k", "t", "m", "v");
    const sleet_fields *numbers =
        &(sleet_fields){(const char *[]){"1", "2", "3", "4"}, 3U + spreads};
    const sleet_fields *parts = SLEET_FIELDS(numbered ? "4" : "d", numbered ? "2" : "t");
    const sleet_fields *values = SLEET_FIELDS(data[1] & 0x10 ? "*" : numbered ? "3" : "v");
    const sleet_file_spout_config config = {
        .fields = spreads ? narrow
                  : named ? wide
                          : NULL,
        .columns = named && numbered ? numbers : NULL,
        .text = named ? key : NULL,
        .time = timed ? "t" : NULL,
        .time_columns = joins ? parts : NULL,
        .time_format = timed && data[1] & 0x20 ? "%Y%m%d %H%M%S" : NULL,
        .metric = spreads ? "m" : NULL,
        .values = spreads ? values : NULL,
        .layout = spreads ? SLEET_LAYOUT_LONG : SLEET_LAYOUT_DEFAULT,
        .decimal = data[0] & 0x40 ? ',' : '\0',
        .delimiter = data[1] & 0x40 ? ' ' : '\0',
        .header = numbered ? SLEET_HEADER_NONE : SLEET_HEADER_FIND,
        .encoding = encodings[data[0] >> 2 & 3],
        .record_bytes_max = data[0] & 0x80 ? 24 : 4096,
    };
    const sleet_str bytes = {(const char *)data + 2, size - 2};
    const char *header = headers[(data[0] & 3) + 4 * (data[1] & 1)];
    /* A damaged archive fails the job. */
    const bool may_be_archive = !*header && packing_of(bytes) != PACKING_NONE;
    fuzz_file(config, may_be_archive ? "\n" : header, bytes);
    return 0;
}
