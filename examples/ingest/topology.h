/* The topology that sleet-ingest's flags stand for. */
#ifndef INGEST_TOPOLOGY_H
#define INGEST_TOPOLOGY_H

#include "arguments.h"

/* The names of the components that the account asks about. */
#define JOIN "join"
#define DEVICES "devices"

/* The sinks are "out", "out 2" and so on. Checkpoints know components by name. */
typedef struct out_name {
    char text[32];
} out_name;
out_name name_of_out(size_t index);

/* The readers of a series are "read NAME", "read NAME 2" and so on. NULL when memory is out. */
const char *name_of_reader(const series *source, size_t index, sleet_arena *arena);

/* Adds all but the sinks, and names the component that has the rows. */
sleet_status topology_add_rows(sleet_builder *builder, arguments *args, const char **rows,
                               sleet_error *err);

/* Adds a sink for each --out. */
sleet_status topology_add_outs(sleet_builder *builder, arguments *args, const char *rows,
                               sleet_error *err);

/* Prints a topology of these calls as a program for `sleet run`. */
sleet_status topology_print_c(const sleet_topology *topology, const arguments *args, FILE *out);

/* Prints the first rows that the flags give, if all series are files. */
sleet_status topology_preview(arguments *args, sleet_error *err);

#endif
