#include "runtime/storage/change.h"

#include "runtime/log.h"
#include "runtime/plan/context.h"
#include "runtime/storage/files.h"
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

/* Comparing one component */

static bool is_named(const plan_setting *setting, const char *name) {
    return strcmp(setting->name, name) == 0;
}

static bool is_list(const char *value) {
    return *value == '\n';
}

/* The first item of the list `then` that `now` lacks, or no text; see sleet_declare_list. */
static sleet_str lost_item(const char *then, const char *now) {
    for (const char *end; (end = strchr(then + 1, '\n')); then = end)
        if (!memmem(now, strlen(now), then, (size_t)(end + 1 - then)))
            return (sleet_str){then + 1, (size_t)(end - then - 1)};
    return (sleet_str){0};
}

static sleet_status compare_setting(const plan_setting *then, const plan_setting *now,
                                    sleet_error *why) {
    if (is_list(then->value) != is_list(now->value) || now->oldest) return SLEET_OK;
    if (is_list(then->value)) {
        const sleet_str lost = lost_item(then->value, now->value);
        return lost.data ? sleet_error_set(why, SLEET_ERR_STATE, "\"%s\" has lost %.*s from its %s",
                                           now->component, (int)lost.size, lost.data, now->name)
                         : SLEET_OK;
    }
    if (strcmp(then->value, now->value) == 0) return SLEET_OK;
    return sleet_error_set(why, SLEET_ERR_STATE, "\"%s\" had %s %s, and now has %s", now->component,
                           now->name, then->value, now->value);
}

/* Whether two descriptions of inputs are grouped by the same fields; see describe_inputs in
 * signature.c. Saved records lie in the key groups of those fields. Apart from that, inputs may
 * come, go and gain fields. */
static bool keeps_grouping(const char *then, const char *now) {
    static const char by[] = ") by (";
    const char *key = strstr(then, by);
    if (!key) return !strstr(now, by);
    return memmem(now, strlen(now), key, strcspn(key + 1, ")") + 2) != NULL;
}

static bool is_migrated(const plan *p, const manifest *m, const char *component) {
    const plan_setting *then = setting_find(m->settings, component, SETTING_LAYOUT);
    const plan_setting *now = setting_find(p->settings, component, SETTING_LAYOUT);
    return then && now && strcmp(then->value, now->value) != 0;
}

/* SLEET_ERR_STATE, with the reason, if the component does not take over its saved state. */
static sleet_status compare_component(const plan *p, const manifest *m, const char *component,
                                      sleet_error *why) {
    const plan_node *node = plan_find(p, component);
    if (!node) return sleet_error_set(why, SLEET_ERR_STATE, "\"%s\" is removed", component);
    if (!setting_find(m->settings, component, SETTING_OPERATOR)) return SLEET_OK;
    if (!node->type->save)
        return sleet_error_set(why, SLEET_ERR_STATE, "\"%s\" no longer saves state", component);

    for (const plan_setting *now = p->settings; now; now = now->next) {
        const plan_setting *then = strcmp(now->component, component) == 0
                                       ? setting_find(m->settings, component, now->name)
                                       : NULL;
        /* The records of an older layout may know their inputs only by position. */
        if (then && !(is_named(now, SETTING_INPUTS) && keeps_grouping(then->value, now->value) &&
                      !is_migrated(p, m, component)))
            SLEET_TRY(compare_setting(then, now, why));
    }
    return SLEET_OK;
}

/* Whether it may have rows that are neither in an output nor still to be read from a source. */
static bool is_undrained(const manifest *m, const char *component) {
    return !m->finished && setting_find(m->settings, component, SETTING_OPERATOR) &&
           !setting_find(m->settings, component, SETTING_DRAINED);
}

/* Comparing the job */

static sleet_status refuse(const plan *p, const char *cause, const char *way_out,
                           sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_STATE,
                           "the checkpoint in %s does not fit this job: %s; %s", p->options.state,
                           cause, way_out);
}

static sleet_status check_layouts(const plan *p, const manifest *m, sleet_error *err) {
    for (const plan_setting *now = p->settings; now; now = now->next) {
        const plan_setting *then = setting_find(m->settings, now->component, SETTING_LAYOUT);
        if (!now->oldest || !then || compare_component(p, m, now->component, NULL) != SLEET_OK)
            continue;
        const unsigned long version = strtoul(then->value, NULL, 10);
        if (version >= now->oldest && version <= strtoul(now->value, NULL, 10)) continue;
        sleet_error cause;
        sleet_error_set(&cause, SLEET_ERR_STATE, "\"%s\" had layout %s, and now has %s",
                        now->component, then->value, now->value);
        return refuse(p, cause.message, "run the version of the program that made it", err);
    }
    return SLEET_OK;
}

/* A job that keeps none of its sources has more likely been given another job's folder. */
static sleet_status check_sources(const plan *p, const manifest *m, sleet_error *err) {
    const char *lost = NULL;
    for (const plan_setting *then = m->settings; then; then = then->next) {
        if (!is_named(then, SETTING_INPUTS) || strcmp(then->value, "none") != 0) continue;
        if (plan_find(p, then->component) ||
            setting_find(m->settings, then->component, SETTING_DRAINED))
            return SLEET_OK;
        lost = then->component;
    }
    if (!lost) return SLEET_OK;
    sleet_error cause;
    sleet_error_set(&cause, SLEET_ERR_STATE,
                    "it has none of this job's sources, but one called \"%s\"", lost);
    return refuse(p, cause.message,
                  "give each job a state folder of its own, or first run the old one with --drain",
                  err);
}

