/* The library's messages name settings as a C program writes them. These calls add the flags. */
#ifndef INGEST_HINTS_H
#define INGEST_HINTS_H

#include <stdio.h>

/* The flag that sets this member of a config, or NULL. */
const char *hints_flag_for(const char *member);

/* Prints a message of the library's as a line, with the flag after each setting that it names. */
void hints_print_message(const char *prefix, const char *message, FILE *out);

#endif
