// A whole trace: its process images, and how they are related. CUDA events are not held here;
// gpu/ streams them.
#pragma once

#include "analyzer/model/runs.h"
#include "analyzer/trace/trace.h"

struct recording {
    struct trace trace;
    LIST(struct process *) processes; // by time of start
    LIST(struct run *) runs;
    LIST(struct machine *) machines;
    struct damage damage;
};

// `path` may be NULL, for the newest trace in the working directory.
bool recording_open(const char *path, struct recording *recording, struct error *err);
// The second half of that, for a recording that has only its `trace`.
bool recording_read(struct recording *recording, struct error *err);
