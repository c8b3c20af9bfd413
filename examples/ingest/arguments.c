/* Reads the command line. */
#include "flags.h"
#include "hints.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* Values. Each reader's message follows the flag's name. */

static sleet_status read_choice(const char *text, const char *choices, choice *out,
                                sleet_error *err) {
    const char *word = choices;
    for (choice index = 0; *word; index++) {
        const size_t size = strcspn(word, "|");
        if (size == strlen(text) && strncmp(word, text, size) == 0) {
            *out = index;
            return SLEET_OK;
        }
        word += size + (word[size] == '|');
    }
    return REFUSE(err, "\"%s\" is not one of %s", text, choices);
}

static sleet_status read_list(const char *text, sleet_arena *arena, const sleet_fields **out,
                              sleet_error *err) {
    const size_t most = strlen(text) + 1;
    sleet_fields *list = sleet_arena_alloc(arena, 1, sizeof *list);
    const char **names = sleet_arena_alloc(arena, most, sizeof *names);
    char *rest = sleet_arena_copy(arena, text, most);
    if (arena->exhausted) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    for (list->names = names; rest; list->count++) {
        const char *name = strsep(&rest, ",");
        names[list->count] = name + strspn(name, " ");
    }
    *out = list;
    return sleet_fields_check(list, err);
}

/* The old list stays as it is, since other series may share it. */
static sleet_status extend_list(const char *text, sleet_arena *arena, const sleet_fields **list,
                                sleet_error *err) {
    const size_t count = sleet_fields_count(*list);
    sleet_fields *longer = sleet_arena_alloc(arena, 1, sizeof *longer);
    const char **items = sleet_arena_alloc(arena, count + 1, sizeof *items);
    if (arena->exhausted) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < count; i++) items[i] = (*list)->names[i];
    items[count] = text;
    *longer = (sleet_fields){items, count + 1};
    *list = longer;
    return SLEET_OK;
}

static sleet_status read_duration(const char *text, sleet_duration *out, sleet_error *err) {
    *out = SLEET_FOREVER;
    if (strcmp(text, "forever") != 0) SLEET_TRY(sleet_duration_parse(text, out, err));
    if (!*out) *out = SLEET_NO_TIME; /* a zero that was stated */
    return SLEET_OK;
}

static sleet_status read_period(const char *text, sleet_duration *out, sleet_error *err) {
    SLEET_TRY(read_duration(text, out, err));
    return *out > 0 ? SLEET_OK : REFUSE(err, "it must be longer than 0");
}

static sleet_status read_bytes(const char *text, size_t *out, sleet_error *err) {
    static const char prefixes[] = "KMG";
    char *unit;
    errno = 0;
    const unsigned long long number = strtoull(text, &unit, 10);
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const int shift = prefix ? 10 * (int)(prefix - prefixes + 1) : 0;
    if (prefix) unit++;
    const bool ends_well = !*unit || strcmp(unit, "B") == 0 || strcmp(unit, "iB") == 0;
    if (!isdigit((unsigned char)*text) || errno || !ends_well || !number ||
        number > SIZE_MAX >> shift)
        return REFUSE(err, "\"%s\" is not a size such as 4096, 512K, 64M or 2G", text);
    *out = (size_t)number << shift;
    return SLEET_OK;
}

static sleet_status read_count(const char *text, uint64_t *out, sleet_error *err) {
    sleet_value count;
    if (sleet_number_parse((sleet_str){text, strlen(text)}, &count) == SLEET_OK &&
        sleet_get_u64(&count, out) == SLEET_OK && *out)
        return SLEET_OK;
    return REFUSE(err, "\"%s\" is not a whole number above zero", text);
}

static sleet_status read_rate(const char *text, double *out, sleet_error *err) {
    char *end;
    *out = strtod(text, &end);
    if (!*end && *out >= 1e-12 && *out <= 0.5) return SLEET_OK;
    return REFUSE(err, "\"%s\" is not a rate from 1e-12 to 0.5", text);
}