sleet_status change_list_undrained(const plan *p, const manifest *m, sleet_arena *arena,
                                   sleet_fields *out, sleet_error *err) {
    *out = (sleet_fields){0};
    if (!m->number) return SLEET_OK;
    SLEET_TRY(check_layouts(p, m, err));
    SLEET_TRY(check_sources(p, m, err));
    if (p->options.no_drain) return SLEET_OK;

    size_t most = 0;
    for (const plan_setting *then = m->settings; then; then = then->next) most++;
    const char **names = sleet_arena_alloc(arena, most, sizeof *names);
    out->names = names;
    for (const plan_setting *then = m->settings; names && then; then = then->next)
        if (is_named(then, SETTING_INPUTS) && is_undrained(m, then->component) &&
            compare_component(p, m, then->component, NULL) != SLEET_OK)
            names[out->count++] = sleet_arena_text(arena, then->component);
    return arena->exhausted ? sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory") : SLEET_OK;
}

sleet_status change_check(const plan *p, const manifest *m, sleet_error *err) {
    sleet_arena arena = {0};
    sleet_fields undrained;
    sleet_status status = change_list_undrained(p, m, &arena, &undrained, err);
    if (status == SLEET_OK && undrained.count) {
        sleet_error cause;
        compare_component(p, m, undrained.names[0], &cause);
        status = refuse(p, cause.message,
                        "so that its open rows are not lost, run the job once more as it was, with "
                        "--drain. `sleet stop --drain` does the same for a running job",
                        err);
    }
    sleet_arena_release(&arena);
    return status;
}

/* Changing the folder */

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *where) {
    (void)about, (void)kind, (void)where;
    return remove(path);
}

static sleet_status remove_files(state_folder *f, const char *component, sleet_error *err) {
    enum { OPEN_FOLDERS_MAX = 8 };
    const char *path =
        state_folder_files(f->plan->options.state, component, &f->current.account.arena);
    if (!path) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT)
        return SLEET_OK;
    return file_error(err, "remove", path);
}

/* Puts a setting at *end, and returns the list's new end. */
static plan_setting **append(state_folder *f, plan_setting **end, plan_setting added) {
    added.next = NULL;
    *end = sleet_arena_copy(&f->current.account.arena, &added, sizeof added);
    return *end ? &(*end)->next : end;
}

static sleet_status restate(state_folder *f, const plan_setting *settings, sleet_error *err) {
    if (!f->current.account.arena.exhausted) return state_folder_restate(f, settings, err);
    return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
}

sleet_status change_apply(state_folder *f, sleet_error *err) {
    const plan *p = f->plan;
    const manifest *m = &f->current;
    if (!m->number) return SLEET_OK;
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (!manifest_has(m, node))
            log_runtime(&p->options, SLEET_LOG_INFO, "\"%s\" is new, and starts empty", node->name);

    plan_setting *kept = NULL, **end = &kept;
    bool has_changed = false;
    for (const plan_setting *then = m->settings; then; then = then->next) {
        sleet_error why;
        const bool is_dropped = compare_component(p, m, then->component, &why) != SLEET_OK;
        if (is_dropped && is_named(then, SETTING_INPUTS)) {
            const bool loses = is_undrained(m, then->component);
            log_runtime(&p->options, loses ? SLEET_LOG_WARNING : SLEET_LOG_INFO, "%s%s%s",
                        why.message, plan_find(p, then->component) ? "; it starts empty" : "",
                        loses ? ", and any open rows that it had are lost" : "");
            SLEET_TRY(remove_files(f, then->component, err));
        }
        if (is_dropped || is_named(then, SETTING_DRAINED))
            has_changed = true;
        else
            end = append(f, end, *then);
    }
    return has_changed ? restate(f, kept, err) : SLEET_OK;
}

sleet_status change_mark_drained(state_folder *f, const sleet_fields *components,
                                 sleet_error *err) {
    plan_setting *marked = NULL, **end = &marked;
    for (const plan_setting *then = f->current.settings; then; then = then->next) {
        end = append(f, end, *then);
        if (is_named(then, SETTING_INPUTS) &&
            (!components || sleet_fields_contains(components, then->component)))
            end = append(f, end, (plan_setting){then->component, SETTING_DRAINED, .value = "yes"});
    }
    return restate(f, marked, err);
}

/* What operators ask of the checkpoint */

/* manifest_release is due whatever it returns. */
static bool read_checkpoint(const sleet_context *ctx, manifest *out) {
    const char *state = ctx->plan->options.state;
    *out = (manifest){0};
    return state && manifest_read(state, out, NULL) == SLEET_OK && out->number;
}

bool sleet_job_resumes(const sleet_context *ctx) {
    manifest m;
    const bool resumes = read_checkpoint(ctx, &m);
    manifest_release(&m);
    return resumes;
}

const char *sleet_saved_setting(sleet_context *ctx, const char *name) {
    manifest m;
    const plan_setting *saved =
        read_checkpoint(ctx, &m) ? setting_find(m.settings, ctx->node->name, name) : NULL;
    const char *value = saved ? sleet_arena_text(ctx->arena, saved->value) : NULL;
    manifest_release(&m);
    return value;
}
