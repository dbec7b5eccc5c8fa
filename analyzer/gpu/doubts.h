// What the stopwatch's readings may have missed. A site whose launches are mostly short, and now
// and then long, looks steady until a reading falls on a long one. Only the program's waits, and
// NVML, show the rest.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct doubts {
    // Steady work that waits showed and no kernel's total has; 0 if it is little.
    uint64_t unexplained_ns;
    // There are signs that launches which were not read fill much of the idle time.
    bool idle_is_unconfirmed;
};

struct gpu_summary;

// Sets the summary's `doubts`, and its sites' `hidden_ns`. It needs the kernels.
void doubts_measure(struct gpu_summary *summary);
