/* Alarms that can be moved and cleared, of which the earliest is known. An alarm is a member of its
 * owner, and must stay at its address while it is set. All zeros is an empty set, or a clear alarm.
 */
#ifndef JOIN_ALARMS_H
#define JOIN_ALARMS_H

#include <sleet/buffer.h>
#include <sleet/time.h>

typedef struct join_alarm {
    size_t place; /* in the heap, from 1 */
} join_alarm;

typedef struct join_ring {
    sleet_time time;
    join_alarm *alarm;
} join_ring;

typedef struct join_alarms {
    sleet_buffer heap; /* of join_ring, binary */
} join_alarms;

sleet_status join_alarm_set(join_alarms *alarms, join_alarm *alarm, sleet_time time);
void join_alarm_clear(join_alarms *alarms, join_alarm *alarm);

/* The earliest, or NULL. */
const join_ring *join_alarms_first(const join_alarms *alarms);

#endif
