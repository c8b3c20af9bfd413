#include "tuple/samples.h"

#include "support/check.h"

/* Of any size, with many at the edges of the integer widths. */
static uint64_t sample_bits(void) {
    const unsigned shift = (unsigned)random_below(64);
    const uint64_t size =
        random_below(2) ? random_next() >> shift : (UINT64_C(1) << shift) + random_below(5) - 2;
    return random_below(3) ? size : -size;
}

static double sample_double(void) {
    sleet_value any = sleet_u64(random_next());
    switch (random_below(4)) {
    case 0: return any.f64;
    case 1: return (double)sample_bits();
    case 2: return (double)(int64_t)sample_bits();
    default: return (double)(int64_t)sample_bits() / 4;
    }
}

sleet_value sample_value(void) {
    static const char pool[] = "aaaaaaaaaaaaaaaaaaaaab\0\"\\\n\x01\x7f/caf\xc3\xa9\xe2\x82\xac"
                               "\xf0\x9f\x8c\xa8\xff\xed\xa0\x80zzzzzzzzzzzz";
    const size_t start = random_below(sizeof pool), size = random_below(sizeof pool - start);
    switch ((sleet_type)random_below(SLEET_BINARY + 1)) {
    case SLEET_BOOL: return sleet_bool(random_below(2));
    case SLEET_I64: return sleet_i64((int64_t)sample_bits());
    case SLEET_U64: return sleet_u64(sample_bits());
    case SLEET_F64: return sleet_f64(sample_double());
    case SLEET_TIME: return sleet_timestamp((sleet_time)sample_bits());
    case SLEET_STRING: return sleet_string(pool + start, size);
    case SLEET_BINARY: return sleet_binary(pool + start, size);
    default: return sleet_null();
    }
}
