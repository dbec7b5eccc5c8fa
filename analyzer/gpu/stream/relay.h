// Lets one process use two cores: a thread of its own fills the window, while the caller's takes
// what the window releases. The taker sees the same calls, in the same order, as it would without.
#pragma once

#include "analyzer/gpu/stream/window.h"

// Runs `fill`, which adds events to the window and releases them all, beside the caller.
void relay_run(struct window *window, void (*fill)(void *context), void *context);
