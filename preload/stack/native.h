// Native stacks, from LLVM's libunwind. Unwinding takes tens of microseconds.
#pragma once

#include <stdint.h>

// Puts the calling thread's stack, without the shim's frames, in the journal, and returns its
// number, or 0. The journal's lock must not be held.
uint32_t native_stack_record(void);
