/* The roster is what a worker knows of its devices: which have gone silent, whose clocks are off,
 * and whose readings are set aside. A device is a value of the fields by which the first keyed bolt
 * after a spout is grouped. Only live readings are heard, so reading files costs nothing here.
 *
 * It shares the worker's key table with the keyed state, so a key is still looked up only once.
 * None of it is saved: after a restart it begins with the keys that the keyed state restored. */
#ifndef RUNTIME_ROSTER_H
#define RUNTIME_ROSTER_H

#include <sleet/batch.h>

typedef struct roster roster;
struct task;
struct worker;

/* It follows this many devices, and passes over any whose key takes more bytes than this. */
enum { ROSTER_DEVICES_MAX = 1 << 16, ROSTER_KEY_BYTES_MAX = 256 };

/* `*out` is NULL if the topology has no devices. */
sleet_status roster_new(struct worker *w, roster **out);
void roster_free(roster *r);

/* Before a bolt is given a batch. */
sleet_status roster_hear(roster *r, const struct task *t, sleet_batch *in);

/* Counts a reject against the device that these values name, if they name one. */
sleet_status roster_blame(roster *r, const sleet_fields *fields, const sleet_value *values);

/* Lists that device's clock as off for a while, if there is room. */
void roster_note_unset_clock(roster *r, const sleet_fields *fields, const sleet_value *values);

/* Appends the records of METRICS_DEVICES. It walks all devices, so call it about once a second. */
sleet_status roster_report(roster *r, sleet_buffer *out);

#endif
