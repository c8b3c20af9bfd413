#include "runtime/cli/command/commands.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char starter[] = {
#include "starter.inc"
};

/* The topology is named after the file, in characters that are safe in a C string. */
static void write_starter(FILE *file, const char *path) {
    static const char placeholder[] = "starter";
    const char *const gap = strstr(starter, placeholder);
    fwrite(starter, 1, (size_t)(gap - starter), file);
    for (const char *c = basename(path); strcmp(c, ".c") != 0; c++)
        fputc(isalnum((unsigned char)*c) || *c == '-' ? *c : '_', file);
    fputs(gap + strlen(placeholder), file);
}

int command_new(int argc, char *const argv[]) {
    (void)argc;
    const char *path = argv[1];
    FILE *file = fopen(path, "wx");
    if (!file && errno == EEXIST) errx(EXIT_WRONG_CALL, "\"%s\" exists; choose another name", path);
    if (!file) err(EXIT_FAILURE, "cannot create \"%s\"", path);

    write_starter(file, path);
    const bool failed = ferror(file);
    if (fclose(file) != 0 || failed) {
        warn("cannot write \"%s\"", path);
        remove(path);
        return EXIT_FAILURE;
    }
    warnx("wrote \"%s\"; start it with sleet run", path);
    return EXIT_SUCCESS;
}
