#include "runtime/metrics/balance.h"

#include <inttypes.h>
#include <stdlib.h>

static bool matches(const metric *m, const char *component, const char *name) {
    return strcmp(m->name, name) == 0 && (!component || strcmp(m->component, component) == 0);
}

static sleet_status add_balances(sleet_report *report, const plan *p) {
    sleet_arena *arena = &report->account.arena;
    component_counts *counts = sleet_arena_alloc(arena, p->node_count, sizeof *counts);
    if (!counts) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < p->node_count; i++)
        counts[i] = counts_read(&report->account, p->nodes[i].name);
    balance_list list;
    SLEET_TRY(balances_make(p, counts, arena, &list));
    for (size_t i = 0; i < list.count; i++) /* the report outlives the plan */
        list.items[i].component = sleet_arena_text(arena, list.items[i].component);
    report->balances = list.items;
    report->balance_count = list.count;
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static sleet_status fill(sleet_report *report, const plan *p, const account *metrics) {
    report->mode = p->mode;
    for (size_t i = 0; i < p->node_count; i++)
        if (!account_metric(&report->account, p->nodes[i].name, "received", METRIC_COUNT))
            return SLEET_ERR_MEMORY;
    SLEET_TRY(account_merge(&report->account, metrics));
    return add_balances(report, p);
}

sleet_status report_new(const plan *p, const account *metrics, sleet_report **out) {
    sleet_report *report = calloc(1, sizeof *report);
    const sleet_status status = report ? fill(report, p, metrics) : SLEET_ERR_MEMORY;
    if (status == SLEET_OK)
        *out = report;
    else
        sleet_report_free(report);
    return status;
}

sleet_outcome sleet_report_outcome(const sleet_report *report) {
    return report->outcome;
}

sleet_mode sleet_report_mode(const sleet_report *report) {
    return report->mode;
}

uint32_t sleet_report_restarts(const sleet_report *report) {
    return report->restarts;
}

uint64_t sleet_report_counter(const sleet_report *report, const char *component, const char *name) {
    uint64_t total = 0;
    for (const metric *m = report->account.metrics; m; m = m->next)
        if (m->kind == METRIC_COUNT && matches(m, component, name)) total += m->count;
    return total;
}

double sleet_report_gauge(const sleet_report *report, const char *component, const char *name) {
    double total = 0;
    for (const metric *m = report->account.metrics; m; m = m->next) {
        if (!matches(m, component, name)) continue;
        if (m->kind == METRIC_GAUGE_SUM) total += m->gauge;
        if (m->kind == METRIC_GAUGE_MAX && m->gauge > total) total = m->gauge;
    }
    return total;
}

const char *sleet_report_first(const sleet_report *report, const char *component,
                               sleet_reason reason) {
    for (const metric *m = report->account.metrics; m; m = m->next)
        if (m->kind == METRIC_FIRST_TEXT && m->text &&
            matches(m, component, sleet_reason_name(reason)))
            return m->text;
    return NULL;
}

sleet_balance sleet_report_balance(const sleet_report *report, const char *component) {
    sleet_balance found = {0};
    for (size_t i = 0; i < report->balance_count; i++)
        if (strcmp(report->balances[i].component, component) == 0) found = report->balances[i];
    if (outcome_drains(report->outcome, report->mode)) balance_drain(&found);
    return found;
}

static void print_component(const sleet_report *report, const char *component, FILE *out) {
    fprintf(out, "%s:", component);
    bool any = false;
    for (const metric *m = report->account.metrics; m; m = m->next) {
        if (m->kind != METRIC_COUNT || !m->count || strcmp(m->component, component) != 0) continue;
        fprintf(out, "%s %s %" PRIu64, any ? "," : "", m->name, m->count);
        any = true;
    }
    fputs(any ? "\n" : " no tuples\n", out);
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++) {
        const char *first = sleet_report_first(report, component, (sleet_reason)reason);
        if (first) fprintf(out, "  first %s: %s\n", sleet_reason_name((sleet_reason)reason), first);
    }
}

void sleet_report_print(const sleet_report *report, FILE *out) {
    if (report->outcome == SLEET_NOT_RUN) return;
    /* Every component has this counter once, in the plan's order. */
    for (const metric *m = report->account.metrics; m; m = m->next)
        if (m->kind == METRIC_COUNT && matches(m, NULL, "received"))
            print_component(report, m->component, out);
    if (report->restarts) fprintf(out, "restarts: %" PRIu32 "\n", report->restarts);
}

void sleet_report_free(sleet_report *report) {
    if (!report) return;
    account_release(&report->account);
    free(report);
}
