/* --config: a file of flags, one to a line. */
#include "runtime/cluster/launch.h"

#include <errno.h>
#include <sleet/cluster.h>
#include <sleet/text.h>
#include <stdio.h>
#include <stdlib.h>

/* The flags go into one variable of the environment, which Linux limits to 128 KiB. */
enum { CONFIG_BYTES_MAX = 64 << 10 };

static const char config_flag[] = "--config", blanks[] = " \t";

static sleet_status refuse(sleet_error *err, const char *message) {
    return sleet_error_set(err, SLEET_ERR_INVALID, "%s", message);
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_config_flag(const char *argument) {
    return starts_with(argument, config_flag) && strchr("=", argument[strlen(config_flag)]);
}

/* One line */

static void trim_end(char *text) {
    size_t size = strlen(text);
    while (size && strchr(blanks, text[size - 1])) size--;
    text[size] = '\0';
}

/* The first `word` in `text` that has a blank before it, or NULL. */
static char *find_word(char *text, const char *word) {
    char *found = strstr(text, word);
    while (found && (found == text || !strchr(blanks, found[-1]))) found = strstr(found + 1, word);
    return found;
}

static sleet_status read_quoted(char **value, sleet_error *err) {
    char *end = strchr(*value + 1, **value);
    if (!end) return refuse(err, "the value's quote is not closed");
    const char *rest = end + 1 + strspn(end + 1, " \t\\");
    if (*rest && *rest != '#')
        return refuse(err, "there is more after the closing quote; put one flag on each line");
    *end = '\0';
    ++*value;
    return SLEET_OK;
}

/* A value may hold blanks, and so it ends only with its line or at a comment. */
static sleet_status read_bare(char *value, sleet_error *err) {
    char *comment = *value == '#' ? value : find_word(value, "#");
    if (comment && !strchr(blanks, comment[1]))
        return refuse(err, "\"#\" may begin a comment here or be part of the value; put a blank "
                           "after it, or the value in quotes");
    if (comment) *comment = '\0';
    trim_end(value);

    /* A command that was pasted from a shell script has its lines joined by backslashes. */
    char *joint = *value == '\\' ? value : find_word(value, "\\");
    if (joint && !joint[1]) *joint = '\0';
    trim_end(value);
    if (starts_with(value, "--") || find_word(value, "--"))
        return refuse(err, "put one flag on each line, or the value in quotes");
    return SLEET_OK;
}

/* Gives "--flag" or "--flag=value", or NULL for a line with no flag. It changes the line. */
static sleet_status read_line(char *line, sleet_arena *arena, const char **out, sleet_error *err) {
    *out = NULL;
    line += strspn(line, blanks);
    if (!*line || *line == '#') return SLEET_OK;
    if (sleet_utf8_prefix((sleet_str){line, strlen(line)}) < strlen(line))
        return refuse(err, "this line is not UTF-8; save the file as that");
    if (!starts_with(line, "--"))
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "\"%.60s\" is no flag; a line begins with \"--\" or \"#\"", line);
    if (strstr(line, "\xC2\xA0"))
        return refuse(err, "this line has a no-break space; type a plain one in its place");

    const size_t name_size = strcspn(line, " \t=");
    char *value = line + name_size + strspn(line + name_size, blanks);
    const bool is_joined = *value == '=';
    if (is_joined) value += 1 + strspn(value + 1, blanks);
    const bool is_quoted = *value == '\'' || *value == '"';
    if (starts_with(value, "\u2018") || starts_with(value, "\u201C"))
        return refuse(err, "the value has typographic quotes; type plain ones in their place");
    SLEET_TRY(is_quoted ? read_quoted(&value, err) : read_bare(value, err));

    *out = sleet_arena_printf(arena, "%.*s%s%s", (int)name_size, line,
                              is_joined || is_quoted || *value ? "=" : "", value);
    if (*out && is_config_flag(*out)) return refuse(err, "one file cannot name another");
    return SLEET_OK;
}

/* The file */

static sleet_status read_file(const char *path, char text[CONFIG_BYTES_MAX + 1], sleet_error *err) {
    FILE *file = fopen(path, "re");
    const size_t size = file ? fread(text, 1, CONFIG_BYTES_MAX + 1, file) : 0;
    const int error = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    if (error)
        return sleet_error_set(err, SLEET_ERR_INVALID, "--config: cannot read %s: %s", path,
                               strerror(error));
    if (size > CONFIG_BYTES_MAX)
        return sleet_error_set(err, SLEET_ERR_INVALID, "--config: %s is larger than %d KiB", path,
                               CONFIG_BYTES_MAX >> 10);
    if (memchr(text, '\0', size))
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "--config: %s has zero bytes, as UTF-16 does; save it as UTF-8",
                               path);
    text[size] = '\0';
    return SLEET_OK;
}

