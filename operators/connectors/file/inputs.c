#include "inputs.h"

#include "operators/formats/spelling.h"

#include <errno.h>

enum { HEADER_BLOCK_BYTES = 4096 };

/* Paths */

/* A name that exists is taken as it is, whatever characters it has. */
static sleet_status find_kind(sleet_context *ctx, input_list *out) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    const char *path = config->path;
    *out =
        (input_list){.kind = config->follow ? INPUT_FOLLOWED : INPUT_FILES, .rules = config->rules};
    struct stat info = {.st_mode = S_IFIFO};
    const bool exists = strcmp(path, "-") == 0 || stat(path, &info) == 0;
    const bool is_literal = exists || !strpbrk(path, "*?[{");
    if (!exists && is_literal && errno != ENOENT)
        return sleet_fail(ctx, SLEET_ERR_IO, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(info.st_mode))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "%s is a folder; name its files with a glob, such as '%s/*.csv'", path,
                          path);
    if (exists && !S_ISREG(info.st_mode)) out->kind = INPUT_PIPE;
    return pattern_parse(path, is_literal, sleet_context_arena(ctx), &out->pattern,
                         sleet_context_error(ctx));
}

static sleet_status refuse_absence(sleet_context *ctx, const path_pattern *pattern) {
    if (pattern->glob)
        return sleet_fail(ctx, SLEET_ERR_NOT_FOUND, "no file matches %s", pattern->text);
    return sleet_fail(ctx, SLEET_ERR_NOT_FOUND, "cannot read %s: %s", pattern->text,
                      strerror(ENOENT));
}

static sleet_status find_columns(sleet_context *ctx, input_list *inputs) {
    const sleet_record_rules *rules = &inputs->rules;
    const sleet_fields *names = &inputs->pattern.names;
    const sleet_fields *columns = rules->columns ? rules->columns : rules->fields;
    inputs->columns = reader_columns(ctx, rules);
    if (!inputs->columns) return SLEET_ERR_MEMORY;
    sleet_error err;
    if (sleet_fields_check(names, &err) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "in `path`, %s", err.message);
    for (size_t i = 0; i < names->count; i++) {
        inputs->named_fields[i] = sleet_fields_index(columns, names->names[i]);
        if (inputs->named_fields[i] != SLEET_NO_FIELD) continue;
        char list[512];
        return sleet_fail(
            ctx, SLEET_ERR_INVALID,
            "{%s} in `path` is none of the columns that are read, which are %s; write "
            "* for a part that is not needed, or \\{ for a brace",
            names->names[i], sleet_fields_format(columns, list, sizeof list));
    }
    return SLEET_OK;
}

/* Headers */

/* Leaves the header in the cursor's scanner. SLEET_END for a file with nothing in it. */
static sleet_status read_header(cursor *c, input_file *file) {
    sleet_status status = cursor_move(c, file);
    c->block_bytes = HEADER_BLOCK_BYTES;
    while (status == SLEET_OK) status = cursor_read(c, UINT64_MAX);
    content_leave(&c->content);
    c->file = NULL;
    return status == SLEET_END && file->layout.width ? SLEET_OK : status;
}

static sleet_status read_any_header(cursor *c, const char *path, size_t names_min) {
    uint16_t cells[SLEET_FIELDS_MAX];
    c->search.names_min = names_min;
    return read_header(c, &(input_file){.path = path, .source.name = path, .layout.cells = cells});
}

/* The names in the lists, each once, but for those in `except`. NULL if memory is out. */
static const sleet_fields *names_in(const sleet_fields *const *lists, size_t count,
                                    const sleet_fields *except, sleet_arena *arena) {
    const char **names = sleet_arena_alloc(arena, SLEET_FIELDS_MAX, sizeof *names);
    if (!names) return NULL;
    sleet_fields all = {names, 0};
    for (size_t list = 0; list < count; list++) {
        for (size_t i = 0; i < sleet_fields_count(lists[list]); i++) {
            const char *name = lists[list]->names[i];
            if (name && all.count < SLEET_FIELDS_MAX && !sleet_fields_contains(&all, name) &&
                !sleet_fields_contains(except, name))
                names[all.count++] = name;
        }
    }
    return sleet_arena_copy(arena, &all, sizeof all);
}

