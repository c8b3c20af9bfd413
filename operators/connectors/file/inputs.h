/* What a file spout's config stands for: which files, of what kind, with which fields. */
#ifndef FORMAT_INPUTS_H
#define FORMAT_INPUTS_H

#include "cursor.h"

typedef struct input_list {
    input_kind kind;
    sleet_fields paths;       /* in order */
    sleet_record_rules rules; /* with the header's fields, if the config has none */
} input_list;

/* Finds the paths and their kind. They are kept in the context's arena. */
sleet_status inputs_find(sleet_context *ctx, input_list *out);

/* Where the config names no fields, takes them from the first header. */
sleet_status inputs_find_fields(sleet_context *ctx, input_list *inputs);

/* Refuses a file that cannot be read, or lacks a column. */
sleet_status inputs_check_headers(sleet_context *ctx, const input_list *inputs);

#endif
