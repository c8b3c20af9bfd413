/* The closing account: where every reading went. */
#ifndef INGEST_ACCOUNT_H
#define INGEST_ACCOUNT_H

#include "arguments.h"

/* Prints the account to standard error and writes any summary. Returns the exit code. */
int account_close(const arguments *args, const sleet_report *report);

#endif
