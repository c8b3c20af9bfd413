/* The closing account: where every reading went. */
#ifndef INGEST_ACCOUNT_H
#define INGEST_ACCOUNT_H

#include "call.h"

/* The names of the components that the account asks about. */
#define READER_OF_SERIES "read %s"
#define JOIN "join"
#define DEVICES "devices"
#define OUT "out"

/* Prints the account to standard error and writes any summary. Returns the exit code. */
int account_close(const call *asked, const sleet_report *report);

#endif
