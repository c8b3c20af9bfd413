/* Small files that a user may have saved with an editor. */
#ifndef RUNTIME_TEXT_FILE_H
#define RUNTIME_TEXT_FILE_H

#include <stdio.h>
#include <string.h>

/* As fopen to read, but past any byte order mark. */
static inline FILE *text_file_open(const char *path) {
    static const char mark[] = "\xEF\xBB\xBF";
    char start[sizeof mark];
    FILE *file = fopen(path, "re");
    if (file && (!fgets(start, sizeof start, file) || strcmp(start, mark) != 0))
        fseek(file, 0, SEEK_SET);
    return file;
}

#endif
