// Where each CPU keeps a return address on the stack.
#pragma once

#include <libunwind.h>
#include <stddef.h>
#include <stdint.h>

// A frame's registers, as unwinding restored them.
struct frame_registers {
    const uint64_t *stack_pointer;
    const uint64_t *frame_pointer;
};

// return_slot gives the slot that holds `address`, to which `callee` returns in `caller`, or NULL
// if there is none, as in a signal frame. It reads nothing at or below `floor`.
#if defined(__x86_64__)
#define FRAME_POINTER UNW_X86_64_RBP

static inline const uint64_t *return_slot(struct frame_registers callee,
                                          struct frame_registers caller, const uint64_t *floor,
                                          uint64_t address)
{
    (void)callee;
    const uint64_t *slot = caller.stack_pointer - 1;
    return slot > floor && *slot == address ? slot : NULL;
}
#else
#define FRAME_POINTER UNW_ARM64_FP
// Pointer authentication signs a saved address in the bits above these.
#define ADDRESS_MASK ((1ULL << 48) - 1)

// It lies anywhere in the callee's frame, where stale copies may lie too. The frame pointer tells
// which is the real one, in code that keeps one.
static inline const uint64_t *return_slot(struct frame_registers callee,
                                          struct frame_registers caller, const uint64_t *floor,
                                          uint64_t address)
{
    const uint64_t *found = NULL;
    for (const uint64_t *slot = callee.stack_pointer > floor ? callee.stack_pointer : floor + 1;
         slot < caller.stack_pointer; slot++)
        if (((*slot ^ address) & ADDRESS_MASK) == 0 && (!found || slot - 1 == callee.frame_pointer))
            found = slot;
    return found;
}
#endif
