// The CUDA fat binaries in an ELF file.
#include "analyzer/system/gpu_code.h"
#include "tests/fuzz/scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scratch_begin();
    machine_gpu_code(machine_here(), scratch_append("library.so", data, size));
    return 0;
}
