// A whole trace: its process images, and how they are related. CUDA events are not held here;
// gpu/ streams them.
#pragma once

#include "analyzer/model/runs.h"
#include "analyzer/trace/trace.h"

struct recording {
    struct trace trace;
    LIST(struct process *) processes;  // by time of start
    LIST(struct process *) unrecorded; // programs that were executed, and left no journal
    LIST(struct run *) runs;
    LIST(struct machine *) machines;
    struct damage damage;
    // Where it comes from: see selection.h.
    size_t run_number; // from 1; 0 if it holds all
    size_t run_count;
    size_t passed_over; // later runs and newer traces that were trivial
};

// Reads all that its `trace` lists, into a recording that has nothing else yet.
bool recording_read(struct recording *recording, struct error *err);
// Whether `gputrace run --fix` ran this process's command again afterwards.
bool recording_has_rerun_of(const struct recording *recording, const struct process *process);
// What `gputrace run` saved of this process's command; NULL if there is nothing yet.
const struct run *recording_run_of(const struct recording *recording,
                                   const struct process *process);