static sleet_status read_delimiter(const char *text, char *out, sleet_error *err) {
    const bool is_tab = strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0;
    const bool is_space = strcmp(text, "space") == 0;
    *out = (char)(is_tab ? '\t' : is_space ? ' ' : *text);
    if (is_tab || is_space || strlen(text) == 1) return SLEET_OK;
    return REFUSE(err, "\"%s\" is neither one character nor the word tab or space", text);
}

/* Flags */

static sleet_status begin_series(arguments *args, const char *text, sleet_error *err) {
    const size_t name_size = strcspn(text, "=");
    if (!name_size || !text[name_size] || !text[name_size + 1] || memmem(text, name_size, "://", 3))
        return REFUSE(err, "\"%s\" is not NAME=SOURCE, such as temperature=temperature.csv",
                      sleet_location_shown(text).text);
    if (args->series_count == SERIES_MAX) return REFUSE(err, "at most %d are taken", SERIES_MAX);

    series *added = &args->series[args->series_count++];
    *added = args->common;
    added->name = sleet_arena_printf(&args->arena, "%.*s", (int)name_size, text);
    added->source = text + name_size + 1;
    args->trailing_flag = NULL;
    return added->name ? SLEET_OK : sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
}

static sleet_status apply(arguments *args, const flag *given, const char *text, sleet_error *err) {
    series *current = args->series_count ? &args->series[args->series_count - 1] : &args->common;
    if (given->of_series && args->series_count > 1) args->trailing_flag = given->name;
    void *member = (given->of_series ? (char *)current : (char *)args) + given->offset;
    switch (given->kind) {
    case FLAG_SWITCH: *(bool *)member = true; break;
    case FLAG_TEXT:
    case FLAG_COLUMNS: *(const char **)member = text; break;
    case FLAG_LIST: return read_list(text, &args->arena, member, err);
    case FLAG_REPEATED:
    case FLAG_SETTING: return extend_list(text, &args->arena, member, err);
    case FLAG_CHOICE: return read_choice(text, given->argument, member, err);
    case FLAG_DURATION: return read_duration(text, member, err);
    case FLAG_PERIOD: return read_period(text, member, err);
    case FLAG_BYTES: return read_bytes(text, member, err);
    case FLAG_COUNT: return read_count(text, member, err);
    case FLAG_RATE: return read_rate(text, member, err);
    case FLAG_DELIMITER: return read_delimiter(text, member, err);
    case FLAG_SERIES: return begin_series(args, text, err);
    }
    return SLEET_OK;
}

static const flag *find_flag(const char *argument) {
    const size_t size = strcspn(argument, "=");
    for (const flag *each = flags; each->name; each++)
        if (strlen(each->name) == size && strncmp(each->name, argument, size) == 0) return each;
    return NULL;
}

static sleet_status refuse_unknown(const char *argument, sleet_error *err) {
    if (argument[0] != '-' || !argument[1])
        return REFUSE(err,
                      "\"%s\" follows no option; an input is given as --series NAME=SOURCE, and a "
                      "glob needs quotes",
                      sleet_location_shown(argument).text);
    return REFUSE(err, "there is no option %.*s", (int)strcspn(argument, "="), argument);
}

static bool would_replace(const flag *given, const char *earlier, const char *value) {
    switch (given->kind) {
    case FLAG_SWITCH:
    case FLAG_REPEATED:
    case FLAG_SERIES: return false;
    case FLAG_SETTING:
        return strncmp(earlier, value, strcspn(value, "=") + 1) == 0 && strcmp(earlier, value) != 0;
    default: return strcmp(earlier, value) != 0;
    }
}

/* Refuses the flag at `position` if it would undo an earlier one. A series may differ from what
 * all were given, so for its flags the search ends at its --series. The message quotes neither
 * value, since one may hold a password. */
static sleet_status check_repeat(const flag *given, const char *value, char *const argv[],
                                 int position, sleet_error *err) {
    for (int i = position - 1; i > 0; i--) {
        const flag *other = find_flag(argv[i]);
        if (other && other->kind == FLAG_SERIES && given->of_series) break;
        const char *equals = strchr(argv[i], '=');
        if (other != given || !would_replace(given, equals ? equals + 1 : argv[i + 1], value))
            continue;
        if (given->kind == FLAG_SETTING)
            return REFUSE(err, "%s gives %.*s two values; keep one", given->name,
                          (int)strcspn(value, "="), value);
        return REFUSE(err, "%s is given twice%s; %s", given->name,
                      given->of_series ? " for the same series" : "",
                      given->kind == FLAG_LIST || given->kind == FLAG_COLUMNS
                          ? "give one list, with commas"
                          : "keep one");
    }
    return SLEET_OK;
}

