#include <sleet/text.h>

static bool is_continuation(unsigned char byte) {
    return (byte & 0xc0) == 0x80;
}

/* The length of the character of several bytes at `at`, or 0 if there is none. */
static size_t character_size(const unsigned char *at, size_t available) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*at < 0xc0 || *at >= 0xf8) return 0;
    const size_t size = *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    if (size > available) return 0;
    uint32_t code = *at & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(at[i])) return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

static bool eight_are_ascii(const unsigned char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return !(word & UINT64_C(0x8080808080808080));
}

size_t sleet_utf8_prefix(sleet_str text) {
    const unsigned char *const bytes = (const unsigned char *)text.data;
    size_t valid = 0;
    for (;;) {
        while (text.size - valid >= 8 && eight_are_ascii(bytes + valid)) valid += 8;
        while (valid < text.size && bytes[valid] < 0x80) valid++;
        const size_t size =
            valid < text.size ? character_size(bytes + valid, text.size - valid) : 0;
        if (size == 0) return valid;
        valid += size;
    }
}
