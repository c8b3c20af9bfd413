#include "header.h"

#include "names.h"
#include "operators/formats/spelling.h"

#include <sleet/record.h>
#include <sleet/text.h>
#include <stdio.h>

enum { SHOWN_NAME_BYTES = 100, KNOWN_BYTES_MAX = 64 << 20 };

void header_search_release(header_search *search) {
    sleet_table_free(search->known);
    sleet_arena_release(&search->arena);
}

/* Names */

/* Some programs write their header as a comment. */
sleet_str header_name(const csv_scanner *scanner, size_t cell) {
    sleet_str name = scanner->cells[cell];
    if (cell == 0) str_take(&name, "# ");
    return str_trim(name);
}

/* Finds a column by its name without a zone or serial numbers, if only one matches: two sensors of
 * one logger differ in nothing else. */
static size_t find_bare_name(const csv_scanner *scanner, sleet_str column) {
    size_t found = SLEET_NO_FIELD;
    for (size_t i = 0; i < scanner->count; i++) {
        const sleet_str name = name_bare(header_name(scanner, i));
        if (!name.size || !names_alike(name, column)) continue;
        if (found != SLEET_NO_FIELD) return SLEET_NO_FIELD;
        found = i;
    }
    return found;
}

static size_t find_column(const csv_scanner *scanner, const char *column) {
    for (size_t i = 0; i < scanner->count; i++)
        if (str_is(header_name(scanner, i), column)) return i;
    for (size_t i = 0; i < scanner->count; i++)
        if (header_name(scanner, i).size && names_alike(header_name(scanner, i), str_of(column)))
            return i;
    return find_bare_name(scanner, str_of(column));
}

static size_t count_names(const csv_scanner *scanner) {
    size_t count = 0;
    for (size_t i = 0; i < scanner->count; i++) count += header_name(scanner, i).size > 0;
    return count;
}

/* What is wanted: the search's columns, and then the values that it names. */

static bool takes_all_values(const header_search *search) {
    return sleet_fields_count(search->values) == 1 && sleet_fields_contains(search->values, "*");
}

static size_t count_wanted(const header_search *search) {
    return sleet_fields_count(search->columns) +
           (takes_all_values(search) ? 0 : sleet_fields_count(search->values));
}

/* NULL for one that is not looked for. */
static const char *wanted_at(const header_search *search, size_t index) {
    const size_t columns = sleet_fields_count(search->columns);
    if (index >= columns) return search->values->names[index - columns];
    if (index < search->given_count && search->given[index].type != SLEET_NULL) return NULL;
    return search->columns->names[index][0] ? search->columns->names[index] : NULL;
}

static bool is_wanted(const header_search *search, const char *name) {
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        if (names_alike(str_of(search->columns->names[i]), str_of(name))) return true;
    return false;
}

/* Why a line is no header */

static bool is_readable(sleet_str text) {
    return sleet_utf8_prefix(text) == text.size && !memchr(text.data, '\0', text.size);
}

static bool has_number(const csv_scanner *scanner) {
    sleet_value number;
    for (size_t i = 0; i < scanner->count; i++)
        if (sleet_number_parse(scanner->cells[i], &number) == SLEET_OK) return true;
    return false;
}

static void list_names(const csv_scanner *scanner, char *list, size_t size) {
    size_t used = 0;
    for (size_t i = 0; i < scanner->count && used < size; i++) {
        const sleet_str name = header_name(scanner, i);
        if (name.size == 0) continue;
        const size_t shown = sleet_utf8_prefix(str_cut(name, SHOWN_NAME_BYTES));
        const bool full = size - used < SHOWN_NAME_BYTES + sizeof ", \"...\", ...";
        used += (size_t)snprintf(list + used, size - used, full ? "%s..." : "%s\"%.*s%s\"",
                                 used ? ", " : "", (int)shown, name.data,
                                 shown < name.size ? "..." : "");
        if (full) return;
    }
}

static const char *advice_for(const header_search *search, const csv_scanner *scanner,
                              sleet_str line) {
    if (!is_readable(line)) return ". This is not UTF-8 text: unpack it, or set `encoding`";
    if (line.data[0] == '{' || line.data[0] == '[') return ". If this is JSON Lines, set `format`";
    if (scanner->count == 1) return ". If that is several, set `delimiter`";
    if (search->numbered) return ", since `header` is none";
    if (find_column(scanner, "date") != SLEET_NO_FIELD &&
        find_column(scanner, "time") != SLEET_NO_FIELD && !is_wanted(search, "date"))
        return ". For a date and a time in two columns, set `date_column`";
    if (has_number(scanner))
        return ". If that is no header, set `header` to none, and call the columns 1, 2, 3";
    return "";
}

