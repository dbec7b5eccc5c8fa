// All that is known of one kernel, as text and as JSON.
#pragma once

#include "analyzer/gpu/summary.h"
#include "analyzer/render/json.h"

void kernel_why_print(FILE *out, const struct gpu_summary *summary, const struct kernel *kernel);
json_t *kernel_why_json(const struct gpu_summary *summary, const struct kernel *kernel);
