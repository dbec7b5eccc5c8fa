#include "analyzer/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/codec.h"

static void *memory_check(void *data)
{
    if (data)
        return data;
    fputs("gputrace: out of memory\n", stderr);
    exit(2);
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_check(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *data, size_t count, size_t size)
{
    return memory_check(reallocarray(data, count ? count : 1, size));
}

void *memory_copy(const void *data, size_t size)
{
    void *copy = memory_zeroed(size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

void *buffer_reallocate(void *data, size_t old_capacity, size_t new_capacity)
{
    (void)old_capacity;
    return memory_resize(data, new_capacity, 1);
}
