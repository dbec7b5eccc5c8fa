// Numbering frames and putting them in the journal. Two frames have one number if their callers,
// files, functions and lines agree.
#pragma once

#include "preload/stack/python/frames.h"

// The number of the walk's next frame, when the outermost one was called by `caller`. 0 if the
// frames could not be read. Needs the journal's lock, and a flush before that is released.
uint32_t numbers_for_stack(struct walk walk, uint32_t caller);