/* The number of names in the scanned record if it will do as the header; otherwise 0. */
static size_t rate(header_search *search, const csv_scanner *scanner, sleet_str line) {
    const size_t names = count_names(scanner);
    const char *absent = NULL;
    size_t found = 0;
    for (size_t i = 0; i < count_wanted(search); i++) {
        const char *column = wanted_at(search, i);
        if (!column) continue;
        if (find_column(scanner, column) != SLEET_NO_FIELD)
            found++;
        else if (!absent)
            absent = column;
    }
    if (!absent) return names >= search->names_min ? names : 0;

    /* A later line needs more of the columns to come closer, unless the first was a mere title. */
    const size_t closeness = found * 4 + (names < 3 ? names : 3);
    if (closeness > search->closest) {
        search->closest = closeness;
        char list[720] = "";
        list_names(scanner, list, sizeof list);
        sleet_error_set(&search->miss, SLEET_ERR_NOT_FOUND,
                        "no column \"%s\"; the columns are %s%s", absent, list,
                        advice_for(search, scanner, line));
    }
    return 0;
}

/* Scanning */

bool header_is_announced(sleet_str text) {
    static const char *const marks[] = {"#group", "#datatype", "#default", "TOA5"};
    str_take(&text, "\"");
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (str_take(&text, marks[i])) return text.size && strchr("\",;\t", text.data[0]);
    return false;
}

static sleet_status make_numbers(header_search *search) {
    enum { ROOM = sizeof "4096" };
    _Static_assert(CSV_CELLS_MAX <= 9999, "a cell's number has four digits");
    sleet_str *numbers = sleet_arena_alloc(&search->arena, CSV_CELLS_MAX, sizeof *numbers);
    char *digits = sleet_arena_alloc(&search->arena, CSV_CELLS_MAX, ROOM);
    if (search->arena.exhausted) return SLEET_ERR_MEMORY;
    for (int i = 0; i < CSV_CELLS_MAX; i++, digits += ROOM)
        numbers[i] = (sleet_str){digits, (size_t)snprintf(digits, ROOM, "%d", i + 1)};
    search->numbers = numbers;
    return SLEET_OK;
}

static bool begins_as_comment(sleet_str text, char delimiter) {
    text = str_trim(text);
    return delimiter == ' ' && (str_take(&text, "# ") || str_take(&text, "#\t"));
}

/* Leaves in the scanner the names that the first record would give its columns. */
static csv_result scan_names(const header_search *search, csv_scanner *scanner,
                             const csv_text *text, char delimiter) {
    const csv_result result = csv_scan(scanner, text, delimiter);
    if (result != CSV_RECORD || !csv_filled(scanner->cells, scanner->count)) return result;
    if (search->numbered)
        memcpy(scanner->cells, search->numbers, scanner->count * sizeof *scanner->cells);
    else if (scanner->count > 1 && begins_as_comment(text->bytes, delimiter))
        memmove(scanner->cells, scanner->cells + 1, --scanner->count * sizeof *scanner->cells);
    return result;
}

/* In a header, the best delimiter is the one that gives the most names. Without a header it is the
 * first that will do, and the comma is tried last, since a row may have as many decimal commas as
 * it has delimiters. */
static sleet_status find_delimiter(header_search *search, csv_scanner *scanner,
                                   const csv_text *text, char *best) {
    const char only[] = {search->delimiter, '\0'};
    const char *const usual = search->numbered ? "\t;|," : ",;\t|";
    size_t most = 0;
    for (const char *delimiter = search->delimiter ? only : usual; *delimiter; delimiter++) {
        const csv_result result = scan_names(search, scanner, text, *delimiter);
        if (result == CSV_PARTIAL) return SLEET_AGAIN;
        if (result != CSV_RECORD) continue;
        const size_t names = rate(search, scanner, str_cut(text->bytes, scanner->text_size));
        if (names > most) *best = *delimiter;
        if (names > most) most = names;
        if (search->numbered && most > 1) break;
    }
    return most ? SLEET_OK : SLEET_ERR_NOT_FOUND;
}

/* The headers that were found */

static bool is_field(const header_search *search, const csv_layout *layout, size_t cell) {
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        if (wanted_at(search, i) && layout->cells[i] == cell) return true;
    return false;
}

/* Loggers repeat names, such as a Unit after each value. The second is called Unit_2, and so on.
 * `uses` counts the names so far. */
static sleet_status make_distinct(sleet_table *uses, sleet_str *name, sleet_arena *arena) {
    for (;;) {
        const sleet_values key = SLEET_VALUES(sleet_string(name->data, name->size));
        unsigned *count = sleet_table_insert(uses, key, sleet_values_hash(key));
        if (!count) return SLEET_ERR_MEMORY;
        if (++*count == 1) return SLEET_OK;
        const char *numbered =
            sleet_arena_printf(arena, "%.*s_%u", (int)name->size, name->data, *count);
        if (!numbered) return SLEET_ERR_MEMORY;
        *name = str_of(numbered);
    }
}

static sleet_status number_repeated_names(sleet_str *names, size_t count, sleet_arena *arena) {
    sleet_table *uses;
    SLEET_TRY(sleet_table_new(sizeof(unsigned), &uses));
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < count && status == SLEET_OK; i++)
        status = make_distinct(uses, &names[i], arena);
    sleet_table_free(uses);
    return status;
}

