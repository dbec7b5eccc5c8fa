// The verbs that call the driver. Each thread has its own kernels, streams and graphs.
#include <cudaProfiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"

#define MAX_SLOTS 16
#define DEFAULT_DURATION_NS 1000
#define DEFAULT_BYTES 4096
// The fake driver reads an address's kind of memory from its top byte.
#define DEVICE_ADDRESS ((CUdeviceptr)3 << 56)
#define PEER_ADDRESS (DEVICE_ADDRESS | (CUdeviceptr)1 << 55)
#define PINNED_ADDRESS ((void *)((CUdeviceptr)2 << 56))

struct kernel {
    struct kernel *next;
    char *name;
    CUmodule module; // this or `library`
    CUlibrary library;
    CUfunction function;
};

static const char EMBEDDED_IMAGE[] = "embedded 1000\n";
static char pageable[1];

static __thread CUcontext context;
static __thread struct kernel *kernels;
static __thread CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, NULL, NULL, 0};
static __thread CUstream streams[MAX_SLOTS];
static __thread CUgraphExec graphs[MAX_SLOTS];
static __thread CUevent event;

static void use_device(CUdevice device)
{
    if (DRIVER(cuDevicePrimaryCtxRetain, &context, device))
        DRIVER(cuCtxSetCurrent, context);
}

void context_require(void)
{
    if (context)
        return;
    if (!DRIVER(cuInit, 0))
        exit(1);
    use_device(0);
    DRIVER(cuEventCreate, &event, 0);
}

static void device(const struct statement *statement)
{
    use_device((CUdevice)word_number(statement->words[0], 0));
}

static void release(const struct statement *statement)
{
    DRIVER(cuDevicePrimaryCtxRelease, (CUdevice)word_number(statement->words[0], 0));
}

static size_t slot(const struct statement *statement)
{
    return word_number(statement->words[0], 0) % MAX_SLOTS;
}

static void stream(const struct statement *statement)
{
    CUstream *chosen = &streams[slot(statement)];
    if (chosen != streams && !*chosen)
        DRIVER(cuStreamCreate, chosen, 0);
    config.hStream = *chosen;
}

static struct kernel *load_kernel(const char *name, const char *duration, const char *how)
{
    struct kernel *kernel = calloc(1, sizeof *kernel);
    *kernel = (struct kernel){.next = kernels, .name = strdup(name)};
    char *image;
    if (asprintf(&image, "%s%s %zu\n", word_is(how, "ptx") ? "ptx\n" : "", name,
                 word_number(duration, DEFAULT_DURATION_NS)) < 0)
        client_fail("out of memory");
    const char *code = word_is(name, "embedded") ? EMBEDDED_IMAGE : image;
    if (word_is(how, "kernel") || word_is(how, "library")) {
        CUkernel handle = NULL;
        if (DRIVER(cuLibraryLoadData, &kernel->library, code, NULL, NULL, 0, NULL, NULL, 0))
            DRIVER(cuLibraryGetKernel, &handle, kernel->library, name);
        kernel->function = (CUfunction)handle;
        if (word_is(how, "library"))
            DRIVER(cuKernelGetFunction, &kernel->function, handle);
    } else if (strchr(how, '/') ? DRIVER(cuModuleLoad, &kernel->module, how)
                                : DRIVER(cuModuleLoadData, &kernel->module, code)) {
        DRIVER(cuModuleGetFunction, &kernel->function, kernel->module, name);
    }
    free(image);
    return kernels = kernel;
}

static void load(const struct statement *statement)
{
    load_kernel(statement->words[0], statement->words[1], statement->words[2]);
}

static void unload(const struct statement *statement)
{
    (void)statement;
    struct kernel *kernel = kernels;
    if (kernel->library)
        DRIVER(cuLibraryUnload, kernel->library);
    else
        DRIVER(cuModuleUnload, kernel->module);
    kernels = kernel->next;
    free(kernel->name);
    free(kernel);
}

static CUfunction function(const struct statement *statement)
{
    for (struct kernel *kernel = kernels; kernel; kernel = kernel->next)
        if (word_is(kernel->name, statement->words[0]))
            return kernel->function;
    return load_kernel(statement->words[0], statement->words[1], "")->function;
}

static void shape(const struct statement *statement)
{
    unsigned *fields[] = {&config.gridDimX,      &config.gridDimY,  &config.gridDimZ,
                          &config.blockDimX,     &config.blockDimY, &config.blockDimZ,
                          &config.sharedMemBytes};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        *fields[i] = (unsigned)word_number(statement->words[i], *fields[i]);
}

