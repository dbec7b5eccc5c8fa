// NVTX ranges and marks. These two are for the dlsym hook, and need no guard.
#pragma once

#include <stdbool.h>

// Whether this is NVTX asking the shim for an entry point.
bool nvtx_is_asking(const void *handle, const char *symbol);
// Answers it, in place of dlsym.
void *nvtx_answer(void *handle, const char *symbol);