static sleet_status find_values(header_search *search, const csv_scanner *scanner,
                                const csv_layout *layout, csv_header *out) {
    const bool all = takes_all_values(search);
    const size_t most = all ? scanner->count : sleet_fields_count(search->values);
    uint16_t *cells = sleet_arena_alloc(&search->arena, most, sizeof *cells);
    sleet_str *names = sleet_arena_alloc(&search->arena, most, sizeof *names);
    for (size_t i = 0; i < most && !search->arena.exhausted; i++) {
        const sleet_str name = all ? header_name(scanner, i) : str_of(search->values->names[i]);
        if (all && (!name.size || is_field(search, layout, i))) continue;
        if (sleet_utf8_prefix(name) < name.size)
            return sleet_error_set(&search->miss, SLEET_ERR_INVALID,
                                   "the header is not UTF-8: set `encoding`");
        cells[out->value_count] = (uint16_t)(all ? i : find_column(scanner, name.data));
        names[out->value_count++] =
            (sleet_str){sleet_arena_copy(&search->arena, name.data, name.size), name.size};
    }
    out->value_cells = cells;
    out->value_names = names;
    if (search->arena.exhausted) return SLEET_ERR_MEMORY;
    return all ? number_repeated_names(names, out->value_count, &search->arena) : SLEET_OK;
}

static sleet_status keep_header(header_search *search, const csv_scanner *scanner, sleet_str line,
                                csv_layout *layout) {
    if (!search->known) SLEET_TRY(sleet_table_new(sizeof(csv_header), &search->known));
    const sleet_values key =
        SLEET_VALUES(sleet_binary(line.data, line.size), sleet_i64(layout->delimiter));
    csv_header *kept = sleet_table_insert(search->known, key, sleet_values_hash(key));
    if (!kept) return SLEET_ERR_MEMORY;
    layout->header = kept;
    if (kept->text.data) return SLEET_OK;

    search->known_bytes += sizeof *kept + line.size + CSV_PADDING;
    if (search->known_bytes > KNOWN_BYTES_MAX)
        return sleet_error_set(&search->miss, SLEET_ERR_INVALID,
                               "the different headers that were read pass 64 MiB");
    char *text = sleet_arena_alloc(&search->arena, line.size + CSV_PADDING, 1);
    if (!text) return SLEET_ERR_MEMORY;
    *(char *)mempcpy(text, line.data, line.size) = '\n';
    csv_header header = {.text = {text, line.size},
                         .name_count = csv_filled(scanner->cells, scanner->count),
                         .is_quoted = text[0] == '"',
                         .is_comment = begins_as_comment(line, layout->delimiter)};
    SLEET_TRY(find_values(search, scanner, layout, &header));
    *kept = header;
    return SLEET_OK;
}

/* Between runs of blanks a cell that is left out shifts the later ones, so all must be there. */
static size_t count_needed_cells(const header_search *search, const csv_layout *layout) {
    if (layout->delimiter == ' ') return layout->header->name_count;
    size_t last = 0;
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        if (layout->cells[i] > last) last = layout->cells[i];
    for (size_t i = 0; i < layout->header->value_count && !layout->takes_all; i++)
        if (layout->header->value_cells[i] > last) last = layout->header->value_cells[i];
    return last + 1;
}

sleet_status header_match(header_search *search, csv_scanner *scanner, const csv_text *text,
                          csv_layout *out) {
    if (search->numbered && !search->numbers) SLEET_TRY(make_numbers(search));
    if (header_is_announced(text->bytes)) return SLEET_ERR_NOT_FOUND;
    char delimiter = '\0';
    SLEET_TRY(find_delimiter(search, scanner, text, &delimiter));

    scan_names(search, scanner, text, delimiter);
    *out = (csv_layout){.delimiter = delimiter,
                        .width = scanner->count,
                        .cells = out->cells,
                        .takes_all = takes_all_values(search)};
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        out->cells[i] =
            wanted_at(search, i) ? (uint16_t)find_column(scanner, wanted_at(search, i)) : 0;
    SLEET_TRY(keep_header(search, scanner, str_cut(text->bytes, scanner->text_size), out));
    out->named = count_needed_cells(search, out);
    return SLEET_OK;
}

const sleet_fields *header_names(const header_search *search, const csv_scanner *scanner,
                                 sleet_arena *arena) {
    const char **names = sleet_arena_alloc(arena, scanner->count, sizeof *names);
    if (!names) return NULL;
    for (size_t i = 0; i < sleet_fields_count(search->columns); i++)
        if (wanted_at(search, i))
            names[find_column(scanner, wanted_at(search, i))] = wanted_at(search, i);

    sleet_fields fields = {names, 0};
    for (size_t i = 0; i < scanner->count; i++) {
        const sleet_str name = header_name(scanner, i);
        if (name.size == 0) continue;
        names[fields.count++] =
            names[i] ? names[i] : sleet_arena_printf(arena, "%.*s", (int)name.size, name.data);
    }
    const sleet_fields *copy = sleet_arena_copy(arena, &fields, sizeof fields);
    return arena->exhausted ? NULL : copy;
}
