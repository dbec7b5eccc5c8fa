// What CUPTI costs on its own: a library for CUDA_INJECTION64_PATH that asks for the device's
// records and throws them away.
#include <cstdlib>
#include <cupti.h>

constexpr size_t BUFFER_BYTES = 1 << 20;

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = static_cast<uint8_t *>(malloc(BUFFER_BYTES));
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void take_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t)
{
    free(buffer);
}

extern "C" int InitializeInjection()
{
    if (cuptiActivityRegisterCallbacks(give_buffer, take_buffer) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET))
        abort(); // a baseline that recorded nothing would pass for a cheap one
    return 1;
}
