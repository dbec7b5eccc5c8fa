// The part of `gputrace why` that is about kernels.
#pragma once

#include "analyzer/model/recording.h"

// Whether `name` is the short name of a kernel that was launched. It reads no events.
bool recording_has_kernel(const struct recording *recording, const char *name);
// `name` is a kernel's short name, or else a part of a full one. Prints nothing, and returns false,
// if no kernel matches.
bool why_kernel(struct recording *recording, const char *name, bool as_json);
