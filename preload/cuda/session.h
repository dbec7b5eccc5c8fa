// The life of CUDA recording in one process image. Call these inside the guard, with no lock held.
#pragma once

#include <stdbool.h>

// Once the driver works: opens the ring and CUPTI, and starts the helper thread. `inside` is a
// function of that driver. A second caller waits for the first.
void session_start(const void *inside);
bool session_is_running(void);
void session_open_ring(void);
// In the child of a fork, which has neither the parent's threads nor a usable CUDA.
void session_after_fork(void);
// Whether CUDA had started in an ancestor, so that CUPTI must be left alone.
bool session_was_forked(void);
// Why CUPTI belongs to a tool around the program, or NULL.
const char *session_outer_tool(void);
// Collects what CUPTI still holds and writes every event. Waits a bounded time.
void session_end(void);
