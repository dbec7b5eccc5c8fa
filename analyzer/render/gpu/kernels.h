// Kernels and groups of them, as text and as JSON.
#pragma once

#include "analyzer/gpu/summary.h"
#include "analyzer/render/json.h"

// The words of `kernels --by`, in the order of enum grouping; NULL after the last.
extern const char *const GROUPING_NAMES[];

// The first `limit` rows, and a line for the rest; 0 for all.
void kernels_print(FILE *out, const struct gpu_summary *summary, enum grouping by, size_t limit);
json_t *kernels_json(const struct gpu_summary *summary, enum grouping by, size_t limit);

json_t *kernel_json(const struct gpu_summary *summary, const struct kernel *kernel);
// count, total_ns, share and the quantiles.
json_t *group_json(const struct gpu_summary *summary, const struct site_group *group);
json_t *shape_json(const struct shape *shape);
// Adds file, line and function.
json_t *place_json(json_t *object, const struct place *place);
// Marked with `~` if it is an estimate; "-" if nothing was timed.
char *group_total_label(const struct site_group *group);