static sleet_status check_header_names(cursor *c, const char *path, const sleet_fields *names) {
    for (size_t i = 0; i < names->count; i++)
        if (sleet_utf8_prefix(str_of(names->names[i])) != strlen(names->names[i]))
            return sleet_fail(c->ctx, SLEET_ERR_INVALID,
                              "%s: the header is not UTF-8: set `encoding`", path);
    sleet_error err;
    if (sleet_fields_check(names, &err) == SLEET_OK) return SLEET_OK;
    return sleet_fail(c->ctx, SLEET_ERR_INVALID, "%s: in the header, %s; name the fields to read",
                      path, err.message);
}

/* Takes the fields from the first file that has a header. The columns that the rules name are what
 * tells a header from a title. */
static sleet_status take_fields_from_header(cursor *c, input_list *inputs) {
    sleet_arena *arena = sleet_context_arena(c->ctx);
    sleet_record_rules *rules = &inputs->rules;
    const sleet_fields *const spoken_of[] = {SLEET_FIELDS(rules->time), rules->text,
                                             rules->required, rules->key,
                                             SLEET_FIELDS(rules->metric)};
    c->search.columns = names_in(spoken_of, 5, &inputs->pattern.names, arena);
    if (!c->search.columns) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < inputs->paths.count; i++) {
        const char *path = inputs->paths.names[i];
        /* A line with one name is the header only if no line has more. */
        sleet_status status = read_any_header(c, path, 2);
        if (status != SLEET_OK) status = read_any_header(c, path, 1);
        if (status == SLEET_END) continue;
        SLEET_TRY(status);
        const sleet_fields *const found[] = {&inputs->pattern.names,
                                             header_names(&c->search, &c->scanner, arena)};
        if (!found[1]) return SLEET_ERR_MEMORY;
        SLEET_TRY(check_header_names(c, path, found[1]));
        rules->fields = names_in(found, 2, NULL, arena);
        return rules->fields ? SLEET_OK : SLEET_ERR_MEMORY;
    }
    return sleet_fail(c->ctx, SLEET_ERR_INVALID, "%s is empty, so no header gives the fields",
                      c->config->path);
}

/* Files that are followed may come later, and those of a job that resumes may have been read and
 * deleted. */
sleet_status inputs_find(sleet_context *ctx, input_list *out) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    SLEET_TRY(find_kind(ctx, out));
    if (out->kind == INPUT_PIPE) return SLEET_OK;
    SLEET_TRY(pattern_list(&out->pattern, sleet_context_arena(ctx), &out->paths));
    const bool needs_header = !config->fields && !config->columns && !config->format;
    if (!out->paths.count && (needs_header || (!config->follow && !sleet_job_resumes(ctx))))
        return refuse_absence(ctx, &out->pattern);
    if (!needs_header) return SLEET_OK;
    cursor *c;
    SLEET_TRY(cursor_new(ctx, INPUT_FILES, &c));
    const sleet_status status = take_fields_from_header(c, out);
    cursor_free(c);
    return status;
}

static sleet_status check_file(cursor *c, const input_list *inputs, size_t index) {
    const char *const *paths = inputs->paths.names;
    /* After a rotation, a followed file may have its columns from the one before. */
    const bool may_inherit =
        inputs->kind == INPUT_FOLLOWED &&
        (sleet_job_resumes(c->ctx) ||
         (index && str_equal(path_stem(paths[index - 1]), path_stem(paths[index]))));
    input_file *file;
    SLEET_TRY(input_file_new(c->ctx, inputs, paths[index], paths[index], &file));
    const sleet_status status = c->config->format || may_inherit ? SLEET_OK : read_header(c, file);
    input_file_free(file);
    return status == SLEET_END ? SLEET_OK : status;
}

sleet_status inputs_check(sleet_context *ctx, input_list *inputs) {
    SLEET_TRY(find_columns(ctx, inputs));
    cursor *c;
    SLEET_TRY(cursor_new(ctx, INPUT_FILES, &c));
    c->search.columns = inputs->columns;
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < inputs->paths.count && status == SLEET_OK; i++)
        status = check_file(c, inputs, i);
    cursor_free(c);
    return status;
}

sleet_status inputs_recall(sleet_context *ctx, input_list *out) {
    const sleet_schema *schema = sleet_output_schema(ctx, 0);
    SLEET_TRY(find_kind(ctx, out));
    out->rules.fields = schema->fields;
    if (inputs_need_metrics(out)) out->rules.metrics = schema->metrics;
    return find_columns(ctx, out);
}
