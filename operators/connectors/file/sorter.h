/* A stable external merge sort of rows by event time. Rows gather in memory, which is sorted and
 * written out as a run whenever it is full, and one k-way merge then reads all the runs. They share
 * a file that has no name, so it goes with the process however that ends. No call does more work
 * than one run takes. */
#ifndef FILE_SORTER_H
#define FILE_SORTER_H

#include <sleet/operator.h>

typedef struct row_sorter row_sorter;

/* The rows are those of the context's default stream. Failures leave their message in it. */
sleet_status sorter_new(sleet_context *ctx, size_t memory_bytes, row_sorter **out);
void sorter_free(row_sorter *sorter);

/* Copies the rows, each with a number that says where it came from. */
sleet_status sorter_add(row_sorter *sorter, const sleet_batch *rows, uint32_t origin);

/* No more will be added. */
sleet_status sorter_finish(row_sorter *sorter);

/* Lends the next row's values until the next call, or gives SLEET_END. */
sleet_status sorter_next(row_sorter *sorter, const sleet_value **values, uint32_t *origin);

#endif
