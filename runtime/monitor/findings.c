#include "runtime/monitor/findings.h"

#include "runtime/monitor/wording.h"
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

/* Advice may name one setting, in backquotes. The program's flag for it takes its place. */
static const char *with_flag(view *v, const char *advice) {
    const char *open = advice ? strchr(advice, '`') : NULL;
    const char *close = open ? strchr(open + 1, '`') : NULL;
    if (!close || !v->plan->options.flag_for) return advice;
    char member[64];
    snprintf(member, sizeof member, "%.*s", (int)(close - open - 1), open + 1);
    const char *flag = v->plan->options.flag_for(member);
    if (!flag) return advice;
    return sleet_arena_printf(&v->arena, "%.*s`%s%s", (int)(open - advice), advice, flag, close);
}

void findings_add(view *v, finding found, const char *format, ...) {
    char text[2048], shown[sizeof text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    found.text = sleet_arena_text(&v->arena, sleet_printable(text, shown, sizeof shown));
    found.advice = with_flag(v, found.advice);

    finding **place = &v->findings;
    while (*place && (*place)->severity >= found.severity) place = &(*place)->next;
    found.next = *place;
    finding *added = found.text ? sleet_arena_copy(&v->arena, &found, sizeof found) : NULL;
    if (added) *place = added;
}

const char *findings_and_others(view *v, uint64_t count, const char *noun) {
    const char *text = count ? sleet_arena_printf(&v->arena, " and %" PRIu64 " other %s%s", count,
                                                  noun, plural_ending(count))
                             : NULL;
    return text ? text : "";
}
