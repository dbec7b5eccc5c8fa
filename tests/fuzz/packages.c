// The lists of files that pip and conda keep.
#include "analyzer/system/packages.h"
#include "tests/fuzz/scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scratch_begin();
    scratch_append("conda-meta/seed-1.0-0.json", data, size);
    scratch_append("site-packages/seed-1.0.dist-info/RECORD", data, size);
    const char *path = scratch_append("site-packages/libseed.so", "", 0);
    free(package_label(machine_package(machine_here(), path)));
    return 0;
}
