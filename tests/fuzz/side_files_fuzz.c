/* The files that a job reads beside its input. The first byte picks one of: a file of flags, one of
 * rejects, a table of devices, and a time zone. */
#include "fuzz/fuzz.h"
#include "operators/formats/time/zone.h"
#include "operators/program/reject_file.h"

#include <sleet/sleet.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_flags(const char *path) {
    sleet_command_line line;
    sleet_error err;
    char program[] = "fuzz", flag[64];
    snprintf(flag, sizeof flag, "--config=%s", path);
    if (sleet_command_line_read(2, (char *[]){program, flag, NULL}, &line, &err) == SLEET_OK)
        for (int i = 1; i < line.argc; i++) REQUIRE(line.argv[i][0] == '-' && line.lines[i] > 0);
    sleet_command_line_release(&line);
}

static void read_rejects(const char *path) {
    const sleet_schema schema = {.fields = SLEET_FIELDS("device", "ts", "value"), .time_field = 1};
    sleet_arena arena = {0};
    reject_file file;
    sleet_error err;
    const bool is_read = reject_file_read(path, &arena, &file, &err) == SLEET_OK;
    for (size_t i = 0; is_read && i < file.count; i++) {
        sleet_value values[3];
        if (!kept_reject_values(&file.items[i], &schema, &arena, values))
            REQUIRE(values[1].type == SLEET_TIME);
    }
    sleet_arena_release(&arena);
}

/* The call is cancelled from the start, or the store would wait for the file's writer to finish. */
static void read_devices(const char *path) {
    const int cancelled = eventfd(1, 0);
    const sleet_store_call call = {
        .config = &(sleet_csv_store_config){.path = path},
        .connection = calloc(1, sleet_csv_store.connection_size),
        .key = SLEET_FIELDS("k"),
        .deadline = sleet_deadline_after(SLEET_MINUTES(1), cancelled),
        .err = &(sleet_error){.message = ""},
    };
    sleet_arena arena = {0};
    const sleet_fields *columns;
    if (sleet_csv_store.connect(&call) == SLEET_OK &&
        sleet_csv_store.describe(&call, &arena, &columns) == SLEET_OK)
        REQUIRE(!sleet_fields_contains(columns, "k"));
    sleet_csv_store.disconnect(call.connection);
    sleet_arena_release(&arena);
    free(call.connection);
    close(cancelled);
}

static void read_zone(const char *path) {
    zone place = {0};
    fold_place fold;
    setenv("TZDIR", "/", 1);
    if (zone_load(&place, path + 1, NULL) == SLEET_OK)
        for (int64_t local = -3000000000; local < 9000000000; local += 500000000)
            zone_to_utc(&place, local, SLEET_TIME_MIN, false, &fold);
    zone_release(&place);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const readers[])(const char *) = {read_flags, read_rejects, read_devices,
                                                    read_zone};
    if (!size) return 0;
    const int fd = memfd_create("fuzz", 0);
    REQUIRE(write(fd, data + 1, size - 1) >= 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    readers[data[0] % 4](path);
    close(fd);
    return 0;
}
