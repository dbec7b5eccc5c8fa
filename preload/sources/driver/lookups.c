#include "preload/sources/driver/lookups.h"

#include <stdio.h>
#include <string.h>

#include "preload/record/journal.h"
#include "preload/sources/driver/call.h"
#include "preload/sources/driver/driver.h"
#include "preload/sources/driver/recorders.h"

#define NAME_MAX_BYTES 128

// PyTorch makes some twenty of these for each kernel, and healthy programs see them fail.
static bool is_routine_query(const char *symbol)
{
    static const char *const NAMES[] = {"cuCtxGetDevice", "cuCtxGetCurrent",
                                        "cuDevicePrimaryCtxGetState", "cuGetErrorString"};
    size_t length = strcspn(symbol, "_");
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (strncmp(symbol, NAMES[i], length) == 0 && !NAMES[i][length])
            return true;
    return false;
}

// The runtime checks the private tables that cuGetExportTable gives it.
static bool is_hooked(const char *symbol)
{
    return strncmp(symbol, "cu", 2) == 0 && symbol[2] >= 'A' && symbol[2] <= 'Z' &&
           strcmp(symbol, "cuGetExportTable") != 0 && !is_routine_query(symbol);
}

// `name` has no suffix. Of a function without a row, only failures are recorded.
static void *function_wrap(void *real, const char *name, const struct function *row,
                           bool per_thread)
{
    return entry_wrap(&(struct entry){real, name, row ? call_handle : NULL, call_failed, .row = row,
                                      .flags = per_thread ? ENTRY_PER_THREAD : 0});
}

// A symbol is a name, then perhaps a revision, then perhaps a stream suffix: cuMemcpy2D_v2_ptds.
static void *symbol_wrap(const char *symbol, void *real)
{
    char name[NAME_MAX_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, "_"), symbol);
    const char *revision = strstr(symbol, "_v");
    return function_wrap(real, name,
                         function_by_revision(name, revision ? (unsigned)(revision[2] - '0') : 1),
                         strstr(symbol, "_pt") != NULL);
}

const struct hook_table DRIVER_HOOKS = {"cu", .claims = is_hooked, .wrap = symbol_wrap,
                                        .is_part_of_driver = true, .probe = "cuInit"};

static bool driver_has_newer(const void *inside, const struct function *function)
{
    char symbol[NAME_MAX_BYTES];
    snprintf(symbol, sizeof symbol, "%s_v%d", function->name,
             function->revision + function->later_revisions + 1);
    return driver_function(inside, symbol) != NULL;
}

// cuGetProcAddress(name, &address, version, flags), and in later revisions more.
void lookup_record(struct driver_call *call)
{
    const char *name = call_pointer(call, 1);
    void **address = (void **)call_argument(call, 2);
    unsigned version = (uint32_t)call_argument(call, 3);
    uint64_t flags = call_argument(call, 4);
    if (!name || !address || !*address || !is_hooked(name))
        return;
    const struct function *row = function_by_version(name, version);
    if (row && version > FUNCTIONS_KNOWN_VERSION && driver_has_newer(call->entry->real, row))
        row = NULL;
    journal_lock();
    *address =
        function_wrap(*address, name, row, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    journal_unlock();
}
