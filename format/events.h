// CUDA events. An event is a record whose fields are all numbers, the first of them a time
// (CLOCK_MONOTONIC, device times included). A field that the writer did not know reads as 0.
// The rules of records.h for changing the format hold here too.
#pragma once

#include <stdint.h>

#define EVENT_MAX_KINDS 64
#define EVENT_MAX_FIELDS 24
#define EVENT_MAX_BYTES (3 + 10 * EVENT_MAX_FIELDS)

enum event_kind {
    EVENT_LAUNCH = 1,
    EVENT_GRAPH_LAUNCH = 2,
    EVENT_CORRELATION = 3,
    EVENT_KERNEL = 4,
    EVENT_ALLOCATION = 5,
    EVENT_FREE = 6,
    EVENT_FAILURE = 7,
    EVENT_DROPPED = 8,
};

// How every event that stands for a driver call begins.
struct event_call {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t thread;
    uint64_t function;     // str
    uint64_t stream;       // the handle; 1 is the legacy stream, 2 the thread's own
    uint64_t python_frame; // the innermost
    uint64_t native_stack;
};

struct event_launch {
    struct event_call call;
    uint64_t name;    // str, mangled
    uint64_t capture; // not 0 if the launch was captured into a graph, and so ran nothing
    uint64_t grid[3];
    uint64_t block[3];
    uint64_t dynamic_shared_bytes;
};

struct event_graph_launch {
    struct event_call call;
    uint64_t graph; // the CUgraphExec
};

// CUPTI gave this id to the call that `thread` was making at `time_ns`.
struct event_correlation {
    uint64_t time_ns;
    uint64_t thread;
    uint64_t correlation;
};

struct event_kernel {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t correlation;
    uint64_t name; // str, mangled
    uint64_t device;
    uint64_t stream; // CUPTI's number
    uint64_t graph;  // CUPTI's number; 0 outside graphs
    uint64_t graph_node;
    uint64_t grid[3];
    uint64_t block[3];
    uint64_t registers;
    uint64_t static_shared_bytes;
    uint64_t dynamic_shared_bytes;
};

enum memory_kind {
    MEMORY_DEVICE = 1,
    MEMORY_POOL = 2,
    MEMORY_MANAGED = 3,
    MEMORY_PINNED = 4,
    MEMORY_REGISTERED = 5, // the program's own memory, pinned afterwards
    MEMORY_PHYSICAL = 6,   // cuMemCreate; the address is a handle
    MEMORY_MAPPING = 7,    // cuMemMap of physical memory, which takes none itself
    MEMORY_ARRAY = 8,      // the address is a handle
};

// EVENT_ALLOCATION and EVENT_FREE. A free has the kind that its function suggests, and a size
// only where the function takes one.
struct event_memory {
    struct event_call call;
    uint64_t kind;
    uint64_t address;
    uint64_t bytes;
};

struct event_failure {
    struct event_call call;
    uint64_t failure; // the number of a RECORD_FAILURE
    uint64_t bytes;   // what an allocation asked for
};

enum drop_cause {
    DROP_BY_CUPTI = 1,   // it had no room for them
    DROP_UNFINISHED = 2, // still running when timing ended
};

struct event_dropped {
    uint64_t time_ns;
    uint64_t count;
    uint64_t cause;
};

struct event {
    uint32_t kind;
    uint32_t field_count;
    union {
        uint64_t fields[EVENT_MAX_FIELDS];
        uint64_t time_ns;
        struct event_call call;
        struct event_launch launch;
        struct event_graph_launch graph_launch;
        struct event_correlation correlation;
        struct event_kernel kernel;
        struct event_memory memory;
        struct event_failure failure;
        struct event_dropped dropped;
    };
};

// The field_count of an event that fills this member of the union.
#define EVENT_FIELDS(member) (sizeof(((struct event *)0)->member) / sizeof(uint64_t))