static void add(sleet_command_line *line, const char *argument, unsigned number) {
    line->lines[line->argc] = number;
    line->argv[line->argc++] = (char *)argument;
}

static sleet_status add_lines(sleet_command_line *line, char *text, sleet_error *err) {
    static const char byte_order_mark[] = "\uFEFF";
    if (starts_with(text, byte_order_mark)) text += strlen(byte_order_mark);
    for (unsigned number = 1; *text; number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        const char *argument;
        sleet_error cause;
        if (read_line(text, &line->arena, &argument, &cause) != SLEET_OK)
            return sleet_error_set(err, SLEET_ERR_INVALID, "%s:%u: %s", line->file, number,
                                   cause.message);
        if (argument) add(line, argument, number);
        text = next;
    }
    return SLEET_OK;
}

/* Puts the flags from `first` on into the environment, for the processes that this one starts. */
static sleet_status export_flags(const sleet_command_line *line, int first) {
    sleet_buffer flags = {0};
    sleet_status status = SLEET_OK;
    for (int i = first; status == SLEET_OK && i < line->argc; i++)
        status = sleet_buffer_printf(&flags, "%s\n", line->argv[i]);
    if (status == SLEET_OK && setenv(CONFIG_VARIABLE, flags.size ? flags.data : "", 1) != 0)
        status = SLEET_ERR_MEMORY;
    sleet_buffer_release(&flags);
    return status;
}

static sleet_status add_file(sleet_command_line *line, const char *inherited, char *text,
                             sleet_error *err) {
    if (inherited) {
        for (const char *end; (end = strchr(inherited, '\n')); inherited = end + 1)
            add(line, sleet_arena_printf(&line->arena, "%.*s", (int)(end - inherited), inherited),
                0);
        return SLEET_OK;
    }
    const int first = line->argc;
    SLEET_TRY(add_lines(line, text, err));
    return export_flags(line, first);
}

/* The command line */

/* Sets line->file, and the range of the arguments that name it. */
static sleet_status find_file(sleet_command_line *line, int argc, char *const argv[], int *first,
                              int *end, sleet_error *err) {
    for (int i = 1; i < argc; i++) {
        if (!is_config_flag(argv[i])) continue;
        if (line->file) return refuse(err, "--config is given twice; keep one");
        *first = i;
        const char *joined = strchr(argv[i], '=');
        line->file = joined ? joined + 1 : ++i < argc ? argv[i] : "";
        *end = i + 1;
        if (!*line->file || (!joined && starts_with(line->file, "--")))
            return refuse(err, "--config needs a value");
    }
    return SLEET_OK;
}

static sleet_status expand(sleet_command_line *line, int argc, char *const argv[],
                           sleet_error *err) {
    int first = argc, end = argc;
    SLEET_TRY(find_file(line, argc, argv, &first, &end, err));

    /* A process that a supervisor has started inherits the flags, and does not read the file. */
    const char *inherited = launch_inherited(CONFIG_VARIABLE);
    char *text = sleet_arena_alloc(&line->arena, line->file ? CONFIG_BYTES_MAX + 1 : 1, 1);
    if (!text) return SLEET_ERR_MEMORY;
    if (line->file && !inherited) SLEET_TRY(read_file(line->file, text, err));

    const size_t most = (size_t)argc + strlen(inherited ? inherited : text) + 1;
    line->argv = sleet_arena_alloc(&line->arena, most, sizeof *line->argv);
    line->lines = sleet_arena_alloc(&line->arena, most, sizeof *line->lines);
    if (line->arena.exhausted) return SLEET_ERR_MEMORY;
    for (int i = 0; i < first; i++) add(line, argv[i], 0);
    if (line->file) SLEET_TRY(add_file(line, inherited, text, err));
    for (int i = end; i < argc; i++) add(line, argv[i], 0);
    return line->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_command_line_read(int argc, char *const argv[], sleet_command_line *out,
                                     sleet_error *err) {
    *out = (sleet_command_line){0};
    const sleet_status status = expand(out, argc, argv, err);
    return status == SLEET_ERR_MEMORY ? sleet_error_set(err, status, "out of memory") : status;
}

void sleet_command_line_release(sleet_command_line *line) {
    sleet_arena_release(&line->arena);
}

void sleet_command_line_blame(const sleet_command_line *line, int index, sleet_error *err) {
    if (err && index < line->argc && line->lines[index])
        sleet_error_set(err, SLEET_ERR_INVALID, "%s:%u: %s", line->file, line->lines[index],
                        err->message);
}
