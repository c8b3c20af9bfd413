/* The CSV scanner alone: the fast scan against the plain one. The first byte picks the limits. */
#include "fuzz/fuzz.h"
#include "operators/formats/csv/csv.h"

enum { BYTES_MAX = 256 };

static void require_same_record(const csv_scanner *a, const csv_scanner *b) {
    REQUIRE(a->size == b->size && a->text_size == b->text_size && a->lines == b->lines);
    REQUIRE(a->count == b->count);
    for (size_t i = 0; i < a->count; i++)
        REQUIRE(a->cells[i].size == b->cells[i].size &&
                memcmp(a->cells[i].data, b->cells[i].data, a->cells[i].size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char fast_room[BYTES_MAX], plain_room[BYTES_MAX];
    static csv_scanner fast = {.unquoted = fast_room}, plain = {.unquoted = plain_room};
    if (size == 0) return 0;
    fast.bytes_max = plain.bytes_max = data[0] & 1 ? BYTES_MAX : 20;
    fast.lines_max = plain.lines_max = data[0] & 2 ? SIZE_MAX : 2;
    const char delimiter = ",;\t "[data[0] >> 2 & 3];

    char *padded = calloc(size - 1 + CSV_PADDING, 1);
    REQUIRE(padded);
    memcpy(padded, data + 1, size - 1);
    padded[size - 1] = '\n';
    const csv_text text = {{padded, size - 1}, data[0] & 16};
    const csv_result result = csv_scan(&fast, &text, delimiter);
    REQUIRE(result == csv_scan_bytewise(&plain, &text, delimiter));
    if (result == CSV_RECORD) require_same_record(&fast, &plain);
    free(padded);
    return 0;
}
