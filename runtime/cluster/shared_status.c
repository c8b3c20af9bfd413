#include "runtime/cluster/shared_status.h"

#include "runtime/storage/files.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static sleet_status failure(sleet_error *err) {
    return file_error(err, "share", "memory with a worker");
}

sleet_status shared_status_create(shared_status *s, const plan *p, sleet_error *err) {
    *s = (shared_status){.fd = memfd_create("sleet-status", MFD_CLOEXEC)};
    const size_t bytes = sizeof *s->memory + p->task_count * sizeof *s->memory->run_flags;
    if (s->fd < 0 || ftruncate(s->fd, (off_t)bytes) != 0) return failure(err);
    return shared_status_map(s, s->fd, err);
}

sleet_status shared_status_map(shared_status *s, int fd, sleet_error *err) {
    *s = (shared_status){.fd = fd};
    struct stat about;
    if (fstat(fd, &about) != 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) return failure(err);
    void *memory = mmap(NULL, (size_t)about.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) return failure(err);
    *s = (shared_status){fd, (size_t)about.st_size, memory};
    return SLEET_OK;
}

void shared_status_release(shared_status *s) {
    if (s->memory) munmap(s->memory, s->bytes);
    if (s->fd >= 0) close(s->fd);
}
