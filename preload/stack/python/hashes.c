#include "preload/stack/python/hashes.h"

#include "preload/base/hot.h"
#include "preload/stack/python/layout.h"

uint64_t (*hashes_function)(const void *data, size_t size);

COLD uint64_t hashes_fill(struct reader *reader, uintptr_t object, uintptr_t data, uint64_t size)
{
    // A str of the legacy kind has no size until Python has converted it.
    const uint8_t *content =
        size && size <= OBJECT_MAX_BYTES ? reader_bytes(reader, data, size) : NULL;
    if (!content)
        return 0;
    uint64_t hash = hashes_function(content, size);
    // This is the shim's only store into the interpreter. The calling thread's frame keeps the
    // object alive, and a thread that holds the GIL could only store the same value.
    if (!reader)
        __atomic_store_n((uint64_t *)(object + OBJECT_HASH), hash, __ATOMIC_RELAXED);
    return hash;
}
