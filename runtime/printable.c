/* Users' text made safe for a log line or a terminal. */
#include <sleet/options.h>

#include <sleet/text.h>
#include <stdio.h>

enum { SHOWN_CHARACTER_MAX = sizeof "\\u009b" };

/* The code point of a character that turns the direction of the text after it, or else 0. */
static unsigned direction_control(const unsigned char text[3]) {
    const unsigned code = (text[0] & 0x0fU) << 12 | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU);
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

/* Writes how the first character is shown, and returns the number of its bytes. */
static size_t show_character(const char *text, char shown[SHOWN_CHARACTER_MAX]) {
    const unsigned char first = (unsigned char)text[0];
    const size_t size = first < 0xc0 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    const bool is_whole = sleet_utf8_prefix((sleet_str){text, strnlen(text, size)}) == size;
    if (strchr("\t\r\n", first))
        snprintf(shown, SHOWN_CHARACTER_MAX, " ");
    else if (!is_whole || first < ' ' || first == 0x7f)
        snprintf(shown, SHOWN_CHARACTER_MAX, "\\x%02x", first);
    else if (first == 0xc2 && (unsigned char)text[1] < 0xa0)
        snprintf(shown, SHOWN_CHARACTER_MAX, "\\u%04x", (unsigned char)text[1]);
    else if (size == 3 && direction_control((const unsigned char *)text))
        snprintf(shown, SHOWN_CHARACTER_MAX, "\\u%04x",
                 direction_control((const unsigned char *)text));
    else
        snprintf(shown, SHOWN_CHARACTER_MAX, "%.*s", (int)size, text);
    return is_whole ? size : 1;
}

const char *sleet_printable(const char *text, char *out, size_t size) {
    size_t used = 0;
    while (*text) {
        char shown[SHOWN_CHARACTER_MAX];
        text += show_character(text, shown);
        const size_t length = strlen(shown);
        if (used + length >= size) break;
        memcpy(out + used, shown, length + 1);
        used += length;
    }
    if (size) out[used] = '\0';
    return out;
}
