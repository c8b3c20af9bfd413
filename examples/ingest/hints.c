#include "hints.h"

#include <sleet/options.h>
#include <string.h>

typedef struct flag_hint {
    const char *words, *flag;
} flag_hint;

/* The library's messages name a member of a config in backquotes, and a record's in double quotes.
 * These flags set those. */
static const flag_hint settings[] = {
    {"`date_column`", "--time date,time"},
    {"`date_order`", "--date-order"},
    {"`decimal`", "--decimal"},
    {"`delimiter`", "--delimiter"},
    {"`encoding`", "--encoding"},
    {"`format`", "--format"},
    {"`fills`", "--fill"},
    {"`header`", "--header"},
    {"`idle_after`", "--idle-after"},
    {"`keep`", "--keep"},
    {"`lateness`", "--lateness"},
    {"`layout`", "--layout"},
    {"`max_gap`", "--max-gap"},
    {"`max_wait`", "--max-wait"},
    {"`metric`", "--metric"},
    {"`metrics`", "--metrics"},
    {"`records`", "--records"},
    {"`repeat_within`", "--repeat-within"},
    {"`time_columns`", "--time COL,COL"},
    {"`time_format`", "--time-format"},
    {"`values`", "--value"},
    {"`tolerance`", "--tolerance"},
    {"`max_future`", "--max-future"},
    {"`record_bytes_max`", "--max-record-bytes"},
    {"`refusals_max`", "--max-refusals"},
    {"`time_unit`", "--time-unit"},
    {"`time_zone`", "--time-zone"},
    {"`types`", "--type"},
    {"store's `key`", "--devices-key"},
    {"record has no \"device\"", "--key"},
    {"record has no \"ts\"", "--time"},
    {"record has no \"value\"", "--value"},
    {0},
};

/* Messages about a default column that a file lacks. A table of devices or of rows is refused in
 * the same words, so these hints apply only to a spout's messages. */
static const flag_hint default_columns[] = {
    {"no column \"device\"", "--key"},
    {"no column \"ts\"", "--time"},
    {"no column \"value\"", "--value"},
    {0},
};

/* The flag for the words that end the first `size` bytes of `text`, or NULL. */
static const char *flag_at(const flag_hint *hints, const char *text, size_t size) {
    for (; hints->words; hints++) {
        const size_t length = strlen(hints->words);
        if (length <= size && memcmp(text + size - length, hints->words, length) == 0)
            return hints->flag;
    }
    return NULL;
}

const char *hints_flag_for(const char *member) {
    char quoted[64];
    snprintf(quoted, sizeof quoted, "`%s`", member);
    return flag_at(settings, quoted, strlen(quoted));
}

void hints_print_message(const char *prefix, const char *message, FILE *out) {
    const bool is_from_spout = strncmp(message, "spout ", strlen("spout ")) == 0;
    char printable[4 * sizeof(sleet_error)];
    message = sleet_printable(message, printable, sizeof printable);
    fputs(prefix, out);
    for (const char *quote = message; (quote = strpbrk(quote, "`\""));) {
        const size_t size = (size_t)(++quote - message);
        const char *name = flag_at(settings, message, size);
        if (!name && is_from_spout) name = flag_at(default_columns, message, size);
        if (!name) continue;
        fprintf(out, "%.*s (%s)", (int)size, message, name);
        message = quote;
    }
    fprintf(out, "%s\n", message);
}
