/* Frames from a peer, as a running worker takes them. The input is a kind and a body, so that the
 * fuzzer need not guess a header; with a kind of 255 it is a whole frame. */
#include "fuzz/fuzz.h"
#include "fuzz/stage.h"

#include <sleet/codec.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    stage s;
    stage_open(&s);
    sleet_buffer bytes = {0};
    if (data[0] != UINT8_MAX) {
        const sleet_values header =
            SLEET_VALUES(sleet_u64(WIRE_VERSION), sleet_u64(0), sleet_u64(STAGE_PEER), sleet_u64(0),
                         sleet_u64(data[0]));
        REQUIRE(sleet_values_encode(header, &bytes) == SLEET_OK);
    }
    REQUIRE(sleet_buffer_append(&bytes, data + 1, size - 1) == SLEET_OK);
    REQUIRE(s.far_end->send(s.far_end, 0, (sleet_str){bytes.data, bytes.size}, NULL) == SLEET_OK);

    sleet_error err;
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK) status = worker_step(s.worker, &err);
    REQUIRE(status == SLEET_AGAIN || err.message[0]);
    sleet_buffer_release(&bytes);
    stage_close(&s);
    return 0;
}
