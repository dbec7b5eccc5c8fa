#include "preload/cuda/graphs.h"

#include <stdatomic.h>

#include "preload/cuda/call.h"
#include "preload/cuda/driver.h"
#include "preload/cuda/peers.h"
#include "preload/cuda/recorders.h"
#include "preload/cuda/timing.h"
#include "preload/record/journal.h"
#include "preload/record/table.h"

// Spares every launch a query while it is 0. A forked child cannot use CUDA, and keeps both.
static atomic_int open_captures;
// CUgraph or CUgraphExec -> capture. Guarded by the journal's lock.
static struct table captures;

static uint64_t capture_of(uint64_t graph)
{
    journal_lock();
    const struct table_entry *entry = table_entry(&captures, &graph, sizeof graph);
    uint64_t capture = entry ? entry->value : 0;
    journal_unlock();
    return capture;
}

static void capture_assign(uint64_t graph, uint64_t capture)
{
    journal_lock();
    struct table_entry *entry = table_entry(&captures, &graph, sizeof graph);
    if (entry)
        entry->value = capture;
    journal_unlock();
}

bool graphs_capture_is_open(void)
{
    return open_captures > 0;
}

void graphs_note_capture(struct event_work *work)
{
    if (!graphs_capture_is_open() || !driver.capture_info || work->call.stream == STREAM_LEGACY)
        return;
    CUstreamCaptureStatus status;
    cuuint64_t id;
    CUgraph graph;
    const CUgraphNode *last_nodes;
    size_t count = 0;
    if (driver.capture_info((void *)work->call.stream, &status, &id, &graph, &last_nodes, &count) ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return;
    work->capture = id + 1;
    capture_assign((uintptr_t)graph, work->capture);
    // What the stream's next node will depend on is the node that this call added.
    uint64_t node;
    if (count == 1 && timing_graph_node(last_nodes[0], &node))
        work->graph_node = graph_node_place(node);
}

void capture_begin_record(struct driver_call *call)
{
    (void)call;
    open_captures++;
}

void capture_end_record(struct driver_call *call)
{
    (void)call;
    // Its beginning may have come by a route that we do not see.
    for (int open = open_captures; open > 0;)
        if (atomic_compare_exchange_weak(&open_captures, &open, open - 1))
            break;
    peers_resume();
}

void graphs_note_failure(struct driver_call *call, CUresult result)
{
    bool ends_all_the_same = result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                             result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED ||
                             result == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (call->function->record == capture_end_record && ends_all_the_same)
        capture_end_record(call);
}

void graph_instantiate_record(struct driver_call *call)
{
    capture_assign(call_output(call), capture_of(call_argument(call, 2)));
    call_append_setup(call, SETUP_GRAPH, 0);
}

void graph_update_record(struct driver_call *call)
{
    capture_assign(call_argument(call, 1), capture_of(call_argument(call, 2)));
}

void graph_destroy_record(struct driver_call *call)
{
    capture_assign(call_argument(call, 1), 0);
}

void graph_launch_record(struct driver_call *call)
{
    struct event_graph_launch *launch = &call->event.graph_launch;
    launch->graph = call_argument(call, 1);
    launch->source = capture_of(launch->graph);
    call_append(call, EVENT_GRAPH_LAUNCH, EVENT_FIELDS(graph_launch));
}
