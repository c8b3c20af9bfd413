/* The yardstick: what a capable programmer writes without a runtime. The table is open addressing
 * with linear probing and FNV-1a, at most half full, with keys and state in its slots. It knows
 * neither the keys nor their number in advance. It batches and prefetches nothing. */
#include "keyed_bench.h"

#include <stdlib.h>

typedef struct slot {
    double sum;
    uint32_t count, hash;
    uint8_t device_size; /* 0 if the slot is free */
    char device[15];
} slot;

typedef struct table {
    slot *slots;
    size_t capacity, count;
} table;

static uint32_t fnv1a(const char *bytes, size_t size) {
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++) hash = (hash ^ (uint8_t)bytes[i]) * 16777619U;
    return hash;
}

static bool grow(table *t) {
    const size_t capacity = t->capacity ? 2 * t->capacity : 64;
    slot *slots = calloc(capacity, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; i < t->capacity; i++) {
        if (!t->slots[i].device_size) continue;
        size_t at = t->slots[i].hash & (capacity - 1);
        while (slots[at].device_size) at = (at + 1) & (capacity - 1);
        slots[at] = t->slots[i];
    }
    free(t->slots);
    *t = (table){slots, capacity, t->count};
    return true;
}

/* NULL when memory is out. */
static inline slot *find_or_add(table *t, const reading *r) {
    if (2 * t->count >= t->capacity && !grow(t)) return NULL;
    const uint32_t hash = fnv1a(r->device, r->device_size);
    for (size_t at = hash;; at++) {
        slot *s = &t->slots[at & (t->capacity - 1)];
        if (s->hash == hash && s->device_size == r->device_size &&
            memcmp(s->device, r->device, r->device_size) == 0)
            return s;
        if (s->device_size) continue;
        *s = (slot){.hash = hash, .device_size = r->device_size};
        memcpy(s->device, r->device, r->device_size);
        t->count++;
        return s;
    }
}

static bool add_totals(table *t, const workload *load, digest *out) {
    for (size_t lap = 0; lap < load->laps; lap++)
        for (const reading *r = load->readings; r < load->readings + load->count; r++) {
            slot *s = find_or_add(t, r);
            if (!s) return false;
            s->sum += r->value;
            digest_row(out, r->device, r->device_size, r->time + (int64_t)lap * load->lap_length,
                       s->sum);
        }
    return true;
}

static void close_window(const table *t, sleet_time start, digest *out) {
    for (slot *s = t->slots; s < t->slots + t->capacity; s++) {
        if (s->count) digest_row(out, s->device, s->device_size, start, s->sum / s->count);
        s->sum = s->count = 0;
    }
}

/* The readings are in order, so only one window is open at a time. */
static bool add_windows(table *t, const workload *load, digest *out) {
    sleet_time start = SLEET_TIME_MIN;
    for (size_t lap = 0; lap < load->laps; lap++)
        for (const reading *r = load->readings; r < load->readings + load->count; r++) {
            const sleet_time time = r->time + (int64_t)lap * load->lap_length;
            if (time >= start + WINDOW_SIZE) {
                if (t->count) close_window(t, start, out);
                start = time - time % WINDOW_SIZE;
            }
            slot *s = find_or_add(t, r);
            if (!s) return false;
            s->sum += r->value;
            s->count++;
        }
    if (t->count) close_window(t, start, out);
    return true;
}

bool total_by_hand(const workload *load, digest *out) {
    table t = {0};
    const bool done = add_totals(&t, load, out);
    free(t.slots);
    return done;
}

bool window_by_hand(const workload *load, digest *out) {
    table t = {0};
    const bool done = add_windows(&t, load, out);
    free(t.slots);
    return done;
}
