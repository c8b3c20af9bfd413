/* SenML, in files and messages. */
#include "fuzz/payload_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"device", "ts", "metric", "value"};
    if (size) fuzz_format(&sleet_senml_format, names, (sleet_str){(const char *)data, size});
    return 0;
}
