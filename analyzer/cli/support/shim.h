// Finding the shim that belongs to this gputrace.
#pragma once

// Its absolute path, fit for LD_PRELOAD. Exits if there is none.
char *shim_find(void);
