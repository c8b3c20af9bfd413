/* What operators find by reading their input while they are planned; see sleet_declare_finding.
 *
 * Workers must plan with the same names, so they inherit all findings in one variable of the
 * environment. Each finding there is a tag made from its question, the number of names, and each
 * name after its size. */
#include "runtime/plan/context.h"

#include <inttypes.h>
#include <stdlib.h>

#define FINDINGS_VARIABLE "SLEET_FINDINGS"

static const char *tag_of(sleet_context *ctx, const char *question) {
    return sleet_arena_printf(ctx->arena, "<%016" PRIx64 ">",
                              sleet_values_hash(SLEET_VALUES(sleet_text(question))));
}

sleet_status sleet_declare_finding(sleet_context *ctx, const char *question,
                                   const sleet_fields *names) {
    sleet_buffer *all = ctx->plan->options.findings;
    const char *tag = tag_of(ctx, question);
    if (!all || !tag) return tag ? SLEET_OK : SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_buffer_printf(all, "%s%s%zu", all->size ? "" : FINDINGS_VARIABLE "=", tag,
                                  names->count));
    for (size_t i = 0; i < names->count; i++)
        SLEET_TRY(sleet_buffer_printf(all, " %zu:%s", strlen(names->names[i]), names->names[i]));
    return SLEET_OK;
}

const sleet_fields *sleet_finding(sleet_context *ctx, const char *question) {
    const sleet_buffer *own = ctx->plan->options.findings;
    const char *all = own && own->size ? own->data : getenv(FINDINGS_VARIABLE);
    const char *tag = tag_of(ctx, question);
    char *at = all && tag ? strstr(all, tag) : NULL;
    if (!at) return NULL;
    const size_t count = strtoul(at + strlen(tag), &at, 10);
    const char **names = sleet_arena_alloc(ctx->arena, count, sizeof *names);
    for (size_t i = 0; names && i < count; i++) {
        const size_t size = strtoul(at, &at, 10);
        if (*at++ != ':' || strnlen(at, size) < size) return NULL;
        names[i] = sleet_arena_printf(ctx->arena, "%.*s", (int)size, at);
        at += size;
    }
    const sleet_fields found = {names, count};
    return ctx->arena->exhausted ? NULL : sleet_arena_copy(ctx->arena, &found, sizeof found);
}
