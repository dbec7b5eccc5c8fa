// A growing array. It starts as zeros. Pushing moves the items, so lists of things that others
// point to hold pointers. One with items but no capacity borrows them, and copies them to grow.
#pragma once

#include <stdlib.h>

#include "analyzer/base/memory.h"

#define LIST(type)       \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

static inline void *list_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    if (count && !*capacity)
        items = memory_copy(items, count * item_size);
    *capacity = count ? count * 2 : 4;
    return memory_resize(items, *capacity, item_size);
}

#define list_push(list, ...)                                                       \
    do {                                                                           \
        __typeof__(*(list)->items) pushed_ = (__VA_ARGS__);                        \
        (list)->items = list_room((list)->items, (list)->count, &(list)->capacity, \
                                  sizeof(__typeof__(pushed_)));                    \
        (list)->items[(list)->count++] = pushed_;                                  \
    } while (0)

// `item` points to each item in turn.
#define list_each(item, list)                              \
    for (__typeof__(*(list)->items) *item = (list)->items; \
         item && item < (list)->items + (list)->count; item++)

#define list_sort(list, compare)                                                            \
    ((list)->count                                                                          \
         ? qsort((list)->items, (list)->count, sizeof(__typeof__(*(list)->items)), compare) \
         : (void)0)

#define list_free(list) \
    (free((list)->items), (list)->items = NULL, (list)->count = (list)->capacity = 0)

// -1, 0 or 1, for comparison functions.
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

typedef LIST(const char *) string_list;
