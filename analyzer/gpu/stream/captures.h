// The calls that were captured into CUDA graphs, kept so that a replay's nodes can be traced to
// them. Past 250,000 calls, the oldest captures are forgotten.
#pragma once

#include "analyzer/base/list.h"
#include "analyzer/base/map.h"
#include "analyzer/base/queue.h"
#include "format/events.h"

struct captured_call {
    struct event event;
    const char *range;
    uint64_t name;       // the same number for all calls and nodes that do the same
    uint32_t next_named; // the index of the next call with this name, or 0
    uint64_t replay;     // the last one that claimed it
};

struct capture {
    uint64_t number;
    LIST(struct captured_call) calls;
    struct map call_of_node; // indices, plus 1
    struct map last_named;
    struct map first_named;
    struct map next_named; // within the current replay
    uint64_t replay;
};

// Starts as zeros.
struct captures {
    struct map by_number;
    QUEUE(struct capture *) by_age;
    size_t call_count;
};

void captures_add(struct captures *captures, const struct event *call, uint64_t name,
                  const char *range);
// NULL if it is not known.
struct capture *captures_find(const struct captures *captures, uint64_t number);
void captures_deinit(struct captures *captures);

// A replay claims each call once: give its nodes in the order in which they started.
void capture_begin_replay(struct capture *capture);
// By the node's number, or else by name and order. NULL if no call is left for it.
const struct captured_call *capture_claim(struct capture *capture, uint64_t node, uint64_t name);
