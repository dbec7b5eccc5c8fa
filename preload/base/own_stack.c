#include "preload/base/own_stack.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/arch/arch.h"
#include "preload/base/hot.h"
#include "preload/base/memory.h"
#include "preload/base/thread.h"

#define DEEPEST_BYTES ((uintptr_t)4 << 20)

// The kernel puts those random bytes near the top of the first thread's stack, and glibc puts any
// other thread's variables at the top of its.
static uintptr_t top_find(void)
{
    bool is_first = syscall(SYS_gettid) == getpid();
    uintptr_t top = is_first ? getauxval(AT_RANDOM) : (uintptr_t)&thread_state;
    return top - top % SMALLEST_PAGE_BYTES;
}

COLD bool stack_page_is_readable(const void *page)
{
    if (!thread_state.stack_top) {
        thread_state.stack_floor = top_find();
        // A signal's handler may come here too.
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        thread_state.stack_top = thread_state.stack_floor;
    }
    uintptr_t wanted = (uintptr_t)page;
    if (thread_state.stack_top - wanted > DEEPEST_BYTES)
        return memory_is_readable(page);
    // A guard page or a gap lies under a stack, so all that is joined to the top belongs to it.
    for (uintptr_t floor = thread_state.stack_floor; floor > wanted;) {
        floor -= SMALLEST_PAGE_BYTES;
        if (!memory_is_readable((const void *)floor))
            return memory_is_readable(page);
        thread_state.stack_floor = floor;
    }
    return true;
}
