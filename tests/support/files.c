#include "support/files.h"

#include "support/check.h"
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct scrap {
    struct scrap *next;
    max_align_t room[];
} scrap;

static scrap *scraps;
static const char *folder;

void *scratch_alloc(size_t size) {
    scrap *made = calloc(1, sizeof *made + size + 1);
    CHECK(made);
    made->next = scraps;
    scraps = made;
    return made->room;
}

const char *scratch_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = scratch_alloc(size);
    va_start(arguments, format);
    vsnprintf(text, size + 1, format, arguments);
    va_end(arguments);
    return text;
}

const char *scratch_path(const char *name) {
    if (!folder) {
        char pattern[] = "/tmp/sleet-test-XXXXXX";
        CHECK(mkdtemp(pattern));
        folder = scratch_printf("%s", pattern);
    }
    return scratch_printf("%s/%s", folder, name);
}

const char *scratch_file(const char *name, const char *text) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "w");
    CHECK(file);
    fputs(text, file);
    CHECK(fclose(file) == 0);
    return path;
}

char *read_file(const char *path, size_t *size) {
    struct stat about;
    if (stat(path, &about) != 0) fail_test(__FILE__, __LINE__, "there is no file %s", path);
    char *text = scratch_alloc((size_t)about.st_size);
    FILE *file = fopen(path, "r");
    CHECK(file);
    const size_t got = fread(text, 1, (size_t)about.st_size, file);
    fclose(file);
    if (size) *size = got;
    return text;
}

const char *shared_data(const char *name) {
    static const char data[] = SOURCE_DIR "/../shared/data";
    if (access(data, R_OK) != 0) skip_test("no ../shared/data");
    return scratch_printf("%s/%s", data, name);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk) {
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_clear(void) {
    if (folder) remove_tree(folder);
    folder = NULL;
    while (scraps) {
        scrap *next = scraps->next;
        free(scraps);
        scraps = next;
    }
}
