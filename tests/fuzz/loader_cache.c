// ld.so.cache.
#include "analyzer/system/disk.h"
#include "analyzer/system/glibc.h"
#include "tests/fuzz/scratch.h"

static struct mapping input;

struct mapping __wrap_disk_map(const char *path)
{
    (void)path;
    return (struct mapping){memory_copy(input.data, input.size), input.size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *subdirectories[] = {"glibc-hwcaps/x86-64-v3", "tls"};
    const struct glibc glibc = {.subdirectories = {subdirectories, COUNT_OF(subdirectories), 0}};
    input = (struct mapping){data, size};
    machine_cached(machine_here(), &glibc, "libseed.so.1");
    return 0;
}
