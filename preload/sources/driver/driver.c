#include "preload/sources/driver/driver.h"

#include <limits.h>
#include <stdio.h>

#include "preload/base/clock.h"
#include "preload/base/dynamic.h"
#include "preload/base/hot.h"
#include "preload/core/objects.h"
#include "preload/core/real.h"
#include "preload/record/journal.h"
#include "preload/record/rank.h"
#include "preload/sources/stopwatch/api.h"
#include "preload/sources/stopwatch/crowding.h"

#define DEVICE_NAME_BYTES 256

struct driver driver;
HOT_DATA _Atomic uint64_t driver_used_devices;

// Under WSL2 the functions lie in a second library, which libcuda.so.1 opens.
static const struct object *driver_object(const void *inside)
{
    const struct object *object = objects_at_address(inside);
    return object_source(object) == &driver_source ? object : objects_of_source(&driver_source);
}

struct function_search {
    const void *inside;
    const char *name;
    void *address;
};

static void function_find(void *context)
{
    struct function_search *search = context;
    const struct object *object = driver_object(search->inside);
    search->address = object ? dynamic_function(object->map, search->name) : NULL;
}

void *driver_function(const void *inside, const char *name)
{
    struct function_search search = {inside, name, NULL};
    objects_hold(function_find, &search);
    return search.address;
}

static uint32_t attribute_of(CUresult (*get)(int *, CUdevice_attribute, CUdevice), CUdevice device,
                             CUdevice_attribute which)
{
    int value = 0;
    get(&value, which, device);
    return (uint32_t)value;
}

static void device_record(const void *inside, int ordinal)
{
    CUresult (*get)(CUdevice *, int) = driver_function(inside, "cuDeviceGet");
    CUresult (*get_name)(char *, int, CUdevice) = driver_function(inside, "cuDeviceGetName");
    CUresult (*get_memory)(size_t *, CUdevice) = driver_function(inside, "cuDeviceTotalMem_v2");
    CUresult (*get_attribute)(int *, CUdevice_attribute, CUdevice) =
        driver_function(inside, "cuDeviceGetAttribute");
    CUdevice device;
    if (!get || !get_name || !get_memory || !get_attribute || get(&device, ordinal))
        return;

    char name[DEVICE_NAME_BYTES] = "";
    size_t memory_bytes = 0;
    get_name(name, sizeof name - 1, device);
    get_memory(&memory_bytes, device);
#define ATTRIBUTE(name) attribute_of(get_attribute, device, CU_DEVICE_ATTRIBUTE_##name)
    struct record_device record = {.ordinal = (uint64_t)ordinal,
                                   .name = bytes_of(name),
                                   .major = ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR),
                                   .minor = ATTRIBUTE(COMPUTE_CAPABILITY_MINOR),
                                   .multiprocessors = ATTRIBUTE(MULTIPROCESSOR_COUNT),
                                   .memory_bytes = memory_bytes,
                                   .threads = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR),
                                   .blocks = ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR),
                                   .registers = ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR),
                                   .shared_bytes = ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)};
    journal_lock();
    journal_add(RECORD_DEVICE, &record);
    journal_unlock();
}

void driver_pin(void)
{
    Dl_info info;
    if (driver.context_device && dladdr(driver.context_device, &info) &&
        !real_loader()->dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD))
        real_loader()->dlerror();
}

void driver_open(const void *inside)
{
    driver = (struct driver){
        .context_device = driver_function(inside, "cuCtxGetDevice"),
        .device_uuid = driver_function(inside, "cuDeviceGetUuid_v2"),
        .context_current = driver_function(inside, "cuCtxGetCurrent"),
        .function_name = driver_function(inside, "cuFuncGetName"),
        .function_module = driver_function(inside, "cuFuncGetModule"),
        .function_attribute = driver_function(inside, "cuFuncGetAttribute"),
        .kernel_name = driver_function(inside, "cuKernelGetName"),
        .kernel_library = driver_function(inside, "cuKernelGetLibrary"),
        .kernel_attribute = driver_function(inside, "cuKernelGetAttribute"),
        .kernel_function = driver_function(inside, "cuKernelGetFunction"),
        .pointer_attributes = driver_function(inside, "cuPointerGetAttributes"),
        .capture_info = driver_function(inside, "cuStreamGetCaptureInfo_v2"),
        .exchange_capture_mode = driver_function(inside, "cuThreadExchangeStreamCaptureMode"),
        .array_descriptor = driver_function(inside, "cuArray3DGetDescriptor_v2"),
        .graph_nodes = driver_function(inside, "cuGraphGetNodes"),
        .node_type = driver_function(inside, "cuGraphNodeGetType"),
        .node_child = driver_function(inside, "cuGraphChildGraphNodeGetGraph"),
        .node_kernel = driver_function(inside, "cuGraphKernelNodeGetParams_v2"),
    };
    if (!driver.node_kernel)
        driver.node_kernel = driver_function(inside, "cuGraphKernelNodeGetParams");
    stopwatch_api_open(driver_function, inside);
    crowding_open();
}

void driver_describe(const void *inside, uint64_t began_ns)
{
    CUresult (*get_version)(int *) = driver_function(inside, "cuDriverGetVersion");
    CUresult (*get_count)(int *) = driver_function(inside, "cuDeviceGetCount");
    int device_count = 0;
    if (get_version)
        get_version(&driver.version);
    if (get_count)
        get_count(&device_count);
    for (int ordinal = 0; ordinal < device_count; ordinal++)
        device_record(inside, ordinal);

    journal_lock();
    rank_variables_record();
    JOURNAL(cuda, .duration = clock_now_ns() - began_ns, .time = journal_time(clock_now_ns()),
            .driver = object_number(driver_object(inside)),
            .driver_version = (uint32_t)driver.version);
    journal_flush();
    journal_unlock();
}

COLD bool driver_current_device(CUdevice *device)
{
    if (!driver.context_device || driver.context_device(device) != CUDA_SUCCESS)
        return false;
    if ((unsigned)*device < DRIVER_MAX_DEVICES && !(driver_used_devices >> *device & 1))
        driver_used_devices |= UINT64_C(1) << *device;
    return true;
}
