#include <sleet/fault.h>

#include "runtime/clock.h"
#include <inttypes.h>
#include <sleet/emit.h>

enum { REFUSALS_FORGIVEN_PER_ROW = 10 };
#define FIRST_PAUSE SLEET_MILLIS(10)
#define LONGEST_PAUSE SLEET_SECONDS(1)
#define REMINDER SLEET_SECONDS(30)

sleet_fault sleet_fault_of(sleet_status status) {
    switch (status) {
    case SLEET_OK: return SLEET_FAULT_NONE;
    case SLEET_NACK: return SLEET_FAULT_ROW;
    case SLEET_ERR_IO:
    case SLEET_ERR_TIMEOUT: return SLEET_FAULT_PASSING;
    default: return SLEET_FAULT_SETUP;
    }
}

void sleet_refusals_note_taken(sleet_refusals *refusals, uint64_t rows) {
    const bool clears = rows > refusals->score / REFUSALS_FORGIVEN_PER_ROW;
    refusals->score = clears ? 0 : refusals->score - rows * REFUSALS_FORGIVEN_PER_ROW;
}

sleet_status sleet_refusals_note_refused(sleet_refusals *refusals, const char *reason,
                                         sleet_error *err) {
    const uint64_t limit = refusals->limit ? refusals->limit : SLEET_REFUSALS_DEFAULT;
    if (++refusals->score <= limit) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "nearly every row is refused, more than %" PRIu64
                           " of late, so the fault is taken to be the set-up's (if it is the "
                           "rows', raise `refusals_max`): %s",
                           limit, reason);
}

static sleet_duration pause_after(uint64_t failures) {
    sleet_duration pause = FIRST_PAUSE;
    while (--failures && pause < LONGEST_PAUSE) pause *= 2;
    return pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE;
}

sleet_duration sleet_outage_note(sleet_outage *outage, const sleet_context *ctx, const char *server,
                                 const char *cause) {
    const sleet_time now = clock_real_monotonic();
    const bool is_new = outage->failures++ == 0;
    if (is_new) outage->since = now;
    if (ctx) sleet_trouble_set(ctx, "waiting for %s: %s", server, cause);
    if (ctx) sleet_stall_set(ctx, true);
    if (ctx && (is_new || now - outage->logged_at >= REMINDER)) {
        sleet_log(ctx, SLEET_LOG_WARNING, "waiting for %s: %s", server, cause);
        outage->logged_at = now;
    }
    return pause_after(outage->failures);
}

void sleet_outage_end(sleet_outage *outage, const sleet_context *ctx, const char *server) {
    if (outage->failures && ctx) {
        sleet_trouble_clear(ctx);
        sleet_stall_set(ctx, false);
        sleet_log(ctx, SLEET_LOG_INFO, "%s is back", server);
    }
    *outage = (sleet_outage){0};
}
