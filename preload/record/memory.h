// Memory for the shim. It comes from mmap, never malloc: allocators call dlsym while they start,
// and waitpid and _exit are called from signal handlers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE_BYTES 64

// Zeroed pages, or NULL.
void *memory_map(size_t size);

// Hands out zeroed memory that is never freed. Starts as zeros; the owner does the locking.
struct arena {
    uint8_t *next;
    size_t left;
};

void *arena_take(struct arena *arena, size_t size);
