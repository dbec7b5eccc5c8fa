// Python stacks, read from the interpreter's own frames without the GIL. Call these between
// guard_enter and guard_leave, without the journal's lock.
#pragma once

#include <stdint.h>

// The number of the calling thread's innermost RECORD_PYTHON_FRAME, or 0. Frames that are new go
// into the journal, which is then flushed.
uint32_t python_stack_record(void);
