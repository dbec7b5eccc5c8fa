// Device and pinned memory, as text and as JSON.
#pragma once

#include "analyzer/gpu/summary.h"
#include "analyzer/render/json.h"

// Of several processes, the one with the highest peak is shown in full.
void memory_print(FILE *out, const struct gpu_summary *summary);
// An entry for each process.
json_t *memory_json(const struct gpu_summary *summary);
// The highest that any of its devices reached.
uint64_t process_peak_bytes(const struct gpu_process *gpu);
