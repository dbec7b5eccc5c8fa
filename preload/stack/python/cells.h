// What the kernel of `gputrace jupyter` tells the shim about a notebook's cells.
#pragma once

// The name to record for this file, or NULL if it is not a cell's. Needs the journal's lock.
const char *cells_name(const char *file);
