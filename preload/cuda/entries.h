// The addresses that a program gets in place of the driver's and CUPTI's functions. Each is a thunk
// (see arch.h) that stands for one real function for the life of the process.
#pragma once

#include <stdbool.h>

#include "preload/arch/arch.h"

struct entry;
struct function;

typedef uint64_t entry_handler(struct entry *entry, const struct arguments *arguments);

struct entry {
    void *real;
    // NULL for a driver function of which only failures are recorded. PyTorch makes some twenty
    // such calls for each kernel, so they take the shortest path.
    entry_handler *handle;
    const char *name;                // without a suffix such as _v2 or _ptsz
    const struct function *function; // of a driver function that has a handler
    bool per_thread;                 // stream 0 means the calling thread's own
};

// The thunk for this real function and name, or the real function if there is no room for another.
// Needs the journal's lock.
void *entry_wrap(const struct entry *wanted);

static inline uint64_t entry_forward(const struct entry *entry, const struct arguments *arguments)
{
    return arguments_apply(entry->real, arguments);
}
