// One call to the driver, from the program's thunk to its event.
#pragma once

#include <cuda.h>

#include "format/events.h"
#include "preload/hook/entries.h"
#include "preload/sources/driver/functions.h"
#include "preload/sources/stopwatch/stopwatch.h"

// In an entry's flags: stream 0 means the calling thread's own.
#define ENTRY_PER_THREAD 1

struct driver_call {
    const struct entry *entry;
    const struct function *function; // NULL if we do not know its signature
    struct arguments *arguments;
    uint64_t kernel_handle; // of a launch
    uint64_t site_key;      // 0 until it is worked out
    uint32_t kernel;        // the RECORD_KERNEL of `kernel_handle`, once described
    bool described;
    // For estimates.h:
    bool is_from_python;
    bool is_pageable;
    uint8_t direction;
    bool is_first_user; // of the context that it gives
    struct context_change change;
    struct choice *choice; // NULL while the stopwatch is off
    struct timed_call timed;
    uint32_t reading;
    struct event event; // its `call` has the times, and the stream where the row names one
};

// The handler of the functions that have a row.
uint64_t call_handle(const struct entry *entry, struct arguments *arguments);
// For a result other than success from one that has none.
void call_failed(const struct entry *entry, uint32_t result);

// 0 for position 0. Cast the result if the argument has 32 bits.
static inline uint64_t call_argument(const struct driver_call *call, unsigned position)
{
    return position ? argument_at(call->arguments, position - 1) : 0;
}

static inline const void *call_pointer(const struct driver_call *call, unsigned position)
{
    return (const void *)call_argument(call, position);
}

// The handle or address that the driver stored through the first argument.
static inline uint64_t call_output(const struct driver_call *call)
{
    const uint64_t *output = call_pointer(call, 1);
    return output ? *output : 0;
}

// The size argument, times the rows if there are any.
static inline uint64_t call_size(const struct driver_call *call)
{
    const struct function *function = call->function;
    return call_argument(call, function->size) *
           (function->rows ? call_argument(call, function->rows) : 1);
}

// The rest runs inside the guard, with no lock held.

void call_set_stream(struct driver_call *call, uint64_t handle);
// Fills in the thread, the function, the stacks and the kernel, once.
void call_describe_site(struct driver_call *call);
// The same, if the site is known. That asks the driver nothing, so it may come before the call.
bool call_recognise(struct driver_call *call);
// Describes the call, notes any capture if it gives work, and appends its event.
void call_append(struct driver_call *call, enum event_kind kind);
void call_append_setup(struct driver_call *call, enum setup_kind kind, uint32_t object);
// Whether a call that is usually a mere look-up must have done more.
bool call_was_slow(const struct driver_call *call);
