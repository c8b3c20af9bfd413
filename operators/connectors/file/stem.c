#include "stem.h"

#include "operators/formats/spelling.h"

static sleet_str without_suffix(sleet_str text, const char *suffix) {
    const size_t size = strlen(suffix);
    if (text.size > size && memcmp(text.data + text.size - size, suffix, size) == 0)
        text.size -= size;
    return text;
}

static sleet_str without_packing(const char *path) {
    return without_suffix(without_suffix(str_of(path), ".gz"), ".zst");
}

bool path_is_packed(const char *path) {
    return path[without_packing(path).size] != '\0';
}

/* Digits count as rotation's only after an extension, or as a short number of their own. Those of
 * part-0001 and of sensor.20240301 belong to the name. */
sleet_str path_stem(const char *path) {
    const sleet_str whole = without_packing(path);
    const char *name = basename(path), *const end = path + whole.size, *stem_end = end;
    while (stem_end > name && strchr("0123456789.-_", stem_end[-1])) stem_end--;
    while (stem_end < end && is_digit(*stem_end)) stem_end++;
    if (stem_end <= name || stem_end == end || !is_digit(end[-1])) return whole;
    const bool is_rotated =
        memchr(name, '.', (size_t)(stem_end - name)) || (*stem_end == '.' && end - stem_end <= 3);
    return is_rotated ? (sleet_str){path, (size_t)(stem_end - path)} : whole;
}

int path_compare(const char *a, const char *b) {
    enum { COUNT_BYTES_MAX = sizeof ".999" - 1 };
    const sleet_str left = path_stem(a), right = path_stem(b);
    const int order = str_compare(left, right);
    if (order) return order;

    /* A greater count is older, and a later date newer. */
    const size_t a_added = without_packing(a).size - left.size;
    const size_t b_added = without_packing(b).size - right.size;
    if (!a_added != !b_added) return a_added ? -1 : 1;
    const bool are_counts = a_added <= COUNT_BYTES_MAX && b_added <= COUNT_BYTES_MAX;
    return are_counts ? strverscmp(b, a) : strverscmp(a, b);
}
