// A sweep over all that a process ran on its devices, by time. It splits that time into compute,
// communication, copies and idle, for each step and for the steady steps together.
#pragma once

#include "analyzer/gpu/blame.h"

enum work_class {
    WORK_COMPUTE,
    WORK_COMMUNICATION,
    WORK_COPY,
    WORK_CLASSES,
};

struct queued_work {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t call_end_ns;
    uint64_t step;
    uint64_t untimed_before; // how many kernels without a time had been launched
    struct site_use *use;
    struct site_use *launcher;
    enum work_class class;
    bool steady;
};

// Starts as zeros, but for the first two fields.
struct timeline {
    step_queue *steps;
    struct split *steady;
    struct blame blame;
    LIST(struct queued_work) heap; // by start
    uint64_t untimed;
    uint64_t untimed_swept;
    uint64_t now_ns;           // 0 before the first work
    struct queued_work leader; // of the latest step that has started
    uint64_t busy_until_ns[WORK_CLASSES];
    struct site_use *busy_with[WORK_CLASSES];
    struct gpu_step forgotten;
};

// Give activities in the join's order. `launcher` is the site of the call: for a node, the replay.
void timeline_add(struct timeline *timeline, const struct activity *activity,
                  const struct moment *moment, struct site_use *use, struct site_use *launcher);
void timeline_finish(struct timeline *timeline);
