// The native stack of a call that is made again and again, without unwinding again.
//
// Unwinding once shows where each return address lies. A later call from the same depth has the
// same stack if those slots still hold the same addresses, which takes one load a frame to check.
#pragma once

#include <stdint.h>

// The number of the calling thread's stack, flushed to the journal. `anchor` lies in the shim's
// outermost frame. `hint` is anything that tends to differ between call sites. The journal's lock
// must not be held.
uint32_t site_stack(const void *anchor, uint64_t hint);
