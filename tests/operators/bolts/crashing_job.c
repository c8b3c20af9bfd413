/* in.csv -> copy -> out.csv, where the function aborts on the value -1 and faults on -2. The
 * environment's BOLT is "keyed", which sorts the file, or "blocking". */
#include <sleet/sleet.h>

#include <stdlib.h>
#include <sys/mman.h>

static sleet_status copy(sleet_row *row) {
    if (row->in[0].i64 == -1) abort();
    if (row->in[0].i64 == -2)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    row->out[0] = row->in[0];
    return SLEET_OK;
}

#define COPY .name = "copy", SLEET_FROM("in")
#define VALUE .reads = SLEET_FIELDS("value"), .writes = SLEET_FIELDS("copy")

int main(int argc, char **argv) {
    const char *bolt = getenv("BOLT");
    const sleet_component keyed = {
        COPY, SLEET_KEYED(.key = SLEET_FIELDS("device"), VALUE, .state_size = 1, .process = copy)};
    const sleet_component blocking = {COPY, SLEET_BLOCKING_MAP(VALUE, .threads = 4, .apply = copy)};
    const sleet_topology topology = {
        .name = "crashing",
        .components = SLEET_COMPONENTS(
            {.name = "in", SLEET_FILE_SPOUT(.path = "in.csv", .time = "ts")},
            bolt && strcmp(bolt, "keyed") == 0 ? keyed : blocking,
            {.name = "out", SLEET_FROM("copy"), SLEET_FILE_SINK(.path = "out.csv")}),
    };
    return sleet_main(&topology, argc, argv);
}
