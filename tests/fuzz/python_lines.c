// CPython's line tables, in each of their formats.
#include "preload/stack/python/lines.h"
#include "tests/fuzz/scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (enum line_format format = LINES_LNOTAB; format <= LINES_LOCATIONS; format++) {
        lines_find(format, data, size, 1, (uint32_t)size);
        lines_find(format, data, size, UINT32_MAX, UINT32_MAX);
    }
    return 0;
}
