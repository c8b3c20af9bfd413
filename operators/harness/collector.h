/* The bolt that keeps what one stream of the bolt under test carries. */
#ifndef OPERATORS_HARNESS_COLLECTOR_H
#define OPERATORS_HARNESS_COLLECTOR_H

#include <sleet/buffer.h>
#include <sleet/operator.h>

/* It belongs to the harness, and so outlives a job that crashes. */
typedef struct collector {
    const char *stream;
    sleet_buffer tuples; /* of sleet_tuple *, each owned */
    size_t taken;        /* how many collector_take has shown */
    size_t committed;    /* how many the last checkpoint covers */
    sleet_time watermark;
    sleet_buffer text;
} collector;

/* Its config is a pointer to a pointer to the collector. */
extern const sleet_operator collector_operator;

size_t collector_count(const collector *from);
const sleet_tuple *collector_tuple(const collector *from, size_t index);
const char *collector_take(collector *from, sleet_duration time_unit);

/* Forgets what the last checkpoint does not cover. */
void collector_roll_back(collector *back);
void collector_release(collector *old);

#endif
