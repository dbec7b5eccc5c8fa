// Modules, libraries, their kernels, and launches.
//
// An image is text with a line for each kernel: its name, a space, and how many nanoseconds it
// runs. If its first line is "ptx", loading it counts as a compilation.
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

#define MAX_HANDLES 8192
#define MAX_BLOCK_THREADS 1024
#define ARCHITECTURE 90
#define COMPILATION_NS 1000000
// The shim's own, which runs for as many more nanoseconds as its argument says.
#define DELAY_KERNEL "gputrace_delay"

// A module or a library is a copy of its image. A CUfunction or a CUkernel is one of these. As in
// the real driver, unloading frees the name and lets the next kernel have the same handle.
static struct handle {
    char *_Atomic image;
    bool is_kernel;
    atomic_bool is_loaded;
    char *name;
    const char *lasting_name;
    uint64_t duration_ns;
} handles[MAX_HANDLES];

static long load_ms;

__attribute__((constructor)) static void read_settings(void)
{
    load_ms = setting("FAKE_CUDA_LOAD_MS", 0);
}

static CUresult load(void *module, const char *image)
{
    if (strstr(image, ".entry " DELAY_KERNEL))
        image = DELAY_KERNEL " 500";
    if (strncmp(image, "ptx\n", strlen("ptx\n")) == 0) {
        struct work compilation = {CUPTI_ACTIVITY_KIND_JIT, COMPILATION_NS, .start_ns = now_ns()};
        nanosleep(&(struct timespec){.tv_nsec = COMPILATION_NS}, NULL);
        observe_work(&compilation);
    }
    return GIVE((char **)module, strdup(image));
}

static CUresult load_file(void *module, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    char *image = NULL;
    size_t size = 0;
    CUresult result =
        getdelim(&image, &size, '\0', file) < 0 ? CUDA_ERROR_INVALID_IMAGE : load(module, image);
    free(image);
    fclose(file);
    return result;
}

static CUresult unload(void *module)
{
    for (struct handle *handle = handles; handle < handles + MAX_HANDLES; handle++)
        if (handle->image == module) {
            free(handle->name);
            handle->image = NULL;
        }
    free(module);
    return CUDA_SUCCESS;
}

static CUresult find(void *found, void *module, const char *name, bool is_kernel)
{
    size_t length = strlen(name);
    const char *line = module;
    while (strncmp(line, name, length) != 0 || line[length] != ' ') {
        if (!(line = strchr(line, '\n')))
            return CUDA_ERROR_NOT_FOUND;
        line++;
    }
    for (struct handle *handle = handles; handle < handles + MAX_HANDLES; handle++)
        if (atomic_compare_exchange_strong(&handle->image, &(char *){NULL}, module)) {
            handle->is_kernel = is_kernel;
            handle->is_loaded = false;
            handle->name = strdup(name);
            handle->lasting_name = strdup(name);
            handle->duration_ns = strtoull(line + length, NULL, 0);
            return GIVE((struct handle **)found, handle);
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static bool is_live(const struct handle *handle)
{
    return handle >= handles && handle < handles + MAX_HANDLES && handle->image;
}

// Code is loaded lazily: by its first launch, or when a CUfunction of it is asked about.
static void handle_load(const struct handle *handle)
{
    if (!load_ms || handle->is_loaded || strcmp(handle->name, DELAY_KERNEL) == 0)
        return;
    usleep((useconds_t)load_ms * 1000);
    for (struct handle *each = handles; each < handles + MAX_HANDLES; each++)
        if (each->image == handle->image)
            each->is_loaded = true;
}

static int attribute_value(CUfunction_attribute attribute)
{
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return KERNEL_REGISTERS;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return KERNEL_STATIC_SHARED_BYTES;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return ARCHITECTURE;
    default:
        return 0;
    }
}

static struct work kernel_work(const CUlaunchConfig *config, CUfunction function)
{
    const struct handle *handle = (struct handle *)function;
    return (struct work){
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        .duration_ns = handle->duration_ns,
        .name = handle->lasting_name,
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .dynamic_shared_bytes = config->sharedMemBytes,
        .function = function,
    };
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **parameters)
{
    if (!is_live((struct handle *)function))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!config || config->blockDimX * config->blockDimY * config->blockDimZ > MAX_BLOCK_THREADS)
        return CUDA_ERROR_INVALID_VALUE;
    handle_load((struct handle *)function);
    struct work work = kernel_work(config, function);
    // A kernel that has a parameter runs that much longer, as the shim's own does.
    if (parameters)
        work.duration_ns += *(uint64_t *)parameters[0];
    return stream_submit(config->hStream, work);
}