#define SHAPE                                                                              \
    config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX, config.blockDimY, \
        config.blockDimZ, config.sharedMemBytes, config.hStream

static void launch(const struct statement *statement)
{
    CUfunction kernel = function(statement);
    DRIVER(cuLaunchKernel, kernel, SHAPE, NULL, NULL);
}

static void launch_varying(const struct statement *statement)
{
    static size_t launches;
    CUfunction kernel = function(statement);
    size_t place = launches++ % word_number(statement->words[5], SIZE_MAX);
    bool is_long =
        place >= word_number(statement->words[3], 0) && place < word_number(statement->words[4], 0);
    uint64_t extra_ns = is_long ? word_number(statement->words[2], 0) : 0;
    DRIVER(cuLaunchKernel, kernel, SHAPE, (void *[]){&extra_ns}, NULL);
}

static void launch_ex(const struct statement *statement)
{
    CUfunction kernel = function(statement);
    DRIVER(cuLaunchKernelEx, &config, kernel, NULL, NULL);
}

static void launch_cooperative(const struct statement *statement)
{
    CUfunction kernel = function(statement);
    DRIVER(cuLaunchCooperativeKernel, kernel, SHAPE, NULL);
}

static void capture(const struct statement *statement)
{
    CUgraph graph;
    CUstream origin = config.hStream;
    DRIVER(cuStreamBeginCapture, origin, CU_STREAM_CAPTURE_MODE_GLOBAL);
    client_run(statement->block);
    config.hStream = origin;
    if (DRIVER(cuStreamEndCapture, origin, &graph))
        DRIVER(cuGraphInstantiateWithFlags, &graphs[slot(statement)], graph, 0);
}

static void replay(const struct statement *statement)
{
    DRIVER(cuGraphLaunch, graphs[slot(statement)], config.hStream);
}

static void copy(const struct statement *statement)
{
    const char *direction = statement->words[0];
    size_t bytes = word_number(statement->words[1], DEFAULT_BYTES);
    void *host = word_is(statement->words[2], "pinned") ? PINNED_ADDRESS : pageable;
    if (word_is(direction, "to-device"))
        DRIVER(cuMemcpyHtoD, DEVICE_ADDRESS, host, bytes);
    else if (word_is(direction, "to-host"))
        DRIVER(cuMemcpyDtoH, host, DEVICE_ADDRESS, bytes);
    else if (word_is(direction, "within"))
        DRIVER(cuMemcpyDtoD, DEVICE_ADDRESS, DEVICE_ADDRESS + bytes, bytes);
    else
        DRIVER(cuMemcpy, DEVICE_ADDRESS, (CUdeviceptr)host, bytes);
}

static void copy_async(const struct statement *statement)
{
    const char *direction = statement->words[0];
    size_t bytes = word_number(statement->words[1], DEFAULT_BYTES);
    void *host = word_is(statement->words[2], "pinned") ? PINNED_ADDRESS : pageable;
    if (word_is(direction, "to-device"))
        DRIVER(cuMemcpyHtoDAsync, DEVICE_ADDRESS, host, bytes, config.hStream);
    else if (word_is(direction, "to-host"))
        DRIVER(cuMemcpyDtoHAsync, host, DEVICE_ADDRESS, bytes, config.hStream);
    else if (word_is(direction, "within"))
        DRIVER(cuMemcpyDtoDAsync, DEVICE_ADDRESS, DEVICE_ADDRESS + bytes, bytes, config.hStream);
    else if (word_is(direction, "from-peer"))
        DRIVER(cuMemcpyAsync, DEVICE_ADDRESS, PEER_ADDRESS, bytes, config.hStream);
    else if (word_is(direction, "peer"))
        DRIVER(cuMemcpyPeerAsync, DEVICE_ADDRESS, context, DEVICE_ADDRESS + bytes, context, bytes,
               config.hStream);
    else
        DRIVER(cuMemcpyAsync, DEVICE_ADDRESS, (CUdeviceptr)host, bytes, config.hStream);
}

