// CUDA graphs: which calls a capture took, and which capture an executable graph came from.
#pragma once

#include "preload/cuda/call.h"

// Fills in `capture` and `graph_node`, if the call that has just returned was captured.
void graphs_note_capture(struct event_work *work);
// Some failures of cuStreamEndCapture end the capture too.
void graphs_note_failure(struct driver_call *call, CUresult result);
bool graphs_capture_is_open(void);

// CUPTI numbers a node by its graph, in the upper half, and its place there. The place stays the
// same when the graph is instantiated.
static inline uint64_t graph_node_place(uint64_t cupti_node)
{
    return (cupti_node & UINT32_MAX) + 1;
}
