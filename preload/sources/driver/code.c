#include "preload/sources/driver/code.h"

#include <string.h>

#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/core/objects.h"
#include "preload/record/journal.h"
#include "preload/sources/driver/driver.h"
#include "preload/sources/driver/recorders.h"

struct origin {
    uint32_t kind; // enum code_origin
    uint32_t object;
    uint32_t file;
};

// A module, a library, a function or a kernel.
struct handle {
    struct origin source;
    bool is_known;    // we saw the call that made it
    bool is_kernel;   // a CUkernel, which has queries of its own
    const char *name; // kept only where the driver cannot be asked: before CUDA 12.3
    uint64_t parent;
    uint32_t kernel; // its RECORD_KERNEL, if `unloads` has not changed
    uint32_t unloads;
};

// Guarded by the journal's lock. A forked child keeps them.
static struct table handles; // -> struct handle
static struct table names;
static struct table kernels;              // a RECORD_KERNEL's fields -> its number
static HOT_DATA _Atomic uint32_t unloads; // after one, a handle may stand for something else
static atomic_bool has_kernels;

// Never NULL: without memory, what is stored is simply not found again.
static struct handle *handle_find(uint64_t value)
{
    static struct handle scratch;
    struct handle *handle = table_item(&handles, &value, sizeof value, sizeof *handle);
    if (handle)
        return handle;
    scratch = (struct handle){0};
    return &scratch;
}

static struct origin origin_of_load(const struct driver_call *call, bool from_file)
{
    const void *subject = call_pointer(call, 2);
    objects_scan();
    journal_lock();
    const struct object *holder = from_file ? NULL : objects_at_address(subject);
    struct origin source = {CODE_EMBEDDED, object_number(holder), 0};
    if (!holder)
        source = (struct origin){from_file ? CODE_IN_FILE : CODE_IN_MEMORY,
                                 object_number(objects_at_address(call->arguments->caller)),
                                 from_file ? journal_string(subject) : 0};
    journal_flush();
    journal_unlock();
    return source;
}

static void module_record(struct driver_call *call, bool from_file)
{
    struct origin source = origin_of_load(call, from_file);
    journal_lock();
    struct handle *module = handle_find(call_output(call));
    unloads += module->is_known; // releasing a context unloads its modules unseen
    *module = (struct handle){.source = source, .is_known = true};
    journal_unlock();
    call_append_setup(call, SETUP_MODULE, source.object);
}

void module_file_record(struct driver_call *call)
{
    module_record(call, true);
}

void module_image_record(struct driver_call *call)
{
    module_record(call, false);
}

static void handle_derive(struct driver_call *call, bool is_kernel)
{
    const char *name = call_pointer(call, call->function->source);
    uint64_t parent_value = call_argument(call, call->function->subject);
    journal_lock();
    struct handle parent = *handle_find(parent_value);
    struct handle *handle = handle_find(call_output(call));
    // Some libraries repeat the look-up for every launch.
    if (handle->parent != parent_value || handle->unloads != unloads) {
        const struct table_entry *copy =
            name && !driver.function_name ? table_entry(&names, name, strlen(name)) : NULL;
        *handle = (struct handle){.source = parent.source,
                                  .is_known = true,
                                  .is_kernel = is_kernel,
                                  .name = copy ? copy->key : parent.name,
                                  .parent = parent_value,
                                  .unloads = unloads};
    }
    journal_unlock();
    if (call_was_slow(call))
        call_append_setup(call, SETUP_FUNCTION, parent.source.object);
}

void handle_record(struct driver_call *call)
{
    handle_derive(call, false);
}

void kernel_handle_record(struct driver_call *call)
{
    handle_derive(call, true);
}

void unload_record(struct driver_call *call)
{
    (void)call;
    journal_lock();
    unloads++;
    journal_unlock();
}

// A handle that we did not see being made may be of either kind: each query refuses the other's.
static const char *handle_name(uint64_t value, struct handle *handle)
{
    const char *name = NULL;
    if (!(handle->is_known && handle->is_kernel) && driver.function_name &&
        driver.function_name(&name, (void *)value) == CUDA_SUCCESS)
        return name;
    if (!driver.kernel_name || driver.kernel_name(&name, (void *)value) != CUDA_SUCCESS)
        return handle->name;
    handle->is_kernel = true;
    return name;
}

