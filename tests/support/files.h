/* Files for tests. What these return, and the scratch folder itself, lasts until the test ends. */
#ifndef TESTS_FILES_H
#define TESTS_FILES_H

#include <sleet/status.h>
#include <stddef.h>

/* Zeroed memory, with one more zero byte after it. */
void *scratch_alloc(size_t size);

const char *scratch_printf(const char *format, ...) SLEET_PRINTF(1, 2)
    __attribute__((returns_nonnull));

/* A path in a folder that is new for each test. */
const char *scratch_path(const char *name);

/* Writes `text` to scratch_path(name), and returns that path. */
const char *scratch_file(const char *name, const char *text);

/* The whole file, with a NUL after it. `size` may be NULL. */
char *read_file(const char *path, size_t *size);

/* A path under the folder of outside data, ../shared/data. Skips the test where that is absent. */
const char *shared_data(const char *name);

/* Removes a file, or a folder with all in it. */
void remove_tree(const char *path);

void scratch_clear(void);

#endif
