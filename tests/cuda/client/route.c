// How the client finds the driver when it does not link it, and what it checks of every call.
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "client.h"

// Every function that the client calls has the form that cuda.h declares at this version.
#define RESOLVER_VERSION 12000

static bool by_dlsym, by_first_resolver, per_thread;

static void *find_exported(void *driver, const char *symbol)
{
    static const char *const SUFFIXES[] = {"_ptsz", "_ptds"};
    for (size_t i = 0; per_thread && i < sizeof SUFFIXES / sizeof *SUFFIXES; i++) {
        char twin[BUFSIZ];
        snprintf(twin, sizeof twin, "%s%s", symbol, SUFFIXES[i]);
        void *address = dlsym(driver, twin);
        if (address)
            return address;
    }
    return dlsym(driver, symbol);
}

// As the CUDA runtime does: one dlsym, and then the resolver is asked for itself.
static void *resolve(void *driver, const char *name)
{
    cuuint64_t flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    void *address = NULL;
    if (by_first_resolver) {
        PFN_cuGetProcAddress_v11030 first = dlsym(driver, "cuGetProcAddress");
        first("cuGetProcAddress", (void **)&first, 11030, 0);
        first(name, &address, RESOLVER_VERSION, flags);
    } else {
        PFN_cuGetProcAddress_v12000 second = dlsym(driver, "cuGetProcAddress_v2");
        second("cuGetProcAddress", (void **)&second, RESOLVER_VERSION, 0, NULL);
        second(name, &address, RESOLVER_VERSION, flags, NULL);
    }
    return address;
}

void *route_find(const char *name, const char *symbol)
{
    static __thread void *driver;
    if (!driver && !(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        client_fail("%s", dlerror());
    void *address = by_dlsym ? find_exported(driver, symbol) : resolve(driver, name);
    if (!address)
        client_fail("the driver has no %s", name);
    return address;
}

void call_prepare(void)
{
    errno = EDOM;
}

bool call_check(const char *name, CUresult result)
{
    if (errno != (result ? ENOTTY : EDOM))
        client_fail("%s changed errno to %d", name, errno);
    if (result)
        printf("%s failed: %d\n", name, result);
    return result == CUDA_SUCCESS;
}

static void choose_route(const struct statement *statement)
{
    by_dlsym = word_is(statement->words[0], "dlsym");
    by_first_resolver = word_is(statement->words[0], "first-resolver");
    per_thread = word_is(statement->words[1], "per-thread");
}

const struct verb ROUTE_VERBS[] = {{"route", choose_route}, {0}};
