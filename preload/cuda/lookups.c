#include "preload/cuda/lookups.h"

#include <stdio.h>
#include <string.h>

#include "preload/cuda/call.h"
#include "preload/cuda/driver.h"
#include "preload/cuda/recorders.h"
#include "preload/cuda/sharing.h"
#include "preload/record/journal.h"

#define NAME_MAX_BYTES 128

enum object_role lookup_role(const char *symbol)
{
    if (symbol[0] != 'c' || symbol[1] != 'u')
        return ROLE_OTHER;
    // The runtime checks the private tables that cuGetExportTable gives it.
    if (symbol[2] >= 'A' && symbol[2] <= 'Z')
        return strcmp(symbol, "cuGetExportTable") == 0 ? ROLE_OTHER : ROLE_DRIVER;
    return sharing_handler(symbol) ? ROLE_CUPTI : ROLE_OTHER;
}

void *lookup_wrap(const char *symbol, void *real)
{
    struct entry entry = {.real = real, .name = symbol, .handle = sharing_handler(symbol)};
    if (entry.handle)
        return entry_wrap(&entry);

    // A symbol is a name, then perhaps a revision, then perhaps a stream suffix:
    // cuMemcpy2D_v2_ptds.
    char name[NAME_MAX_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol, "_"), symbol);
    const char *revision = strstr(symbol, "_v");
    entry.name = name;
    entry.function = function_by_revision(name, revision ? (unsigned)(revision[2] - '0') : 1);
    entry.handle = entry.function ? call_handle : NULL;
    entry.per_thread = strstr(symbol, "_pt") != NULL;
    return entry_wrap(&entry);
}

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
    if (!name || !address || !*address || lookup_role(name) != ROLE_DRIVER)
        return;
    struct entry entry = {.real = *address,
                          .name = name,
                          .function = function_by_version(name, version),
                          .per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM};
    if (entry.function && version > FUNCTIONS_KNOWN_VERSION &&
        driver_has_newer(call->entry->real, entry.function))
        entry.function = NULL;
    entry.handle = entry.function ? call_handle : NULL;
    journal_lock();
    *address = entry_wrap(&entry);
    journal_unlock();
}
