// Native stacks, from LLVM's libunwind. Unwinding takes tens of microseconds.
#pragma once

#include <stdint.h>

#define STACK_MAX_FRAMES 64

// Puts the calling thread's stack, without the shim's frames, in the journal, and returns its
// number, or 0. The journal's lock must not be held.
uint32_t native_stack_record(void);

// Where a stack's return addresses lie, innermost first.
struct stack_marks {
    const uint64_t *above; // set by the caller; slots at or below it are left out
    uint32_t count;
    uint32_t distance[STACK_MAX_FRAMES]; // in words from `above`
    uint64_t address[STACK_MAX_FRAMES];
};

uint32_t native_stack_record_marking(struct stack_marks *marks);
