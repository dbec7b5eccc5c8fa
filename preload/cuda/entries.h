// The addresses that a program gets in place of the driver's and CUPTI's functions. Each is a thunk
// (see arch.h) that stands for one real function for the life of the process.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "preload/arch/arch.h"

struct entry;
struct function;

typedef uint64_t entry_handler(struct entry *entry, const struct arguments *arguments);

struct entry {
    void *real;
    entry_handler *handle;
    const char *name;                // without a suffix such as _v2 or _ptsz
    const struct function *function; // NULL if only its failures are recorded
    bool per_thread;                 // stream 0 means the calling thread's own
    _Atomic uint32_t name_string;    // 0 until it is in the journal
};

// The thunk for this real function and name, or the real function if there is no room for another.
// Needs the journal's lock.
void *entry_wrap(const struct entry *wanted);

static inline uint64_t entry_forward(const struct entry *entry, const struct arguments *arguments)
{
    return arguments_apply(entry->real, arguments);
}
