#include "runtime/worker/worker.h"

#include <signal.h>

/* A probe lasts this long after its last find, so that a device that keeps sending the same fault
 * does not cost a restart each time. */
static const sleet_duration probe_time = SLEET_MINUTES(1);

static uint32_t site_of(const task *t) {
    return (uint32_t)(t->node - t->worker->plan->nodes) + 1;
}

static volatile probe_note *note_of(const task *t) {
    return &t->bolt.probe.quarantine->notes[t->worker->peers->self];
}

/* It is odd, and so never 0, which stands for no row. */
static uint64_t fingerprint_of(const task *t, sleet_values row) {
    return (sleet_values_hash(row) + site_of(t) * 2ULL) | 1;
}

void bolt_join_quarantine(task *t, quarantine *q) {
    t->bolt.probe = (bolt_probe){q, quarantine_probes(q, site_of(t)), .until = probe_time};
}

void probe_prolong(task *t) {
    t->bolt.probe.until = t->schedule.free_time + probe_time;
}

sleet_status probe_ask(const task *t, sleet_status status) {
    if (!t->bolt.probe.quarantine) return status;
    note_of(t)->wanted = site_of(t);
    return SLEET_ERR_WORKER;
}

/* On the worker's thread */

bool sleet_probe_take_over(sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return false;
    ctx->task->bolt.probe.taken_over = true;
    return ctx->task->bolt.probe.is_on;
}

bool sleet_probe_begin(sleet_context *ctx, sleet_values row) {
    if (TOO_EARLY(ctx) || !ctx->task->bolt.probe.is_on) return true;
    task *t = ctx->task;
    bolt_probe *p = &t->bolt.probe;
    const uint64_t fingerprint = fingerprint_of(t, row);
    if (!quarantine_holds(p->quarantine, fingerprint)) {
        note_of(t)->in_hand = (probed_row){fingerprint, p->streak};
        return true;
    }
    p->streak += fingerprint != p->last_poison;
    p->last_poison = fingerprint;
    probe_prolong(t);
    sleet_fail(ctx, SLEET_ERR_WORKER, "it crashed or hung its worker each time");
    return false;
}

void sleet_probe_end(sleet_context *ctx) {
    if (TOO_EARLY(ctx) || !ctx->task->bolt.probe.is_on) return;
    note_of(ctx->task)->in_hand.fingerprint = 0;
    ctx->task->bolt.probe.streak = 0;
}

/* On helper threads. Many rows are in hand at once there, beside whatever the worker's thread does.
 * Only the thread that crashes knows which was at fault, so it writes the note as it dies. */

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
enum { CRASH_SIGNAL_COUNT = sizeof crash_signals / sizeof *crash_signals };

static struct sigaction earlier_actions[CRASH_SIGNAL_COUNT];

static _Thread_local struct {
    volatile probe_note *note; /* NULL between rows */
    uint32_t site;
    probed_row row;
    bool hears_crashes;
} helper;

static void note_crash(int signal_number, siginfo_t *info, void *context) {
    (void)context;
    if (helper.note && !atomic_exchange(&helper.note->helper_site, helper.site))
        helper.note->in_helper = helper.row;
    for (size_t i = 0; i < CRASH_SIGNAL_COUNT; i++)
        sigaction(crash_signals[i], &earlier_actions[i], NULL);
    /* A faulting instruction runs again, so that a core or a sanitizer shows the real place. */
    if (info->si_code <= 0 || signal_number == SIGTRAP) raise(signal_number);
}

static void catch_crashes(void) {
    const struct sigaction action = {.sa_sigaction = note_crash,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < CRASH_SIGNAL_COUNT; i++)
        sigaction(crash_signals[i], &action, &earlier_actions[i]);
}

/* A helper thread starts with all signals blocked, and a blocked fault kills with no handler. */
static void hear_crashes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_crashes);
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < CRASH_SIGNAL_COUNT; i++) sigaddset(&signals, crash_signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    helper.hears_crashes = true;
}

void sleet_probe_hold(const sleet_context *ctx, const sleet_hold *hold) {
    helper.note = NULL;
    if (!hold || !ctx->task->bolt.probe.quarantine) return;
    if (!helper.hears_crashes) hear_crashes();
    const task *t = ctx->task;
    helper.site = site_of(t);
    helper.row = (probed_row){fingerprint_of(t, sleet_tuple_values(&hold->tuple)), hold->streak};
    helper.note = note_of(t);
}
