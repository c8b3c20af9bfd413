/* Rates and rhythms, over more time than a test of a real job can wait for. */
#include "runtime/metrics/rhythm.h"
#include "runtime/worker/meter.h"
#include "support/check.h"

#include <math.h>

static const sleet_duration report_period = SLEET_MILLIS(250);

static void bursts_give_a_steady_rate_until_they_stop(void) {
    static const sleet_duration periods[] = {SLEET_MILLIS(250), SLEET_SECONDS(5),
                                             SLEET_MINUTES(15)};
    for (size_t i = 0; i < sizeof periods / sizeof *periods; i++) {
        const sleet_duration period = periods[i];
        const double rate = 10 * (double)SLEET_SECONDS(1) / (double)period;
        meter m = {0};
        double total = 0;
        sleet_time now = report_period;
        meter_read(&m, 0, total);
        for (; now < 40 * period; now += report_period) {
            if ((now - report_period) % period == 0) total += total > 0 ? 10 : 5000; /* a backlog */
            const double shown = meter_read(&m, now, total);
            if (now > period) CHECK(fabs(shown - rate) < rate / 100);
        }
        CHECK(meter_read(&m, now + time_max(3 * period, SLEET_SECONDS(2)), total) == 0);
    }
}

static void one_outage_does_not_hide_the_next(void) {
    rhythm r = {0};
    for (int i = 0; i < 5; i++) rhythm_note_pause(&r, SLEET_SECONDS(5));
    CHECK_INT(silence_limit(r.usual), SLEET_SECONDS(15));
    for (int day = 0; day < 3; day++) {
        rhythm_note_pause(&r, SLEET_HOURS(6));
        CHECK_INT(silence_limit(r.usual), SLEET_SECONDS(15));
        for (int i = 0; i < 18 * 720; i++) rhythm_note_pause(&r, SLEET_SECONDS(5));
    }
}

static void long_bursts_do_not_make_their_pauses_overdue(void) {
    rhythm r = {0};
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 30; i++) rhythm_note_pause(&r, SLEET_SECONDS(1));
        if (round >= 2) CHECK(silence_limit(r.usual) > SLEET_MINUTES(5));
        rhythm_note_pause(&r, SLEET_MINUTES(5));
    }
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(bursts_give_a_steady_rate_until_they_stop),
        TEST(one_outage_does_not_hide_the_next),
        TEST(long_bursts_do_not_make_their_pauses_overdue),
    };
    return RUN_SUITE("meter", cases, argc, argv);
}
