// The life of CUDA recording in one process image.
#pragma once

// In the child of a fork, which has neither the parent's threads nor a usable CUDA.
void session_after_fork(void);
// Collects what CUPTI still holds and writes every event. Waits a bounded time.
void session_end(void);
