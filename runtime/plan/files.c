#include "runtime/plan/stages.h"

#include <sys/stat.h>

static bool reads_file(const plan_node *node, const struct stat *file) {
    for (size_t i = 0; i < sleet_fields_count(node->files_read); i++) {
        struct stat read;
        if (stat(node->files_read->names[i], &read) == 0 && read.st_dev == file->st_dev &&
            read.st_ino == file->st_ino)
            return true;
    }
    return false;
}

sleet_status plan_check_files(const plan *p, sleet_error *err) {
    const plan_node *const end = p->nodes + p->node_count;
    for (const plan_node *writer = p->nodes; writer < end; writer++) {
        struct stat file;
        if (!writer->file_written || stat(writer->file_written, &file) != 0 ||
            !S_ISREG(file.st_mode))
            continue;
        for (const plan_node *reader = p->nodes; reader < end; reader++)
            if (reads_file(reader, &file))
                return node_error(writer, err, SLEET_ERR_INVALID,
                                  "%s is also an input, of \"%s\"; write to another file",
                                  writer->file_written, reader->name);
    }
    return SLEET_OK;
}
