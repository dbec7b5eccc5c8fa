// The addresses that a program gets in place of hooked functions. Each is a thunk (see arch.h) that
// stands for one real function for the life of the process.
#pragma once

#include <stdbool.h>

#include "preload/arch/arch.h"

struct entry;

// It runs outside the guard, calls entry_forward, and returns what that did.
typedef uint64_t entry_handler(const struct entry *entry, struct arguments *arguments);

struct entry {
    void *real;
    const char *name;
    entry_handler *handle;
    // In place of `handle`, where only a 32-bit status other than 0 matters. Libraries make
    // such calls for each kernel, so they take the shortest path.
    void (*failed)(const struct entry *entry, uint32_t status);
    unsigned argument_count; // 0 for THUNK_INTEGERS
    // For the handler.
    unsigned flags;
    const void *row;
};

// The thunk for this real function and name, or the real function if there is no room for another.
// Needs the journal's lock.
void *entry_wrap(const struct entry *wanted);

static inline uint64_t entry_forward(const struct entry *entry, struct arguments *arguments)
{
    return arguments_apply(entry->real, arguments);
}

// Shorter ways, for a function that takes up to six integers, or ten or eleven, and gives one.
static inline uint64_t entry_forward_six(const struct entry *entry,
                                         const struct arguments *arguments)
{
    const uint64_t *at = arguments->integer;
    typedef uint64_t word;
    return ((word(*)(word, word, word, word, word, word))entry->real)(at[0], at[1], at[2], at[3],
                                                                      at[4], at[5]);
}

static inline uint64_t entry_forward_eleven(const struct entry *entry,
                                            const struct arguments *arguments)
{
    const uint64_t *at = arguments->integer;
    typedef uint64_t word;
    return ((word(*)(word, word, word, word, word, word, word, word, word, word, word))entry->real)(
        at[0], at[1], at[2], at[3], at[4], at[5], argument_at(arguments, 6),
        argument_at(arguments, 7), argument_at(arguments, 8), argument_at(arguments, 9),
        argument_at(arguments, 10));
}
