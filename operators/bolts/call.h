/* One call of a user's function: the sleet_row that it is given, and the buffers behind that. */
#ifndef BOLTS_CALL_H
#define BOLTS_CALL_H

#include <sleet/bolts.h>

typedef struct row_call {
    sleet_row row; /* first, so that the calls on a row find the rest */
    sleet_value *in, *out;
    sleet_buffer *texts; /* of sleet_row_printf, for each of `out` */
    sleet_buffer spare_text;
    size_t read_count, write_count;
    struct keyed_task *keyed;   /* NULL in the other bolts */
    const char *misused, *need; /* a call that the bolt does not provide for, and what it lacks */
} row_call;

/* Its arrays are in the task's arena. Release it even if this fails. */
sleet_status call_open(sleet_context *ctx, row_call *call, size_t read_count, size_t write_count,
                       const void *config);
void call_release(row_call *call);

/* Notes that `function` needs what the bolt lacks, and returns the error. */
sleet_status call_refuse(row_call *call, const char *function, const char *need);

/* That error again, so that it fails the job even if the function ignored it; or SLEET_OK. */
sleet_status call_check_use(const row_call *call);

static inline bool call_sets_aside(sleet_status status) {
    return status == SLEET_NACK || status == SLEET_ERR_TYPE || status == SLEET_ERR_RANGE;
}

/* Words the reason for such a status, unless the function has. `reads` may be NULL. */
void call_explain(const row_call *call, sleet_status status, const sleet_fields *reads);

/* The error for a status that is neither SLEET_OK nor sets the tuple aside. */
sleet_status call_failure(const row_call *call, sleet_status status);

#endif
