/* JSON text must be cut into the same pieces, however its bytes arrive. */
#include "fuzz/fuzz.h"
#include "operators/formats/json/pieces.h"

enum { BYTES_MAX = 40, INPUT_MAX = 300 };

/* Writes each piece's kind at its offset. `step` bytes arrive at a time. */
static size_t cut(sleet_str input, size_t step, uint8_t kinds[INPUT_MAX]) {
    tape t = {0};
    size_t taken = 0, arrived = 0, lines = 0, lists = 0;
    while (taken < input.size) {
        const size_t size = arrived - taken;
        char *padded = calloc(1, size + JSON_PADDING);
        REQUIRE(padded);
        memcpy(padded, input.data + taken, size);
        padded[size] = '\n';
        const csv_text text = {.bytes = {padded, size}, .last = arrived == input.size};
        piece p = {0};
        if (size)
            REQUIRE(piece_find(&t, &text, (piece_rules){BYTES_MAX, lists > 0, true}, &p) ==
                    SLEET_OK);
        if (p.kind == PIECE_PARTIAL) {
            REQUIRE(!text.last && size <= BYTES_MAX);
            arrived = input.size - arrived > step ? arrived + step : input.size;
        } else {
            REQUIRE(p.size > 0 && p.size <= size);
            if (p.kind != PIECE_BLANK)
                kinds[taken + (size_t)(p.text.data - padded)] = (uint8_t)p.kind;
            lists = lists + (p.kind == PIECE_OPEN) - (p.kind == PIECE_CLOSE);
            lines += p.lines;
            taken += p.size;
        }
        free(padded);
    }
    tape_release(&t);
    return lines;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > INPUT_MAX) return 0;
    const sleet_str input = {(const char *)data, size};
    uint8_t at_once[INPUT_MAX] = {0}, singly[INPUT_MAX] = {0};
    REQUIRE(cut(input, INPUT_MAX, at_once) == cut(input, 1, singly));
    REQUIRE(memcmp(at_once, singly, size) == 0);
    return 0;
}
