#include "alarms.h"

static join_ring *ring_at(const join_alarms *alarms, size_t place) {
    return (join_ring *)(void *)alarms->heap.data + (place - 1);
}

static size_t ring_count(const join_alarms *alarms) {
    return alarms->heap.size / sizeof(join_ring);
}

static void put(join_alarms *alarms, size_t place, join_ring ring) {
    *ring_at(alarms, place) = ring;
    ring.alarm->place = place;
}

/* Moves the hole up or down to where `ring` belongs, and puts it there. */
static void settle(join_alarms *alarms, size_t hole, join_ring ring) {
    for (; hole > 1 && ring.time < ring_at(alarms, hole / 2)->time; hole /= 2)
        put(alarms, hole, *ring_at(alarms, hole / 2));

    const size_t count = ring_count(alarms);
    for (size_t child = 2 * hole; child <= count; child = 2 * hole) {
        child += child < count && ring_at(alarms, child + 1)->time < ring_at(alarms, child)->time;
        if (ring_at(alarms, child)->time >= ring.time) break;
        put(alarms, hole, *ring_at(alarms, child));
        hole = child;
    }
    put(alarms, hole, ring);
}

sleet_status join_alarm_set(join_alarms *alarms, join_alarm *alarm, sleet_time time) {
    const join_ring ring = {time, alarm};
    if (!alarm->place) {
        SLEET_TRY(sleet_buffer_append(&alarms->heap, &ring, sizeof ring));
        alarm->place = ring_count(alarms);
    }
    settle(alarms, alarm->place, ring);
    return SLEET_OK;
}

void join_alarm_clear(join_alarms *alarms, join_alarm *alarm) {
    if (!alarm->place) return;
    const join_ring last = *ring_at(alarms, ring_count(alarms));
    alarms->heap.size -= sizeof last;
    if (last.alarm != alarm) settle(alarms, alarm->place, last);
    alarm->place = 0;
}

const join_ring *join_alarms_first(const join_alarms *alarms) {
    return alarms->heap.size ? ring_at(alarms, 1) : NULL;
}
