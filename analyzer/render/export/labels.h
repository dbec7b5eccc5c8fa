// The names that exports give things. Each is made once, and lasts as long as the program.
#pragma once

#include "analyzer/gpu/allocations.h"

struct kernel_names {
    const char *full;
    const char *brief;
    const char *category;
};

const struct kernel_names *kernel_names_of(const char *mangled);
// "Memcpy HtoD" or "Memset", which is how other tools know them.
const char *transfer_label(const struct site *site);
// "GPU 0 memory", or "Pinned host memory".
const char *pool_label(const struct memory_pool *pool);
// The innermost frame first: "step (train.py:41) < <module> (train.py:50)". NULL for NULL.
const char *python_stack_label(const struct python_frame *innermost);
// NULL for a value that is not known.
const char *direction_name(uint64_t direction);
const char *memory_kind_name(uint64_t kind);

// The entry of a table of names, or NULL past its end.
#define NAME_IN(names, value) ((uint64_t)(value) < COUNT_OF(names) ? (names)[value] : NULL)
