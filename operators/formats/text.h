/* What the formats that are written as text have in common. */
#ifndef FORMAT_TEXT_H
#define FORMAT_TEXT_H

#include <sleet/value.h>

/* A payload without its byte order mark, the blanks and line ends around it, and the NUL that a
 * sender in C leaves behind. */
sleet_str text_strip(sleet_str bytes);

static inline bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

#endif
