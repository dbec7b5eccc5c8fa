#include "tests/fuzz/scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_DIRECTORIES 8

static char directory[PATH_MAX / 2];

static int entry_remove(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    return remove(path);
}

const char *scratch_begin(void)
{
    static unsigned long inputs;
    if (inputs)
        nftw(directory, entry_remove, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    snprintf(directory, sizeof directory, "%s/input-%d-%lu", getenv("TMPDIR") ?: P_tmpdir, getpid(),
             ++inputs);
    if (mkdir(directory, 0700) != 0)
        abort();
    return directory;
}

const char *scratch_append(const char *name, const void *data, size_t size)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    for (char *slash = path + strlen(directory); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    close(fd);
    return path;
}

// The analyzer maps files. On the heap, AddressSanitizer sees a read just past the end.
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    (void)address, (void)protection, (void)flags;
    void *copy = malloc(size);
    if (pread(fd, copy, size, offset) != (ssize_t)size)
        abort();
    return copy;
}

int __wrap_munmap(void *copy, size_t size)
{
    (void)size;
    free(copy);
    return 0;
}
