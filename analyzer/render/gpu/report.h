// The GPU's part of a report, and what the GPU commands print around their tables.
#pragma once

#include "analyzer/gpu/summary.h"
#include "analyzer/render/json.h"

// These print nothing if `summary` is NULL or has no kernel.
void gpu_verdict_print(FILE *out, const struct gpu_summary *summary);
void gpu_report_print(FILE *out, const struct gpu_summary *summary);
// null if CUDA was not used.
json_t *gpu_report_json(const struct gpu_summary *summary);
// A row for each process, up to 16: beyond that, those that delay the others most.
void ranks_print(FILE *out, const struct gpu_summary *summary);
// Sorts pointers to processes: first those that delay the others most.
int rank_delay_compare(const void *a, const void *b);
json_t *ranks_json(const struct gpu_summary *summary);
// pid, host and rank.
json_t *gpu_process_json(const struct gpu_process *gpu);

// Names the trace. False if it has no CUDA work, which has then been said.
bool gpu_heading_print(FILE *out, const struct gpu_summary *summary);
void gpu_caveats_print(FILE *out, const struct gpu_summary *summary);
// trace, estimated and notes.
json_t *gpu_document_json(const struct gpu_summary *summary);
