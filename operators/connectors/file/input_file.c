#include "input_file.h"

#include "inputs.h"
#include "operators/formats/spelling.h"

#include <stdlib.h>

/* Takes the fields that the file's name gives. One allocation has the values, their text, and the
 * padding that a cell must have. */
static sleet_status find_given(sleet_context *ctx, const input_list *inputs, input_file *file) {
    const path_pattern *pattern = &inputs->pattern;
    if (pattern->names.count == 0) return SLEET_OK;
    sleet_str parts[PATTERN_NAMES_MAX];
    const sleet_status status =
        pattern_match(pattern, file->origin, parts, sleet_context_error(ctx));
    if (status != SLEET_OK) return status == SLEET_ERR_NOT_FOUND ? SLEET_OK : status;

    const size_t count = inputs->columns->count;
    file->given = calloc(1, count * sizeof *file->given + strlen(file->origin) + TABLE_PADDING);
    if (!file->given) return SLEET_ERR_MEMORY;
    char *text = (char *)(file->given + count);
    for (size_t i = 0; i < pattern->names.count; i++) {
        file->given[inputs->named_fields[i]] = sleet_string(text, parts[i].size);
        text = mempcpy(text, parts[i].data, parts[i].size);
    }
    file->source.given = file->given;
    return SLEET_OK;
}

sleet_status input_file_new(sleet_context *ctx, const input_list *inputs, const char *path,
                            const char *origin, input_file **out) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    *out = NULL;
    input_file *file = calloc(1, sizeof *file + inputs->columns->count * sizeof(uint16_t));
    if (!file) return SLEET_ERR_MEMORY;

    /* Whole files get their watermarks from the first pass, and not from a clock. */
    const sleet_duration lateness = takes_any_order(config, inputs->kind)
                                        ? SLEET_FOREVER
                                        : sleet_duration_or(config->lateness, SLEET_LIVE_WAIT);
    *file = (input_file){
        .source = {.dialect.previous = SLEET_TIME_MIN,
                   .clock = {lateness, SLEET_TIME_MIN},
                   .newest = SLEET_TIME_MIN,
                   .is_file = true},
        .layout.cells = (uint16_t *)(file + 1),
        .rank = SLEET_TIME_MIN,
        /* What a live input holds at some moment is a matter of timing. */
        .sniffed = inputs->kind != INPUT_FILES,
    };
    sleet_status status = input_file_rename(file, path, origin);
    if (status == SLEET_OK) status = find_given(ctx, inputs, file);
    if (status == SLEET_OK)
        *out = file;
    else
        input_file_free(file);
    return status;
}

void input_file_free(input_file *file) {
    if (!file) return;
    folds_release(&file->source.folds);
    sleet_buffer_release(&file->wrapper);
    free(file->given);
    free((char *)file->path);
    free(file);
}

/* Both names are in one allocation. */
sleet_status input_file_rename(input_file *file, const char *path, const char *origin) {
    char *names;
    if (asprintf(&names, "%s%c%s", path, '\0', origin) < 0) return SLEET_ERR_MEMORY;
    free((char *)file->path);
    file->path = names;
    file->origin = names + strlen(names) + 1;
    file->stem = path_stem(file->origin);
    file->source.name = strcmp(names, "-") == 0 ? "standard input" : names;
    return SLEET_OK;
}

uint32_t stem_group(sleet_str stem) {
    return sleet_key_group(sleet_values_hash(SLEET_VALUES(sleet_string(stem.data, stem.size))));
}

bool input_files_give_alike(const input_file *a, const input_file *b, size_t field_count) {
    for (size_t i = 0; a->given && b->given && i < field_count; i++)
        if (!sleet_value_equal(&a->given[i], &b->given[i])) return false;
    return true;
}

sleet_status input_file_inherit(input_file *file, const input_file *from, size_t column_count) {
    uint16_t *cells = file->layout.cells;
    file->layout = from->layout;
    file->layout.cells = memcpy(cells, from->layout.cells, column_count * sizeof *cells);
    file->saved = from->saved;
    file->rank = from->rank;
    file->source.dialect = from->source.dialect;
    file->source.clock = from->source.clock;
    file->source.newest = from->source.newest;
    return folds_copy(&file->source.folds, &from->source.folds);
}
