/* The file sink's config, for both of its operators: that of one file, and that of a file for each
 * period. */
#ifndef FILE_SINK_CONFIG_H
#define FILE_SINK_CONFIG_H

#include "row_text.h"

/* For `declare`: checks the config and the inputs, and declares the traits. */
sleet_status sink_check(sleet_context *ctx);

/* Prepares to write the inputs as the config says. */
sleet_status sink_init_rows(sleet_context *ctx, row_text *rows);

bool sink_takes_rejects(const sleet_context *ctx);
void file_sink_keep_config(void *config, sleet_arena *arena);

extern const sleet_operator period_sink_operator;

#endif
