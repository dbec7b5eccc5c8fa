// Starting a command under the shim, and waiting for it.
#pragma once

#include "analyzer/model/runs.h"

// The working directory. Exits if there is none.
const char *launch_directory(void);
// The absolute path of a program, found as execvp finds it; NULL with errno set.
char *launch_find(const char *name);
// The same, but exits with a shell's status if there is none.
const char *launch_require(const char *name);

// Runs `argv` with our environment, and saves `run`, completed, in the trace directory.
void launch_traced(char *const *argv, const char *shim, const char *trace, struct run *run);
// Ends this process as the command ended.
__attribute__((noreturn)) void launch_exit_like(int wait_status);
