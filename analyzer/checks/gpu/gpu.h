// The GPU half of a report. Each family of findings has a file.
#pragma once

#include "analyzer/checks/report.h"

// Reads the recording's events, and adds the summary, its findings and its caveats.
void gpu_check(struct report *report, const struct gpu_filter *filter);
// The answer in a sentence or two; NULL if no kernel was launched.
char *gpu_verdict(const struct gpu_summary *summary);

void gpu_time_check(const struct gpu_summary *summary, finding_list *findings);
void gpu_kernels_check(const struct gpu_summary *summary, finding_list *findings);
void gpu_memory_check(const struct gpu_summary *summary, finding_list *findings);
void gpu_ending_check(const struct gpu_summary *summary, finding_list *findings);
void gpu_ranks_check(const struct gpu_summary *summary, finding_list *findings);

// Points the finding at the user's line.
void finding_locate(struct finding *finding, struct site *site);
// Adds the user's frames above that line.
void finding_note_stack(struct finding *finding, const struct site *site);
// A kernel's short name, or else the driver's function.
const char *site_what(const struct site *site);
// What a part of steady time comes to in one process.
uint64_t share_recoverable_ns(const struct gpu_summary *summary, double share);
// "9.10 ms of each 15.3 ms step"
char *share_phrase(const struct gpu_summary *summary, double share);
// The rank for which the others wait in collectives, if that costs much; else NULL.
const struct gpu_process *gpu_late_rank(const struct gpu_summary *summary);