/* Reads --flag VALUE or --flag=VALUE, and moves *index past it. */
static sleet_status read_flag(arguments *args, const flag *given, char *const argv[], int *index,
                              sleet_error *err) {
    const int position = *index;
    const char *value = strchr(argv[(*index)++], '=');
    if (value && given->kind == FLAG_SWITCH) return REFUSE(err, "%s takes no value", given->name);
    if (value)
        value++;
    else if (given->kind == FLAG_SWITCH)
        value = "yes";
    else if (argv[*index] && strncmp(argv[*index], "--", 2) != 0)
        value = argv[(*index)++];
    if (!value || !*value) return REFUSE(err, "%s needs a value: %s", given->name, given->argument);

    SLEET_TRY(check_repeat(given, value, argv, position, err));
    if (apply(args, given, value, err) == SLEET_OK) return SLEET_OK;
    return REFUSE(err, "%s: %s", given->name, err->message);
}

/* Only a live series gets a default --max-wait. Files need none, and without one their rows do not
 * depend on timing. */
static void default_max_wait(arguments *args) {
    if (args->max_wait || args->clock != CLOCK_OF_DEVICE) return;
    for (size_t i = 0; i < args->series_count; i++)
        if (series_is_live(&args->series[i]))
            args->max_wait = args->lateness ? SLEET_SECONDS(30) : SLEET_LIVE_WAIT;
}

static sleet_status read_flags(arguments *args, sleet_error *err) {
    const sleet_command_line *line = &args->line;
    for (int index = 1; index < line->argc && args->wants == WANTS_JOB;) {
        const int position = index;
        const char *argument = line->argv[position];
        if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
            args->wants = WANTS_HELP;
        if (strcmp(argument, "--version") == 0) args->wants = WANTS_VERSION;
        if (args->wants != WANTS_JOB) break;

        const flag *own = find_flag(argument);
        sleet_status status =
            own ? read_flag(args, own, line->argv, &index, err)
                : sleet_options_parse(&args->options, line->argc, line->argv, &index, err);
        if (status == SLEET_ERR_NOT_FOUND) status = refuse_unknown(argument, err);
        if (status != SLEET_OK) sleet_command_line_blame(line, position, err);
        SLEET_TRY(status);
    }
    return SLEET_OK;
}

sleet_location_kind arguments_devices_kind(const arguments *args) {
    if (sleet_location_is_url(args->devices)) return sleet_location_kind_of(args->devices);
    const char *dot = strrchr(args->devices, '.');
    const bool is_text =
        dot && (!strcasecmp(dot, ".csv") || !strcasecmp(dot, ".tsv") || !strcasecmp(dot, ".txt"));
    return is_text ? SLEET_AT_FILE : SLEET_AT_SQLITE;
}

void arguments_release(arguments *args) {
    sleet_command_line_release(&args->line);
    sleet_arena_release(&args->arena);
}

sleet_status arguments_read(arguments *args, int argc, char *const argv[], sleet_error *err) {
    *args = (arguments){.options.flag_for = hints_flag_for};
    SLEET_TRY(sleet_command_line_read(argc, argv, &args->line, err));
    SLEET_TRY(read_flags(args, err));
    if (args->wants != WANTS_JOB) return SLEET_OK;
    SLEET_TRY(series_settle(args, err));
    SLEET_TRY(arguments_check(args, err));
    default_max_wait(args);
    /* A logger that samples faster than its clock ticks may well read one value twice in a tick. */
    if (args->dedup == DEDUP_AUTO && args->ties == SLEET_TIES_ALL) args->dedup = DEDUP_OFF;
    args->options.no_progress |= sleet_fields_contains(args->outs, "-") && isatty(STDOUT_FILENO);
    return SLEET_OK;
}
