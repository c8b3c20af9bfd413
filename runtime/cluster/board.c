#include "runtime/cluster/board.h"

#include "runtime/storage/files.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static sleet_status failure(sleet_error *err) {
    return file_error(err, "share", "memory with a worker");
}

sleet_status board_create(board *b, const plan *p, sleet_error *err) {
    *b = (board){.fd = memfd_create("sleet-board", MFD_CLOEXEC)};
    const size_t bytes = sizeof *b->memory + p->task_count * sizeof *b->memory->run_flags;
    if (b->fd < 0 || ftruncate(b->fd, (off_t)bytes) != 0) return failure(err);
    return board_map(b, b->fd, err);
}

sleet_status board_map(board *b, int fd, sleet_error *err) {
    *b = (board){.fd = fd};
    struct stat about;
    if (fstat(fd, &about) != 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) return failure(err);
    void *memory = mmap(NULL, (size_t)about.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) return failure(err);
    *b = (board){fd, (size_t)about.st_size, memory};
    return SLEET_OK;
}

void board_release(board *b) {
    if (b->memory) munmap(b->memory, b->bytes);
    if (b->fd >= 0) close(b->fd);
}
