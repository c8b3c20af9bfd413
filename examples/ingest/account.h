/* The closing account: where every reading went. */
#ifndef INGEST_ACCOUNT_H
#define INGEST_ACCOUNT_H

#include "arguments.h"

/* The names of the components that the account asks about. */
#define READER_OF_SERIES "read %s"
#define JOIN "join"
#define DEVICES "devices"

/* The sinks are "out", "out 2" and so on. Checkpoints know components by name. */
typedef struct out_name {
    char text[32];
} out_name;
out_name name_of_out(size_t index);

/* Prints the account to standard error and writes any summary. Returns the exit code. */
int account_close(const arguments *args, const sleet_report *report);

#endif
