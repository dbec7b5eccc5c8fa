// When kernels are timed: always, in samples, where the program marks, or when `gputrace capture`
// asks. All of it needs the timing lock.
#pragma once

#include <stdbool.h>

// Until this is called, and after windows_close, nothing is timed.
void windows_open(void);
void windows_close(void);
// Switches timing to what is due now.
void windows_apply(void);
// Looks in the trace directory for a new request.
void windows_poll_capture(void);
// cudaProfilerStart and cudaProfilerStop.
void windows_mark(bool started);
