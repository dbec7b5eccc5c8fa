// What the GPU did, from one pass over every process's events.
#pragma once

#include "analyzer/model/recording.h"

struct gpu_summary;

// Damage that it meets is added to the recording's.
struct gpu_summary *gpu_summarize(struct recording *recording);
// Events that the tracer knows it lost.
uint64_t gpu_dropped_events(const struct gpu_summary *summary);
