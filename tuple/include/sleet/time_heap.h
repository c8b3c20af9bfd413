/* A heap that gives each time back once, however often it was pushed: it turns the times of several
 * series into the times of their aligned rows. Every int64 is a valid time. It needs no runtime. */
#ifndef SLEET_TIME_HEAP_H
#define SLEET_TIME_HEAP_H

#include <sleet/time.h>
#include <stdbool.h>

SLEET_BEGIN_API

typedef struct sleet_time_heap sleet_time_heap;

/* The least time comes first, or with `descending` the greatest. */
sleet_status sleet_time_heap_new(bool descending, sleet_time_heap **out);
void sleet_time_heap_free(sleet_time_heap *heap);

/* A repeat may take 8 bytes until its time is popped. A time that was popped is new again.
 * After SLEET_ERR_MEMORY the heap is as it was. */
sleet_status sleet_time_heap_push(sleet_time_heap *heap, sleet_time time);

/* Each writes the first time, or returns false if there is none. Pop removes its repeats too.
 * Push and pop take O(log n) on average; now and then one pop sorts the whole heap in O(n). */
bool sleet_time_heap_peek(const sleet_time_heap *heap, sleet_time *out);
bool sleet_time_heap_pop(sleet_time_heap *heap, sleet_time *out);

size_t sleet_time_heap_bytes(const sleet_time_heap *heap); /* the memory that it holds */

SLEET_END_API
#endif
