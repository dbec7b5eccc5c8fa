#include "preload/sources/driver/graphs.h"

#include <stdatomic.h>

#include "preload/base/cache.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/record/journal.h"
#include "preload/sources/cupti/cupti.h"
#include "preload/sources/cupti/peers.h"
#include "preload/sources/cupti/timing.h"
#include "preload/sources/cupti/windows.h"
#include "preload/sources/driver/call.h"
#include "preload/sources/driver/driver.h"
#include "preload/sources/driver/nodes.h"
#include "preload/sources/driver/recorders.h"

// CUgraph or CUgraphExec -> capture. Guarded by the journal's lock. A forked child cannot use CUDA.
static struct table captures;
static atomic_uint assignments;

static uint64_t capture_of(uint64_t graph)
{
    uint64_t key = cache_key((uint64_t)assignments << 32 | ASK_GRAPH_CAPTURE, graph);
    uint32_t cached;
    if (cache_get(key, &cached))
        return cached;
    journal_lock();
    const struct table_entry *entry = table_find(&captures, &graph, sizeof graph);
    uint64_t capture = entry ? entry->value : 0;
    journal_unlock();
    if (capture <= CACHE_MAX_VALUE)
        cache_put(key, (uint32_t)capture);
    return capture;
}

static COLD void capture_assign(uint64_t graph, uint64_t capture)
{
    journal_lock();
    struct table_entry *entry = table_entry(&captures, &graph, sizeof graph);
    if (entry && entry->value != capture) {
        entry->value = capture;
        assignments++;
    }
    journal_unlock();
}

void graphs_note_capture(struct event_work *work)
{
    if (!windows_capture_is_open() || !driver.capture_info || work->call.stream == STREAM_LEGACY)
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
    windows_capture_begin();
}

void capture_end_record(struct driver_call *call)
{
    (void)call;
    windows_capture_end();
    peers_resume();
}

COLD void graphs_note_failure(struct driver_call *call, CUresult result)
{
    bool ends_all_the_same = result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                             result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED ||
                             result == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (call->function->record == capture_end_record && ends_all_the_same)
        capture_end_record(call);
}

// The graph is the second argument. It may change afterwards, so each listing serves one call.
static uint64_t source_find(struct driver_call *call)
{
    uint64_t graph = call_argument(call, 2);
    uint64_t capture = capture_of(graph);
    return capture ? capture : nodes_record(call, (CUgraph)graph);
}

void graph_instantiate_record(struct driver_call *call)
{
    capture_assign(call_output(call), source_find(call));
    call_append_setup(call, SETUP_GRAPH, 0);
}

void graph_update_record(struct driver_call *call)
{
    capture_assign(call_argument(call, 1), source_find(call));
}

// Its listing would count kernels that no longer run.
void node_switch_record(struct driver_call *call)
{
    uint64_t executable = call_argument(call, 1);
    bool is_enabled = (uint32_t)call_argument(call, 3);
    if (!is_enabled && capture_is_listed(capture_of(executable)))
        capture_assign(executable, 0);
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
    call_append(call, EVENT_GRAPH_LAUNCH);
}
