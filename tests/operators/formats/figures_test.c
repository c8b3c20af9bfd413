#include "operators/formats/figures.h"
#include "support/check.h"

#include <sleet/text.h>

enum { COUNT = 2 * FIGURES_STEP };

/* Mostly digits; the rest are points, the digits' neighbours, and any other byte. */
static sleet_str random_text(char text[8]) {
    static const char near[] = ".....,/:-e";
    const size_t size = 1 + random_below(8);
    for (size_t i = 0; i < 8; i++) {
        text[i] = (char)('0' + random_below(10));
        if (!random_below(6)) text[i] = near[random_below(sizeof near - 1)];
        if (!random_below(30)) text[i] = (char)random_next();
    }
    return (sleet_str){text, size};
}

static size_t count_of(sleet_str text, char first, char last) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += text.data[i] >= first && text.data[i] <= last;
    return count;
}

static void check_number(sleet_str text, bool negative, uint64_t kind, uint64_t word) {
    const size_t digits = count_of(text, '0', '9'), points = count_of(text, '.', '.');
    if (points > 1 || digits + points < text.size) {
        CHECK_INT(kind, SLEET_NULL);
    } else if (digits) {
        char with_sign[9] = "-";
        memcpy(with_sign + negative, text.data, text.size);
        sleet_value expected;
        CHECK_OK(sleet_number_parse((sleet_str){with_sign, text.size + negative}, &expected));
        CHECK_INT(kind, expected.type);
        CHECK_INT(word, expected.u64);
    }
}

static void test_figures_read_as_single_numbers_do(void) {
    random_seed(1);
    for (int round = 0; round < 20000; round++) {
        char bytes[COUNT][8];
        sleet_str texts[COUNT];
        uint64_t integers[COUNT], numbers[COUNT], kinds[COUNT], signs[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            texts[i] = random_text(bytes[i]);
            integers[i] = numbers[i] = figures_word(texts[i].data, texts[i].size);
            kinds[i] = signs[i] = random_below(2);
        }
        figures_to_integers(integers, COUNT);
        figures_to_numbers(numbers, kinds, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            check_number(texts[i], signs[i], kinds[i], numbers[i]);
            const uint64_t size = signs[i] ? -numbers[i] : numbers[i];
            CHECK_INT(integers[i], kinds[i] == SLEET_I64 ? size : FIGURES_NONE);
        }
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(test_figures_read_as_single_numbers_do)};
    return RUN_SUITE("figures", cases, argc, argv);
}
