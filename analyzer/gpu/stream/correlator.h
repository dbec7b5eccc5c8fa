// Which host call CUPTI gave a correlation id to. The shim cannot learn the id during the call, so
// the two are matched by thread and time. Either may be missing, and ids come in no fixed order.
#pragma once

#include "analyzer/base/list.h"
#include "analyzer/base/map.h"
#include "format/events.h"

// How far CUPTI's clock may be from the shim's.
#define CLOCK_SLACK_NS 20000

// Starts as zeros, but for the first two fields.
struct correlator {
    // `position` is what correlator_call was given.
    void (*matched)(void *context, uint64_t position, uint32_t correlation);
    void *context;
    uint64_t first_position; // the caller raises this to let earlier calls be forgotten
    int64_t skew_ns;
    struct map thread_of;
    LIST(struct thread_calls *) threads;
};

void correlator_call(struct correlator *correlator, const struct event_call *call,
                     uint64_t position);
void correlator_id(struct correlator *correlator, const struct event_correlation *id);
void correlator_deinit(struct correlator *correlator);
