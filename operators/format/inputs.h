/* What a file spout's config stands for: which files, of what kind, with which fields. */
#ifndef FORMAT_INPUTS_H
#define FORMAT_INPUTS_H

#include "cursor.h"

typedef struct input_list {
    input_kind kind;
    sleet_fields paths;       /* in order */
    sleet_record_rules rules; /* with the header's fields, if the config has none */
} input_list;

/* All that it points to is in the context's arena. */
sleet_status inputs_find(sleet_context *ctx, input_list *out);

/* Refuses a file that cannot be read, or lacks a column. */
sleet_status inputs_check_headers(sleet_context *ctx, const input_list *inputs);

#endif
