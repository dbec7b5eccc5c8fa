#include "preload/record/memory.h"

#include <sys/mman.h>

#include "format/codec.h"

#define ARENA_BLOCK_BYTES ((size_t)256 << 10)

void *memory_map(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *buffer_reallocate(void *data, size_t old_capacity, size_t new_capacity)
{
    if (!data)
        return memory_map(new_capacity);
    void *pages = mremap(data, old_capacity, new_capacity, MREMAP_MAYMOVE);
    return pages == MAP_FAILED ? NULL : pages;
}

void *arena_take(struct arena *arena, size_t size)
{
    size = (size + 15) & ~(size_t)15;
    if (size > arena->left) {
        size_t block = size > ARENA_BLOCK_BYTES ? size : ARENA_BLOCK_BYTES;
        uint8_t *pages = memory_map(block);
        if (!pages)
            return NULL;
        *arena = (struct arena){pages, block};
    }
    void *taken = arena->next;
    arena->next += size;
    arena->left -= size;
    return taken;
}
