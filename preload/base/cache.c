#include "preload/base/cache.h"

#include "preload/base/hot.h"

_Alignas(64) _Atomic uint64_t cache_entries[CACHE_BUCKETS][CACHE_WAYS];
HOT_DATA _Atomic uint32_t cache_generation;

COLD void cache_put(uint64_t key, uint32_t value)
{
    static atomic_uint evictions;
    _Atomic uint64_t *bucket = cache_entries[key % CACHE_BUCKETS];
    unsigned way = 0;
    while (way < CACHE_WAYS && bucket[way])
        way++;
    if (way == CACHE_WAYS)
        way = evictions++ % CACHE_WAYS;
    bucket[way] = (key & ~(uint64_t)CACHE_MAX_VALUE) | value;
}