static void reach(const struct statement *statement)
{
    const char *how = statement->words[0];
    CUdeviceptr address;
    if (word_is(how, "context"))
        DRIVER(cuCtxEnablePeerAccess, context, 0);
    else if (word_is(how, "ipc"))
        DRIVER(cuIpcOpenMemHandle, &address,
               (CUipcMemHandle){.reserved[CU_IPC_HANDLE_SIZE - 1] = 1}, 0);
    else if (word_is(how, "shared"))
        DRIVER(cuMemImportFromShareableHandle, &address, NULL,
               CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    else if (word_is(how, "shared-pool"))
        DRIVER(cuMemPoolImportPointer, &address, NULL, NULL);
    else
        DRIVER(cuMemPoolSetAccess, NULL, NULL, 0);
}

static void set_memory(const struct statement *statement)
{
    size_t bytes = word_number(statement->words[0], DEFAULT_BYTES);
    if (config.hStream)
        DRIVER(cuMemsetD32Async, DEVICE_ADDRESS, 0, bytes / sizeof(uint32_t), config.hStream);
    else
        DRIVER(cuMemsetD8, DEVICE_ADDRESS, 0, bytes);
}

// With a block, the memory is freed after it.
static bool hold(const struct statement *statement, bool allocated)
{
    if (allocated && statement->block)
        client_run(statement->block);
    return allocated && statement->block;
}

static void allocate(const struct statement *statement)
{
    const char *kind = statement->words[0];
    size_t bytes = word_number(statement->words[1], DEFAULT_BYTES);
    CUdeviceptr address;
    void *host;
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR row = {bytes, 1, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    CUmemAllocationProp on_device = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    if (word_is(kind, "device")
            ? hold(statement, DRIVER(cuMemAlloc, &address, bytes))
            : word_is(kind, "managed") &&
                  hold(statement, DRIVER(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL)))
        DRIVER(cuMemFree, address);
    if (word_is(kind, "pool") &&
        hold(statement, DRIVER(cuMemAllocAsync, &address, bytes, config.hStream)))
        DRIVER(cuMemFreeAsync, address, config.hStream);
    if (word_is(kind, "pinned") && hold(statement, DRIVER(cuMemHostAlloc, &host, bytes, 0)))
        DRIVER(cuMemFreeHost, host);
    if (word_is(kind, "registered") &&
        hold(statement, DRIVER(cuMemHostRegister, pageable, bytes, 0)))
        DRIVER(cuMemHostUnregister, pageable);
    if (word_is(kind, "physical") &&
        hold(statement, DRIVER(cuMemCreate, &address, bytes, &on_device, 0)))
        DRIVER(cuMemRelease, address);
    if (word_is(kind, "mapping") &&
        hold(statement, DRIVER(cuMemMap, DEVICE_ADDRESS, bytes, 0, 1, 0)))
        DRIVER(cuMemUnmap, DEVICE_ADDRESS, bytes);
    if (word_is(kind, "array") && hold(statement, DRIVER(cuArrayCreate, &array, &row)))
        DRIVER(cuArrayDestroy, array);
}

#define POLL_US 100

static void wait_on_host(const struct statement *statement)
{
    if (word_is(statement->words[0], "stream"))
        DRIVER(cuStreamSynchronize, config.hStream);
    else if (word_is(statement->words[0], "event"))
        DRIVER(cuEventSynchronize, event);
    else if (word_is(statement->words[0], "query"))
        DRIVER(cuStreamQuery, config.hStream);
    else if (word_is(statement->words[0], "poll"))
        while (!DRIVER(cuStreamQuery, config.hStream))
            usleep(POLL_US);
    else
        DRIVER(cuCtxSynchronize);
}

static void use_event(const struct statement *statement)
{
    if (word_is(statement->words[0], "record"))
        DRIVER(cuEventRecord, event, config.hStream);
    else
        DRIVER(cuStreamWaitEvent, config.hStream, event, 0);
}

static void mark_window(const struct statement *statement)
{
    DRIVER(cuProfilerStart);
    client_run(statement->block);
    DRIVER(cuProfilerStop);
}

const struct verb DRIVER_VERBS[] = {
    {"device", device},
    {"release", release},
    {"stream", stream},
    {"load", load},
    {"unload", unload},
    {"shape", shape},
    {"launch", launch},
    {"launch-ex", launch_ex},
    {"launch-varying", launch_varying},
    {"launch-cooperative", launch_cooperative},
    {"capture", capture},
    {"replay", replay},
    {"copy", copy},
    {"copy-async", copy_async},
    {"memset", set_memory},
    {"alloc", allocate},
    {"wait", wait_on_host},
    {"event", use_event},
    {"window", mark_window},
    {"reach", reach},
    {0},
};
