// The getenv hook. Some names tell of something that no other call does.
#include <stdlib.h>

#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/core/guard.h"
#include "preload/core/source.h"

// A bit for each source that reads. Libraries ask for some variable at every launch.
static uint64_t readers_find(void)
{
    static HOT_DATA _Atomic uint64_t known;
    uint64_t readers = known;
    if (readers)
        return readers;
    sources_with(source, variable_read)
        readers |= UINT64_C(1) << (source - __start_sources);
    known = readers;
    return readers;
}

EXPORTED HOT char *getenv(const char *name)
{
    // Another library's IFUNC resolver may call before we are relocated. libc has no environment
    // yet at that time.
    static const void *volatile relocated = (const void *)&relocated;
    if (relocated != &relocated)
        return NULL;
    char *value = NEXT(getenv)(name);
    for (uint64_t readers = readers_find(); readers; readers &= readers - 1)
        value = __start_sources[__builtin_ctzll(readers)]->variable_read(name, value);
    return value;
}
