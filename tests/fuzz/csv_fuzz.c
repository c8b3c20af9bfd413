/* CSV files, from the header to the tuples. The first byte picks the settings. */
#include "fuzz/spout_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    static const char *const headers[] = {"", "k,t,v\n", "t;v;k;\r\n", "v\tk\tt\n"};
    static const char *const encodings[] = {NULL, NULL, "windows-1252", "UTF-16"};
    const sleet_fields *fields = SLEET_FIELDS("k", "t", "v"), *key = SLEET_FIELDS("k");
    const bool named = data[0] & 0x10;
    const sleet_file_spout_config config = {
        .fields = named ? fields : NULL,
        .text = named ? key : NULL,
        .time = data[0] & 0x20 ? "t" : NULL,
        .decimal = data[0] & 0x40 ? ',' : '\0',
        .encoding = encodings[data[0] >> 2 & 3],
        .record_bytes_max = data[0] & 0x80 ? 24 : 4096,
    };
    fuzz_file(config, headers[data[0] & 3], (sleet_str){(const char *)data + 1, size - 1});
    return 0;
}
