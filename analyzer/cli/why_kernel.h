// The part of `gputrace why` that is about kernels.
#pragma once

#include "analyzer/model/recording.h"

// `name` is a kernel's short name, or else a part of a full one. Prints nothing, and returns false,
// if no kernel matches.
bool why_kernel(struct recording *recording, const char *name, bool as_json);
