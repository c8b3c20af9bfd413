/* Small steps over text, none of which depends on the locale. */
#ifndef FORMAT_SPELLING_H
#define FORMAT_SPELLING_H

#include <sleet/value.h>

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static inline char to_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline sleet_str str_of(const char *text) {
    return (sleet_str){text, strlen(text)};
}

static inline bool str_is(sleet_str text, const char *word) {
    return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

/* Short texts are compared by two overlapping loads, with no call to memcmp. */
static inline bool str_equal(sleet_str a, sleet_str b) {
    if (a.size != b.size) return false;
    if (a.size > 16) return memcmp(a.data, b.data, a.size) == 0;
    if (a.size >= 8)
        return !memcmp(a.data, b.data, 8) && !memcmp(a.data + a.size - 8, b.data + a.size - 8, 8);
    if (a.size >= 4)
        return !memcmp(a.data, b.data, 4) && !memcmp(a.data + a.size - 4, b.data + a.size - 4, 4);
    return !a.size || (a.data[0] == b.data[0] && a.data[a.size / 2] == b.data[a.size / 2] &&
                       a.data[a.size - 1] == b.data[a.size - 1]);
}

/* Orders as strcmp does. */
static inline int str_compare(sleet_str a, sleet_str b) {
    const int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline sleet_str str_after(sleet_str text, size_t count) {
    return (sleet_str){text.data + count, text.size - count};
}

static inline sleet_str str_cut(sleet_str text, size_t size_max) {
    return (sleet_str){text.data, text.size < size_max ? text.size : size_max};
}

/* Moves past `prefix`, if the text begins with it. */
static inline bool str_take(sleet_str *text, const char *prefix) {
    const size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0) return false;
    *text = str_after(*text, size);
    return true;
}

static inline sleet_str str_trim(sleet_str text) {
    while (text.size && is_blank(text.data[0])) text = str_after(text, 1);
    while (text.size && is_blank(text.data[text.size - 1])) text.size--;
    return text;
}

/* Whether two names of columns are the same but for case, spaces and underscores. */
static inline bool names_alike(sleet_str a, sleet_str b) {
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < a.size && (is_blank(a.data[i]) || a.data[i] == '_')) i++;
        while (j < b.size && (is_blank(b.data[j]) || b.data[j] == '_')) j++;
        if (i == a.size || j == b.size) return i == a.size && j == b.size;
        if (to_lower(a.data[i]) != to_lower(b.data[j])) return false;
    }
}

static inline uint64_t big_endian(const char *bytes, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) number = number << 8 | (uint8_t)bytes[i];
    return number;
}

/* Eight bytes with the first of them lowest, on any machine. */
static inline uint64_t load_word(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))

#endif
