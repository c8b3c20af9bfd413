#include "heading.h"

#include "names.h"
#include "operators/formats/spelling.h"

#include <sleet/text.h>

static bool is_time_column(const sleet_record_rules *rules, const char *column) {
    if (!rules->time) return false;
    if (rules->time_columns) return sleet_fields_contains(rules->time_columns, column);
    if (rules->date_column && strcmp(rules->date_column, column) == 0) return true;
    const size_t field = sleet_fields_index(rules->fields, rules->time);
    const bool is_renamed = field < sleet_fields_count(rules->columns);
    return strcmp(is_renamed ? rules->columns->names[field] : rules->time, column) == 0;
}

/* A stated zone wins, since a header may be wrong. */
sleet_status heading_take_zone(const sleet_record_rules *rules, const header_search *search,
                               const csv_scanner *scanner, const csv_layout *layout, dialect *seen,
                               sleet_error *err) {
    dialect_forget_offset(seen);
    for (size_t i = 0; i < sleet_fields_count(search->columns) && !rules->time_zone; i++) {
        if (!is_time_column(rules, search->columns->names[i])) continue;
        const sleet_str name = header_name(scanner, layout->cells[i]);
        int offset = 0;
        const zone_mention mention = name_zone(name, &offset);
        if (mention == ZONE_BY_OFFSET) dialect_set_offset(seen, offset);
        if (mention == ZONE_BY_NAME)
            return sleet_error_set(err, SLEET_ERR_INVALID,
                                   "the column \"%.*s\" names its zone without an offset, and "
                                   "zones share their names: set `time_zone`",
                                   (int)sleet_utf8_prefix(name), name.data);
    }
    return SLEET_OK;
}

/* Campbell's TOA5 has a line of units and a line of statistics under its names. */
bool heading_goes_on(const csv_scanner *scanner, const csv_layout *layout, dialect *seen) {
    const bool below_units = seen->shown & DIALECT_BELOW_UNITS;
    seen->shown &= ~(unsigned)DIALECT_NO_ROW_YET;
    if (below_units) return scanner->cells[0].size == 0;

    sleet_str names = layout->header ? layout->header->text : str_of("");
    str_take(&names, "\"");
    if (!str_take(&names, "TIMESTAMP") || !str_is(scanner->cells[0], "TS")) return false;
    seen->shown |= DIALECT_BELOW_UNITS;
    return true;
}

static bool is_whole_number(sleet_str text) {
    for (size_t i = 0; i < text.size; i++)
        if (!is_digit(text.data[i])) return false;
    return text.size > 0;
}

/* R quotes its names, and begins each row with its number, in quotes, under no name at all. A
 * cell too many for any other reason, such as a decimal comma, must not shift the columns. */
static bool has_row_name(const csv_scanner *scanner, sleet_str text, const csv_layout *layout) {
    const csv_header *header = layout->header;
    return header && scanner->count == layout->width + 1 && is_whole_number(scanner->cells[0]) &&
           ((header->is_quoted && text.data[0] == '"') || header->is_comment);
}

void heading_note_row(const csv_scanner *scanner, sleet_str text, const csv_layout *layout,
                      dialect *seen) {
    if (seen->shown & DIALECT_FIRST_ROW) return;
    seen->shown |= DIALECT_FIRST_ROW;
    if (has_row_name(scanner, text, layout)) seen->shown |= DIALECT_ROW_NAMES;
    if (scanner->count < layout->width) seen->shown |= DIALECT_SHORT_ROWS;
}

csv_layout heading_row_layout(csv_layout layout, const dialect *seen, size_t *skipped) {
    layout.ragged = seen->shown & DIALECT_SHORT_ROWS;
    *skipped = seen->shown & DIALECT_ROW_NAMES && layout.width < CSV_CELLS_MAX;
    if (*skipped) layout.named = ++layout.width;
    return layout;
}
