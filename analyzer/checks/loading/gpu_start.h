// Why CUDA did not start, though its libraries loaded: gpu-unavailable and driver-error.
#pragma once

#include "analyzer/checks/loading/diagnosis.h"

// Adds the finding for a result of cuInit. `settings` has the variables at the start, and `mask`,
// which may be NULL, is the CUDA_VISIBLE_DEVICES that the driver saw. `severity` is lowered to a
// note where the user hid the GPUs or the machine has none, unless it is an error.
struct finding *gpu_start_report(struct diagnosis *diagnosis, struct machine *machine,
                                 const struct process *settings, const char *mask, uint32_t result,
                                 enum severity severity);
// Names the last failure of the driver in a run that failed for no known cause.
void driver_errors_check(struct report *report);
// Whether CUDA_VISIBLE_DEVICES hid every GPU: when a call failed, or else at the start.
bool process_hides_gpus(const struct process *process);
// Whether it tried to open the driver, with success or not.
bool process_sought_driver(const struct process *process);
