#include "names.h"

#include "operators/formats/spelling.h"
#include "operators/formats/time/date.h"

static const char *find(sleet_str text, const char *word) {
    return memmem(text.data, text.size, word, strlen(word));
}

static sleet_str before(sleet_str text, const char *at) {
    return (sleet_str){text.data, (size_t)(at - text.data)};
}

static sleet_str drop_last(sleet_str text, const char *characters) {
    while (text.size && strchr(characters, text.data[text.size - 1])) text.size--;
    return text;
}

/* Finds GMT-08:00, (UTC+1) or GMT -0700 at the end of the name. */
static const char *find_offset(sleet_str name, int *offset) {
    const char *at = find(name, "GMT") ? find(name, "GMT") : find(name, "UTC");
    if (!at) return NULL;
    const sleet_str rest = str_after(name, before(name, at).size + strlen("GMT"));
    return date_parse_offset(str_trim(drop_last(rest, ")]")), offset) ? at : NULL;
}

/* Finds (EST) or (CET/CEST) at the end of the name. */
static const char *find_zone_name(sleet_str name) {
    const char *at = name.size ? memrchr(name.data, '(', name.size) : NULL;
    if (!at || name.data[name.size - 1] != ')') return NULL;
    const sleet_str word = drop_last(str_after(name, before(name, at).size + 1), ")");
    if (word.size < 3 || word.data[word.size - 1] != 'T' || str_is(word, "GMT")) return NULL;
    for (size_t i = 0; i < word.size; i++)
        if ((word.data[i] < 'A' || word.data[i] > 'Z') && word.data[i] != '/') return NULL;
    return at;
}

zone_mention name_zone(sleet_str name, int *offset) {
    if (find_offset(name, offset)) return ZONE_BY_OFFSET;
    return find_zone_name(name) ? ZONE_BY_NAME : ZONE_UNNAMED;
}

sleet_str name_bare(sleet_str name) {
    str_take(&name, "#");
    const char *extra = find(name, "(LGR S/N");
    if (!extra) extra = find_offset(name, &(int){0});
    if (!extra) extra = find_zone_name(name);
    return extra ? drop_last(before(name, extra), " ,-([") : name;
}
