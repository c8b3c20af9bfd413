#include "inputs.h"

#include "operators/formats/spelling.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { HEADER_BLOCK_BYTES = 4096 };

/* Paths */

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static sleet_status keep_files(sleet_context *ctx, const glob_t *found, sleet_fields *out) {
    sleet_arena *arena = sleet_context_arena(ctx);
    const char **paths = sleet_arena_alloc(arena, found->gl_pathc, sizeof *paths);
    size_t count = 0;
    for (size_t i = 0; paths && i < found->gl_pathc; i++) {
        const char *path = found->gl_pathv[i];
        if (path[strlen(path) - 1] != '/') paths[count++] = sleet_arena_text(arena, path);
    }
    if (!paths || arena->exhausted) return SLEET_ERR_MEMORY;
    qsort(paths, count, sizeof *paths, compare_paths);

    /* The choices in braces may overlap. */
    *out = (sleet_fields){paths, 0};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(paths[i], paths[i - 1]) != 0) paths[out->count++] = paths[i];
    return SLEET_OK;
}

static sleet_status expand(sleet_context *ctx, const char *pattern, sleet_fields *out) {
    glob_t found;
    const int result = glob(pattern, GLOB_MARK | GLOB_NOSORT | GLOB_BRACE, NULL, &found);
    const sleet_status status = result == 0              ? keep_files(ctx, &found, out)
                                : result == GLOB_NOSPACE ? SLEET_ERR_MEMORY
                                                         : SLEET_OK;
    globfree(&found);
    if (status != SLEET_OK || out->count) return status;
    return sleet_fail(ctx, SLEET_ERR_NOT_FOUND, "no file matches %s", pattern);
}

/* A name that exists is taken as it is, whatever characters it has. */
sleet_status inputs_find(sleet_context *ctx, input_list *out) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    const char *path = config->path;
    *out = (input_list){.rules = config->rules};
    struct stat info = {.st_mode = S_IFIFO};
    if (strcmp(path, "-") != 0 && stat(path, &info) != 0) {
        if (!strpbrk(path, "*?[{"))
            return sleet_fail(ctx, errno == ENOENT ? SLEET_ERR_NOT_FOUND : SLEET_ERR_IO,
                              "cannot read %s: %s", path, strerror(errno));
        if (config->follow)
            return sleet_fail(ctx, SLEET_ERR_INVALID, "follow takes one file, not the glob %s",
                              path);
        out->kind = INPUT_FILES;
        return expand(ctx, path, &out->paths);
    }
    if (S_ISDIR(info.st_mode))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "%s is a folder; name its files with a glob, such as '%s/*.csv'", path,
                          path);
    out->kind = !S_ISREG(info.st_mode) ? INPUT_PIPE : config->follow ? INPUT_FOLLOWED : INPUT_FILES;
    out->paths = (sleet_fields){&config->path, 1};
    return SLEET_OK;
}

/* Headers */

/* Leaves the header in the cursor's scanner. SLEET_END for a file with nothing in it. */
static sleet_status read_header(cursor *c, const char *path) {
    uint16_t cells[SLEET_FIELDS_MAX + 1]; /* with one for a date column */
    input_file file = {.path = path, .source.name = path, .layout.cells = cells};
    sleet_status status = cursor_move(c, &file);
    c->block_bytes = HEADER_BLOCK_BYTES;
    while (status == SLEET_OK) status = cursor_read(c, UINT64_MAX);
    c->file = NULL;
    return status == SLEET_END && file.layout.width ? SLEET_OK : status;
}

/* The columns that the rules speak of tell the header from a title. */
static const sleet_fields *named_in(const sleet_record_rules *rules, sleet_arena *arena) {
    const size_t text = sleet_fields_count(rules->text);
    const size_t required = sleet_fields_count(rules->required);
    const char **names = sleet_arena_alloc(arena, text + required + 1, sizeof *names);
    if (!names) return NULL;
    sleet_fields fields = {names, 0};
    for (size_t i = 0; i <= text + required && fields.count < SLEET_FIELDS_MAX; i++) {
        const char *name = i == 0      ? rules->time
                           : i <= text ? rules->text->names[i - 1]
                                       : rules->required->names[i - 1 - text];
        if (name) names[fields.count++] = name;
    }
    return sleet_arena_copy(arena, &fields, sizeof fields);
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

static sleet_status take_fields_from_header(cursor *c, input_list *inputs) {
    sleet_arena *arena = sleet_context_arena(c->ctx);
    c->search.columns = named_in(&inputs->rules, arena);
    if (!c->search.columns) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < inputs->paths.count; i++) {
        const char *path = inputs->paths.names[i];
        /* A line with one name is the header only if no line has more. */
        c->search.names_min = 2;
        sleet_status status = read_header(c, path);
        c->search.names_min = 1;
        if (status != SLEET_OK) status = read_header(c, path);
        if (status == SLEET_END) continue;
        SLEET_TRY(status);
        inputs->rules.fields = header_names(&c->search, &c->scanner, arena);
        if (!inputs->rules.fields) return SLEET_ERR_MEMORY;
        return check_header_names(c, path, inputs->rules.fields);
    }
    return sleet_fail(c->ctx, SLEET_ERR_INVALID, "%s is empty, so no header gives the fields",
                      c->config->path);
}

sleet_status inputs_find_fields(sleet_context *ctx, input_list *inputs) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    if (config->fields || config->columns || config->format || inputs->kind == INPUT_PIPE)
        return SLEET_OK;
    cursor *c;
    SLEET_TRY(cursor_new(ctx, INPUT_FILES, &c));
    const sleet_status status = take_fields_from_header(c, inputs);
    cursor_free(c);
    return status;
}

sleet_status inputs_check_headers(sleet_context *ctx, const input_list *inputs) {
    const sleet_fields *columns = reader_columns(ctx, &inputs->rules);
    if (!columns) return SLEET_ERR_MEMORY;
    cursor *c;
    SLEET_TRY(cursor_new(ctx, INPUT_FILES, &c));
    c->search.columns = columns;
    /* After a rotation, a followed file may have its columns from the checkpoint alone. */
    const bool has_headers =
        !c->config->format &&
        (inputs->kind == INPUT_FILES ||
         (inputs->kind == INPUT_FOLLOWED && sleet_job_mode(ctx) != SLEET_CHECKPOINTED));
    sleet_status status = SLEET_OK;
    for (size_t i = 0; has_headers && i < inputs->paths.count && status == SLEET_OK; i++) {
        status = read_header(c, inputs->paths.names[i]);
        if (status == SLEET_END) status = SLEET_OK;
    }
    cursor_free(c);
    return status;
}
