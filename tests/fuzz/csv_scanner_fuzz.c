/* The CSV scanner alone, against its model. The first byte picks the limits. */
#include "fuzz/fuzz.h"
#include "operators/formats/csv_model.h"

enum { BYTES_MAX = 256 };

static void require_same_record(const csv_scanner *a, const csv_scanner *b) {
    REQUIRE(a->size == b->size && a->text_size == b->text_size && a->lines == b->lines);
    REQUIRE(a->count == b->count);
    for (size_t i = 0; i < a->count; i++)
        REQUIRE(a->cells[i].size == b->cells[i].size &&
                memcmp(a->cells[i].data, b->cells[i].data, a->cells[i].size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char scanner_room[BYTES_MAX], model_room[BYTES_MAX];
    static csv_scanner scanner = {.unquoted = scanner_room}, model = {.unquoted = model_room};
    if (size == 0) return 0;
    scanner.limits = model.limits =
        (csv_limits){data[0] & 1 ? BYTES_MAX : 20, data[0] & 2 ? SIZE_MAX : 2};
    const char delimiter = ",;\t "[data[0] >> 2 & 3];

    char *padded = calloc(size - 1 + CSV_PADDING, 1);
    REQUIRE(padded);
    memcpy(padded, data + 1, size - 1);
    padded[size - 1] = '\n';
    const csv_text text = {{padded, size - 1}, .last = data[0] & 16};
    const csv_result result = csv_scan(&scanner, &text, delimiter);
    REQUIRE(result == csv_model_scan(&model, &text, delimiter));
    if (result == CSV_RECORD) require_same_record(&scanner, &model);
    free(padded);
    return 0;
}
