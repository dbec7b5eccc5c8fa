// Launches kernels on the fake driver from several threads, numbering them in their grids, and
// loads a library now and then. It counts what has returned in a file that outlives it.
// usage: launcher PROGRESS_FILE THREADS LAUNCHES_EACH
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "cases.h"

#define LAUNCHES_PER_LOAD 1000

void client_run(const char *script);

static struct progress {
    volatile int64_t launches;
    volatile int64_t loads;
} * progress;
static long launches_each;

static void *launches_run(void *number)
{
    struct progress *own = &progress[(size_t)number];
    char script[64];
    for (long i = 1; i <= launches_each; i++) {
        snprintf(script, sizeof script, "shape %ld %zu; launch numbered", i, (size_t)number + 1);
        client_run(script);
        own->launches = i;
        if (i % LAUNCHES_PER_LOAD == 0) {
            plain_cycle((size_t)own->loads);
            own->loads = i / LAUNCHES_PER_LOAD;
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc == 4, "three arguments");
    size_t threads = (size_t)number_of(argv[2]);
    size_t size = threads * sizeof *progress;
    launches_each = number_of(argv[3]);
    int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
    require(fd >= 0 && ftruncate(fd, (off_t)size) == 0, argv[1]);
    progress = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(progress != MAP_FAILED, "mmap");
    puts("started");
    fflush(stdout);
    client_run("load numbered 1");
    threads_run(threads, launches_run);
    return 0;
}
