// What every export is made from: the part of a process that the filter selects, as a stream of
// things that have a start, an end and a name.
//
// Times are nanoseconds since the epoch, so that hosts and runs share an axis. Strings are raw
// bytes that last as long as the program, so a writer may remember them by address.
#pragma once

#include "analyzer/render/export/labels.h"
#include "analyzer/render/export/subjects.h"

enum item_kind {
    ITEM_WORK,          // a kernel, copy or memset; its times are 0 unless it was timed
    ITEM_CALL,          // to the driver; one that gave work comes after that work
    ITEM_LOAD,          // dlopen
    ITEM_RANGE_OPENING, // has no end yet; the ITEM_RANGE follows when it closes
    ITEM_RANGE,         // cut to the selected time
    ITEM_MARK,
    ITEM_STEP,
    ITEM_JIT,
    ITEM_LEVEL, // of a pool of memory
    ITEM_DROP,
};

struct item {
    enum item_kind kind;
    uint64_t start_ns;
    uint64_t end_ns;
    const char *name;
    uint64_t thread;
    struct moment moment;
    // The call, the range's opening or the drop. For work, the call that has its stacks, or NULL.
    const struct event *event;
    struct site *site; // of work and calls
    uint64_t call;     // counts a process's calls from 1; for work, its launch, or 0
    uint64_t bytes;
    const char *error;                 // of a call or load that failed
    uint64_t work_count;               // how many items of work a call gave
    const struct activity *activity;   // of work
    const struct kernel_names *kernel; // of a kernel
    const struct memory_pool *pool;    // of a level, and of a call that changed one
};

struct item_consumer {
    void (*take)(const struct item *item, void *context);
    void *context;
};

void items_stream(const struct subject *subject, const struct gpu_filter *filter,
                  const struct item_consumer *consumer);
