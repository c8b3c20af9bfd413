/* Reads short numbers four at a time. A number comes as a word of eight digits, each a byte from 0
 * to 9 with the first in the lowest byte: its text with '0' taken off, behind enough zeros. */
#ifndef FORMAT_FIGURES_H
#define FORMAT_FIGURES_H

#include "spelling.h"

/* Every array has room for a whole number of steps, and holds some word in each place. */
enum { FIGURES_STEP = 4 };

/* The word for 1 to 8 characters. It reads eight, whatever their number. */
static inline uint64_t figures_word(const char *text, size_t size) {
    return (load_word(text) ^ EACH_BYTE('0')) << (64 - 8 * size);
}

#define FIGURES_NONE UINT64_MAX

/* Turns each word into its value, or into FIGURES_NONE unless it is all digits. */
void figures_to_integers(uint64_t *words, size_t count);

/* The same for words that may have one point among their digits, and whose signs, as 0 or 1, are in
 * `kinds`. It gives what sleet_number_parse would: the bits of the value in `words`, and its type
 * in `kinds`, or SLEET_NULL for what is no such number. A point alone passes for 0. */
void figures_to_numbers(uint64_t *words, uint64_t *kinds, size_t count);

#endif
