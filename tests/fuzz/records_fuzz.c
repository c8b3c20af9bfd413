/* JSON files, and messages in JSON, msgpack and text. */
#include "fuzz/payload_fuzz.h"

#include <sleet/json.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"k", "t", "a.0.b", "v"};
    static const sleet_format *const formats[] = {&sleet_json_format, &sleet_json_format,
                                                  &sleet_msgpack_format, &sleet_text_format};
    if (size)
        fuzz_format(formats[data[0] / FUZZ_SPARE % 4], names,
                    (sleet_str){(const char *)data, size});
    return 0;
}
