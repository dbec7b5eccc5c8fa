// How processes end: this one's exit status, and the fate of the children that it waits for.
#pragma once

void ending_init(void);
// Runs `work` with signals blocked, on a stack that is large enough. Not in the child of a vfork.
void ending_run_undisturbed(void (*work)(void *context), void *context);
