/* What a file spout's config stands for: which files, of what kind, with which fields. */
#ifndef FILE_INPUTS_H
#define FILE_INPUTS_H

#include "cursor.h"
#include "pattern.h"

/* All of it is in the context's arena. */
struct input_list {
    input_kind kind;
    path_pattern pattern;
    sleet_fields paths;       /* those that there are when the job is planned, in order */
    sleet_record_rules rules; /* with the header's fields and the files' metrics, if need be */
    const sleet_fields *columns;
    size_t named_fields[PATTERN_NAMES_MAX]; /* the field that each name in the path gives */
};

static inline bool takes_any_order(const sleet_file_spout_config *config, input_kind kind) {
    return kind == INPUT_FILES && config->time && !config->lateness;
}

/* Whether the files must be searched for the names of their metrics. Columns in `values` have names
 * of their own. */
static inline bool inputs_need_metrics(const input_list *inputs) {
    const sleet_record_rules *rules = &inputs->rules;
    return inputs->kind == INPUT_FILES && rules->metric && !rules->metrics &&
           rules->layout != SLEET_LAYOUT_LONG &&
           (!rules->values || sleet_fields_contains(rules->values, "*"));
}

/* For `declare`: finds the paths, and where the config names no fields takes those from the path
 * and the first header. */
sleet_status inputs_find(sleet_context *ctx, input_list *out);

/* Refuses a name in the path that is no field, and a file that cannot be read or lacks a column.
 * The rules must have been checked. */
sleet_status inputs_check(sleet_context *ctx, input_list *inputs);

/* For `open`: what the two above have settled, without the paths. */
sleet_status inputs_recall(sleet_context *ctx, input_list *out);

/* metric_names.c: makes that search, after inputs_check, and puts the names in the rules. */
sleet_status inputs_find_metrics(sleet_context *ctx, input_list *inputs);

#endif
