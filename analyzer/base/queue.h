// A growing first-in, first-out queue. It starts as zeros. An item keeps its position, which
// counts every item ever pushed, but pushing may move it in memory.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/base/memory.h"

#define QUEUE(type)                         \
    struct {                                \
        type *items;                        \
        uint64_t head;                      \
        uint64_t tail;                      \
        size_t capacity; /* a power of 2 */ \
    }

static inline void *queue_grow(void *items, size_t *capacity, size_t item_size)
{
    size_t old = *capacity;
    *capacity = old ? old * 2 : 16;
    char *grown = memory_resize(items, *capacity, item_size);
    // One more bit of its position now picks an item's half, so each goes into both.
    memcpy(grown + old * item_size, grown, old * item_size);
    return grown;
}

#define queue_count(queue) ((queue)->tail - (queue)->head)
#define queue_at(queue, position) (&(queue)->items[(position) & ((queue)->capacity - 1)])
#define queue_first(queue) (queue_count(queue) ? queue_at(queue, (queue)->head) : NULL)

// Returns the new item, which is not initialised.
#define queue_push(queue)                                                               \
    ({                                                                                  \
        if (queue_count(queue) == (queue)->capacity)                                    \
            (queue)->items =                                                            \
                queue_grow((queue)->items, &(queue)->capacity, sizeof *(queue)->items); \
        queue_at(queue, (queue)->tail++);                                               \
    })