static CUresult add_kernel(CUgraphNode *node, CUgraph graph, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    CUlaunchConfig config = {kernel->gridDimX,
                             kernel->gridDimY,
                             kernel->gridDimZ,
                             kernel->blockDimX,
                             kernel->blockDimY,
                             kernel->blockDimZ,
                             .sharedMemBytes = kernel->sharedMemBytes};
    return graph_add(node, graph, kernel_work(&config, kernel->func));
}

static CUresult describe_kernel(const struct work *node, CUDA_KERNEL_NODE_PARAMS *kernel)
{
    *kernel =
        (CUDA_KERNEL_NODE_PARAMS){node->function, node->grid[0],
                                  node->grid[1],  node->grid[2],
                                  node->block[0], node->block[1],
                                  node->block[2], .sharedMemBytes = node->dynamic_shared_bytes};
    return node->function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Launches take either kind of handle. The functions that describe one take only their own kind.
#define HANDLE(pointer) ((struct handle *)(pointer))
#define OF_KIND(pointer, kernel, result)                                \
    (is_live(HANDLE(pointer)) && HANDLE(pointer)->is_kernel == (kernel) \
         ? (result)                                                     \
         : CUDA_ERROR_INVALID_HANDLE)
#define JIT_OPTIONS CUjit_option *options, void **values, unsigned count
#define LIBRARY_OPTIONS \
    CUlibraryOption *library_options, void **library_values, unsigned library_count
#define SHAPE                                                                                      \
    unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, \
        CUstream stream
#define CONFIG (&(CUlaunchConfig){gx, gy, gz, bx, by, bz, shared, stream, NULL, 0})

ENTRY(cuModuleLoad, , 2000, (CUmodule * module, const char *path), load_file(module, path));
ENTRY(cuModuleLoadData, , 2000, (CUmodule * module, const void *image), load(module, image));
ENTRY(cuModuleUnload, , 2000, (CUmodule module), unload(module));
ENTRY(cuModuleGetFunction, , 2000, (CUfunction * function, CUmodule module, const char *name),
      find(function, module, name, false));
ENTRY(cuLibraryLoadData, , 12000,
      (CUlibrary * library, const void *image, JIT_OPTIONS, LIBRARY_OPTIONS), load(library, image));
ENTRY(cuLibraryUnload, , 12000, (CUlibrary library), unload(library));
ENTRY(cuLibraryGetModule, , 12000, (CUmodule * module, CUlibrary library),
      GIVE(module, (CUmodule)library));
ENTRY(cuLibraryGetKernel, , 12000, (CUkernel * kernel, CUlibrary library, const char *name),
      find(kernel, library, name, true));
ENTRY(cuKernelGetFunction, , 12000, (CUfunction * function, CUkernel kernel),
      OF_KIND(kernel, true, find(function, HANDLE(kernel)->image, HANDLE(kernel)->name, false)));
ENTRY(cuKernelGetLibrary, , 12050, (CUlibrary * library, CUkernel kernel),
      OF_KIND(kernel, true, GIVE(library, (CUlibrary)HANDLE(kernel)->image)));
ENTRY(cuKernelGetName, , 12030, (const char **name, CUkernel kernel),
      OF_KIND(kernel, true, GIVE(name, HANDLE(kernel)->name)));
ENTRY(cuKernelGetAttribute, , 12000,
      (int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device),
      OF_KIND(kernel, true, GIVE(value, attribute_value(attribute))));
ENTRY(cuFuncGetModule, , 11000, (CUmodule * module, CUfunction function),
      OF_KIND(function, false, GIVE(module, (CUmodule)HANDLE(function)->image)));
ENTRY(cuFuncGetName, , 12030, (const char **name, CUfunction function),
      OF_KIND(function, false, GIVE(name, HANDLE(function)->name)));
ENTRY(cuFuncGetAttribute, , 2020, (int *value, CUfunction_attribute attribute, CUfunction function),
      OF_KIND(function, false,
              (handle_load(HANDLE(function)), GIVE(value, attribute_value(attribute)))));
TWINS(cuLaunchKernel, , _ptsz, 4000, (CUfunction function, SHAPE, void **parameters, void **extra),
      launch(CONFIG, function, parameters));
TWINS(cuLaunchCooperativeKernel, , _ptsz, 9000, (CUfunction function, SHAPE, void **parameters),
      launch(CONFIG, function, parameters));
TWINS(cuLaunchKernelEx, , _ptsz, 11060,
      (const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra),
      launch(config, function, parameters));
ENTRY(cuGraphAddKernelNode, _v2, 12000,
      (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, size_t count,
       const CUDA_KERNEL_NODE_PARAMS *kernel),
      add_kernel(node, graph, kernel));
ENTRY(cuGraphKernelNodeGetParams, _v2, 12000, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *kernel),
      describe_kernel((struct work *)node, kernel));