static uint32_t handle_attribute(uint64_t value, bool is_kernel, CUfunction_attribute which)
{
    int result = 0;
    CUdevice device;
    if (!is_kernel && driver.function_attribute)
        driver.function_attribute(&result, which, (void *)value);
    else if (is_kernel && driver.kernel_attribute && driver_current_device(&device))
        driver.kernel_attribute(&result, which, (void *)value, device);
    return (uint32_t)result;
}

static uint32_t kernel_describe(uint64_t value, struct handle handle)
{
    const char *name = handle_name(value, &handle);
    void *module = NULL;
    CUresult (*get_module)(void **, void *) =
        handle.is_kernel ? driver.kernel_library : driver.function_module;
    if (!handle.is_known && get_module)
        get_module(&module, (void *)value);
    uint32_t machine = handle_attribute(value, handle.is_kernel, CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    uint32_t ptx = handle_attribute(value, handle.is_kernel, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    uint32_t registers = handle_attribute(value, handle.is_kernel, CU_FUNC_ATTRIBUTE_NUM_REGS);
    uint32_t shared =
        handle_attribute(value, handle.is_kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);

    journal_lock();
    struct origin source = module ? handle_find((uintptr_t)module)->source : handle.source;
    struct record_kernel kernel = {.name = journal_string(name),
                                   .origin = source.kind,
                                   .object = source.object,
                                   .file = source.file,
                                   .machine_architecture = machine,
                                   .ptx_architecture = ptx,
                                   .registers = registers,
                                   .static_shared_bytes = shared};
    struct table_entry *known = table_entry(&kernels, &kernel, sizeof kernel);
    if (known && !known->value) {
        kernel.number = known->value = kernels.count;
        journal_add(RECORD_KERNEL, &kernel);
    }
    journal_flush();
    has_kernels = true;
    uint32_t number = known ? (uint32_t)known->value : 0;
    struct handle *stored = handle_find(value);
    // Whoever derives this handle next must not take it for unchanged.
    if (stored->unloads != unloads)
        stored->parent = 0;
    stored->kernel = number;
    stored->unloads = unloads;
    journal_unlock();
    return number;
}

void code_load(uint64_t value)
{
    journal_lock();
    struct handle handle = *handle_find(value);
    bool is_live = handle.parent && handle.unloads == unloads;
    journal_unlock();
    void *function = (void *)value;
    if (is_live && (!handle.is_kernel ||
                    (driver.kernel_function && !driver.kernel_function(&function, (void *)value))))
        handle_attribute((uintptr_t)function, false, CU_FUNC_ATTRIBUTE_NUM_REGS);
}

bool code_has_kernels(void)
{
    return has_kernels;
}

uint32_t code_generation(void)
{
    return unloads;
}

COLD uint32_t code_kernel(uint64_t value)
{
    journal_lock();
    struct handle handle = *handle_find(value);
    bool current = handle.kernel && handle.unloads == unloads;
    journal_unlock();
    return current ? handle.kernel : kernel_describe(value, handle);
}

struct code_blame code_blame(const struct driver_call *call)
{
    recorder *record = call->function ? call->function->record : NULL;
    if (record == module_file_record || record == module_image_record)
        return (struct code_blame){.object = origin_of_load(call, false).object};
    bool derives = record == handle_record || record == kernel_handle_record;
    if (!derives && !(record && call->function->flags & FUNCTION_LAUNCHES))
        return (struct code_blame){0};

    uint64_t value = call_argument(call, call->function->subject);
    journal_lock();
    struct handle handle = *handle_find(value);
    bool is_live = handle.parent && handle.unloads == unloads;
    journal_unlock();
    // The call may have failed over a bad handle, which is not safe to ask about.
    const char *name = call_pointer(call, call->function->source);
    if (!name && is_live)
        name = handle_name(value, &handle);
    journal_lock();
    struct code_blame blame = {journal_string(name), handle.source.object};
    journal_unlock();
    return blame;
}
