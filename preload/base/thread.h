// What the shim keeps for each thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// ld.so pads static TLS to a multiple of 64 bytes, and later libraries use the padding. With blocks
// of such sizes, their share stays what it was. So declare a thread's variables only with this:
//     static PER_THREAD(int depth; bool is_open;) mine;
#define PER_THREAD(fields) \
    __attribute__((tls_model("initial-exec"))) __thread PADDED_TO_64(, fields)
#define PADDED_TO_64(tag, fields)                            \
    union tag {                                              \
        struct {                                             \
            fields                                           \
        };                                                   \
        char size[(sizeof(struct {fields}) + 63) / 64 * 64]; \
    }

// clang-format off
PADDED_TO_64(thread_state,
    uintptr_t stack_top;   // 0 until own_stack.c needs it
    uintptr_t stack_floor; // the lowest page that is known to be part of that stack
    uint64_t next_node;    // the number of autograd's, at the latest launch
    uint32_t id;
    int program_errno;
    uint32_t held_locks; // a bit for each lock_rank, in test builds
    uint16_t last_site; // these two say where sites.c and choices.c look first
    uint16_t last_choice;
    bool inside;
    bool known_to_cupti;
    bool is_forking;
    bool outside_autograd; // it was found not to be one of the engine's threads
);
// clang-format on

extern __attribute__((tls_model("initial-exec"))) __thread union thread_state thread_state;
