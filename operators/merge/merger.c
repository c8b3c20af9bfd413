#include "merger.h"

#include <stdlib.h>

static void review_need(sleet_merger *merger, merger_input *input) {
    const bool needed = !input->ended && input->waiting <= input->unsettled;
    if (needed && !input->needed) LIST_INSERT_HEAD(&merger->needed, input, needs);
    if (!needed && input->needed) LIST_REMOVE(input, needs);
    input->needed = needed;
}

sleet_status sleet_merger_new(const sleet_merger_config *config, sleet_merger **out) {
    *out = NULL;
    if (config->input_count > SIZE_MAX / 2 / sizeof(merger_input)) return SLEET_ERR_MEMORY;
    sleet_merger *merger = calloc(1, sizeof *merger + config->input_count * sizeof(merger_input));
    if (!merger) return SLEET_ERR_MEMORY;
    merger->config = *config;
    merge_runs_init(&merger->runs, config->descending, config->max_versions > 0);
    for (size_t input = config->input_count; input > 0; input--)
        review_need(merger, &merger->inputs[input - 1]);
    *out = merger;
    return SLEET_OK;
}

void sleet_merger_free(sleet_merger *merger) {
    if (!merger) return;
    for (size_t input = 0; input < merger->config.input_count; input++)
        merge_runs_replace(&merger->runs, &merger->inputs[input].last, NULL);
    merge_runs_replace(&merger->runs, &merger->popped, NULL);
    merge_runs_release(&merger->runs);
    free(merger);
}

sleet_status merger_take(sleet_merger *merger, const sleet_merger_row *row) {
    merger_input *input = &merger->inputs[row->input];
    const bool compacts = merger->runs.versioned;
    const bool ties =
        compacts && input->last && !merge_runs_compare(&merger->runs, &input->last->row, row);
    SLEET_TRY(merge_runs_push(&merger->runs, row, &input->last));
    input->waiting++;
    if (compacts) input->unsettled = ties ? input->unsettled + 1 : 1;
    review_need(merger, input);
    return SLEET_OK;
}

sleet_status sleet_merger_push(sleet_merger *merger, const sleet_merger_row *row,
                               sleet_error *err) {
    if (row->input >= merger->config.input_count)
        return sleet_error_set(err, SLEET_ERR_INVALID, "there is no input %zu among %zu",
                               row->input, merger->config.input_count);
    const merger_input *input = &merger->inputs[row->input];
    if (input->ended)
        return sleet_error_set(err, SLEET_ERR_INVALID, "input %zu has ended", row->input);
    if (input->last && merge_runs_compare(&merger->runs, row, &input->last->row) < 0)
        return sleet_error_set(err, SLEET_ERR_MALFORMED,
                               "input %zu is not sorted: a row belongs before the one it follows",
                               row->input);
    if (merger_take(merger, row) == SLEET_OK) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_MEMORY, "no memory for a row of input %zu", row->input);
}

void sleet_merger_end(sleet_merger *merger, size_t input) {
    if (input >= merger->config.input_count) return;
    merger->inputs[input].ended = true;
    review_need(merger, &merger->inputs[input]);
}

/* Rows come here by key, newest first, and markers before the other rows of their version. */
static bool compaction_hides(sleet_merger *merger, const sleet_merger_row *row) {
    const sleet_merger_row *previous = merger->popped ? &merger->popped->row : NULL;
    const bool same_key = previous && sleet_values_equal(previous->key, row->key);
    if (!same_key) {
        merger->kept = 0;
        merger->deleted = false;
    }
    if (merger->deleted) return true;
    if (row->marker) {
        merger->deleted = true;
        return !merger->config.keep_markers;
    }
    if (same_key && previous->version == row->version) return true;
    if (merger->kept == merger->config.max_versions) return true;
    merger->kept++;
    return false;
}

sleet_merger_row merger_give(sleet_merger *merger) {
    merge_entry *entry = merge_runs_pop(&merger->runs);
    sleet_merger_row row = entry->row;
    row.hidden = merger->runs.versioned && compaction_hides(merger, &row);
    merge_runs_replace(&merger->runs, &merger->popped, entry);
    merger->inputs[row.input].waiting--;
    review_need(merger, &merger->inputs[row.input]);
    return row;
}

sleet_status sleet_merger_pop(sleet_merger *merger, sleet_merger_row *out) {
    const merger_input *needed = LIST_FIRST(&merger->needed);
    if (needed) {
        *out = (sleet_merger_row){.input = (size_t)(needed - merger->inputs)};
        return SLEET_AGAIN;
    }
    if (!merge_runs_first(&merger->runs)) return SLEET_END;
    *out = merger_give(merger);
    return SLEET_OK;
}
