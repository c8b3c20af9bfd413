#include "header.h"

#include "operators/formats/spelling.h"

#include <sleet/text.h>
#include <stdio.h>

enum { SHOWN_NAME_BYTES = 60 };

/* Some programs write their header as a comment. */
static sleet_str name_in(const csv_scanner *scanner, size_t cell) {
    sleet_str name = scanner->cells[cell];
    if (cell == 0) str_take(&name, "# ");
    return str_trim(name);
}

static size_t find_column(const csv_scanner *scanner, const char *column) {
    for (size_t i = 0; i < scanner->count; i++)
        if (str_is(name_in(scanner, i), column)) return i;
    for (size_t i = 0; i < scanner->count; i++)
        if (name_in(scanner, i).size && names_alike(name_in(scanner, i), str_of(column))) return i;
    return SLEET_NO_FIELD;
}

static size_t count_names(const csv_scanner *scanner) {
    size_t count = 0;
    for (size_t i = 0; i < scanner->count; i++) count += name_in(scanner, i).size > 0;
    return count;
}

static bool is_readable(sleet_str text) {
    return sleet_utf8_prefix(text) == text.size && !memchr(text.data, '\0', text.size);
}

static void list_names(const csv_scanner *scanner, char *list, size_t size) {
    size_t used = 0;
    for (size_t i = 0; i < scanner->count && used < size; i++) {
        const sleet_str name = str_cut(name_in(scanner, i), SHOWN_NAME_BYTES);
        if (name.size == 0) continue;
        const bool full = size - used < (size_t)2 * SHOWN_NAME_BYTES;
        used += (size_t)snprintf(list + used, size - used, full ? "%s..." : "%s\"%.*s\"",
                                 used ? ", " : "", (int)sleet_utf8_prefix(name), name.data);
        if (full) return;
    }
}

static bool is_wanted(const header_search *search, const char *name) {
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        if (names_alike(str_of(search->columns->names[i]), str_of(name))) return true;
    return false;
}

static void explain_miss(header_search *search, const csv_scanner *scanner, sleet_str line,
                         const char *absent) {
    const char *advice = "";
    if (!is_readable(line))
        advice = ". This is not UTF-8 text: unpack it, or set `encoding`";
    else if (line.data[0] == '{' || line.data[0] == '[')
        advice = ". If this is JSON Lines, set `format`";
    else if (scanner->count == 1)
        advice = ". If that is several, set `delimiter`";
    else if (find_column(scanner, "date") != SLEET_NO_FIELD &&
             find_column(scanner, "time") != SLEET_NO_FIELD && !is_wanted(search, "date"))
        advice = ". For a date and a time in two columns, set `date_column`";
    char list[640] = "";
    list_names(scanner, list, sizeof list);
    sleet_error_set(&search->miss, SLEET_ERR_NOT_FOUND, "no column \"%s\"; the columns are %s%s",
                    absent, list, advice);
}

/* The number of names in the scanned record if it will do as the header; otherwise 0. */
static size_t rate(header_search *search, const csv_scanner *scanner, sleet_str line) {
    const size_t names = count_names(scanner);
    const char *absent = NULL;
    size_t found = 0;
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++) {
        const char *column = search->columns->names[i];
        if (find_column(scanner, column) != SLEET_NO_FIELD)
            found++;
        else if (found == i)
            absent = column;
    }
    if (found == sleet_fields_count(search->columns)) return names >= search->names_min ? names : 0;

    /* A later line needs more of the columns to come closer, unless the first was a mere title. */
    const size_t closeness = found * 4 + (names < 3 ? names : 3);
    if (closeness > search->closest) {
        search->closest = closeness;
        explain_miss(search, scanner, line, absent);
    }
    return 0;
}

header_result header_match(header_search *search, csv_scanner *scanner, const csv_text *text,
                           csv_layout *out) {
    const char only[] = {search->delimiter, '\0'};
    size_t most = 0;
    char best = '\0';
    for (const char *delimiter = search->delimiter ? only : ",;\t|"; *delimiter; delimiter++) {
        const csv_result result = csv_scan(scanner, text, *delimiter);
        if (result == CSV_PARTIAL) return HEADER_PARTIAL;
        if (result != CSV_RECORD) continue;
        const size_t names = rate(search, scanner, str_cut(text->bytes, scanner->text_size));
        if (names > most) best = *delimiter;
        if (names > most) most = names;
    }
    if (!most) return HEADER_ELSEWHERE;

    csv_scan(scanner, text, best);
    out->delimiter = best;
    out->width = scanner->count;
    out->named = csv_filled(scanner->cells, scanner->count);
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        out->cells[i] = (uint16_t)find_column(scanner, search->columns->names[i]);
    return HEADER_FOUND;
}

const sleet_fields *header_names(const header_search *search, const csv_scanner *scanner,
                                 sleet_arena *arena) {
    const char **names = sleet_arena_alloc(arena, scanner->count, sizeof *names);
    if (!names) return NULL;
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        names[find_column(scanner, search->columns->names[i])] = search->columns->names[i];

    sleet_fields fields = {names, 0};
    for (size_t i = 0; i < scanner->count; i++) {
        const sleet_str name = name_in(scanner, i);
        if (name.size == 0) continue;
        names[fields.count++] =
            names[i] ? names[i] : sleet_arena_printf(arena, "%.*s", (int)name.size, name.data);
    }
    const sleet_fields *copy = sleet_arena_copy(arena, &fields, sizeof fields);
    return arena->exhausted ? NULL : copy;
}
