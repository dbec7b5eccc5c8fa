#include "preload/core/callers.h"

#include <stdatomic.h>

#include "preload/base/hot.h"
#include "preload/core/source.h"

// The newest replace the oldest. A forked child starts again from zeros.
static _Atomic uint32_t callers[CALLERS_COUNT];
static atomic_uint noted;

COLD void callers_note(uint32_t thread)
{
    for (unsigned i = 0; i < CALLERS_COUNT; i++)
        if (callers[i] == thread)
            return;
    callers[noted++ % CALLERS_COUNT] = thread;
}

uint32_t callers_at(unsigned index)
{
    return callers[index];
}

static void callers_after_fork(void)
{
    for (unsigned i = 0; i < CALLERS_COUNT; i++)
        callers[i] = 0;
}

SOURCE(callers_source) = {.after_fork = callers_after_fork};
