// One process's events in the host's order, each call with the work that it gave the device, in
// bounded memory. gpu/items.h is made from this, and everything else from that.
//
// A launch, copy or memset has one activity, and a graph launch one for each node, by start. So
// activities are in launch order, and none starts before its call does. Pointers to events are
// valid during the callback only; strings live as long as the recording. Several processes may be
// joined at once, on threads that have a `damage` each.
#pragma once

#include "analyzer/gpu/stream/filter.h"
#include "analyzer/gpu/stream/period.h"
#include "analyzer/gpu/stream/ranges.h"

// Where in the program something was launched.
struct moment {
    uint64_t step; // counts from the start of the filter's time; 0 before the first, or if none
    enum step_phase phase;

    const char *range; // the innermost NVTX range, or NULL
    bool selected;     // it passes the filter
};

enum confirmation {
    RAN_TIMED,
    RAN_READ,           // by the shim's stopwatch, which gives a length and no start
    RAN_OUTSIDE_SAMPLE, // launched between two readings, or two windows of timing
    RAN_IN_REPLAY,      // a node of a graph that the stopwatch times whole
    RAN_UNTIMED,        // timing was off
    RAN_UNCONFIRMED,    // timing was on, but no record came: it was dropped, or never finished
};

// Replays that are timed whole stand among the kernels, under this name.
#define REPLAYS_NAME "(graph replays)"

struct activity {
    // EVENT_KERNEL, EVENT_COPY or EVENT_MEMSET. EVENT_GRAPH_LAUNCH stands for all the nodes of a
    // graph that was not timed and whose capture is not known, or that the stopwatch times whole.
    enum event_kind kind;
    enum confirmation confirmation;
    const struct event *ran;  // the device's record; NULL unless RAN_TIMED
    const struct event *call; // the launch, graph launch, copy or memset; NULL if it was not seen
    // Where the stack and the arguments are: `call`, or for a node the call that was captured.
    // NULL if it was not seen.
    const struct event *origin;
    const struct event_reading *reading; // NULL unless RAN_READ
    uint64_t expected_ns;                // from the stopwatch's earlier readings; may be 0
    const char *name;                    // of a kernel, mangled, or REPLAYS_NAME; otherwise NULL
    const struct kernel_code *code;      // may be NULL
    const char *range;                   // for a node, the one that it was captured in
    bool confirms_shift;                 // its reading and the one before show a new length
    bool selected;                       // the filter's name and device apply too
};

// The call whose stacks it gets; may be NULL. A node that no call captured gets its replay's.
static inline const struct event *activity_source(const struct activity *activity)
{
    const struct event *origin = activity->origin;
    return origin && !capture_is_listed(origin->work.capture) ? origin : activity->call;
}

// What the stopwatch said of it; NULL if that was off, or CUPTI timed it.
static inline const struct event_estimate *activity_estimate(const struct activity *activity)
{
    if (!activity->call ||
        (activity->confirmation != RAN_READ && activity->confirmation != RAN_OUTSIDE_SAMPLE))
        return NULL;
    const struct event_estimate *estimate = event_estimate(activity->call);
    return estimate->device ? estimate : NULL;
}

// As CUPTI or the stopwatch measured it; 0 if neither did.
static inline uint64_t activity_measured_ns(const struct activity *activity)
{
    if (activity->ran)
        return activity->ran->ran.duration_ns;
    return activity->reading ? activity->reading->duration_ns : 0;
}

static inline bool activity_is_measured(const struct activity *activity)
{
    return activity->ran || activity->reading;
}

#define NO_DEVICE (-1)

// A call that nothing timed does not say its device, which is then known only if there is one.
int activity_device(const struct process *process, const struct activity *activity);

typedef LIST(struct activity) activity_list;

struct join_consumer {
    // Every event that is not a device's record or an id, or NULL for work whose call was not
    // seen. General events wait for no record, so they come ahead of their time, and have no step.
    void (*take)(const struct event *event, const struct moment *moment, const activity_list *work,
                 void *context);
    // How often a kernel ran in the events that were passed over, or are gone. A name may recur.
    void (*earlier_launches)(const char *name, uint64_t count, void *context);
    void *context;
    struct ranges *ranges; // that are open; the consumer keeps them up to date
};

struct join_result {
    struct step_pattern pattern;
    uint64_t latest_ns;    // the last sign of life
    bool skipped_events;   // to reach the filter's time quickly, or because they are gone
    bool counts_are_whole; // each launch since the start was an activity or an earlier launch
};

struct join_result join_run(const struct gpu_source *source, const struct join_consumer *consumer,
                            struct damage *damage);
