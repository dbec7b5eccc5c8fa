#include "preload/sources/driver/estimates.h"

#include <stdlib.h>
#include <string.h>

#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/sources/cupti/windows.h"
#include "preload/sources/driver/code.h"
#include "preload/sources/driver/driver.h"
#include "preload/sources/driver/recorders.h"
#include "preload/sources/driver/session.h"
#include "preload/sources/stopwatch/api.h"
#include "preload/sources/stopwatch/crowding.h"
#include "preload/sources/stopwatch/overruns.h"

// Sizes are alike if they agree in this many bits after the highest.
#define SIZE_CLASS_BITS 2
#define EXPECTED_TICK_NS 32
#define SLIGHT_MEMSET_ELEMENTS 65536

static uint64_t size_class(uint64_t size)
{
    int dropped = 63 - __builtin_clzll(size | 1) - SIZE_CLASS_BITS;
    return dropped > 0 ? size >> dropped << dropped : size;
}

// 0 for pageable memory.
static unsigned memory_type(uint64_t address)
{
    unsigned type = 0;
    driver.pointer_attributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                              &(void *){&type}, address);
    return type;
}

// CUPTI would have told this.
static COLD void copy_examine(struct driver_call *call)
{
    const struct function *function = call->function;
    if (!(function->flags & FUNCTION_MAY_BLOCK) || !function->source || !function->subject ||
        !driver.pointer_attributes)
        return;
    unsigned source = memory_type(call_argument(call, function->source));
    unsigned destination = memory_type(call_argument(call, function->subject));
    call->is_pageable = !source || !destination;
    call->direction = (uint8_t)copy_direction_between(source ?: CU_MEMORYTYPE_HOST,
                                                      destination ?: CU_MEMORYTYPE_HOST);
}

// What tells a call apart from others of its site.
static uint64_t call_class(struct driver_call *call)
{
    recorder *record = call->function->record;
    if (record == launch_record)
        return size_class((uint64_t)(uint32_t)call_argument(call, 2) *
                          (uint32_t)call_argument(call, 3) * (uint32_t)call_argument(call, 4));
    const CUlaunchConfig *config = call_pointer(call, 1);
    if (record == configured_launch_record && config) {
        call_set_stream(call, (uintptr_t)config->hStream);
        return size_class((uint64_t)config->gridDimX * config->gridDimY * config->gridDimZ);
    }
    if (record == graph_launch_record)
        return call_argument(call, 1);
    if (record != copy_record && record != memset_record)
        return 0;
    copy_examine(call);
    return hash_mix(size_class(call_size(call)), 2U * call->direction + call->is_pageable);
}

// Events around these take several times as long as they do.
static bool call_is_slight(const struct driver_call *call)
{
    return call->function->record == memset_record && call_size(call) <= SLIGHT_MEMSET_ELEMENTS;
}

bool estimate_choose(struct driver_call *call)
{
    if (call->function->record == multiple_launch_record)
        return false;
    uint64_t key = hash_mix(call->site_key, call_class(call));
    // Without Python's stack, the native one must tell sites apart.
    if (!call->is_from_python && call_recognise(call))
        key = hash_mix(key, call->event.call.native_stack);
    call->choice = choice_of(key);
    if (crowding_admits((CUstream)call->event.call.stream, call->choice) && !call_is_slight(call) &&
        !windows_capture_is_open() && (choice_is_due(call->choice) || overruns_pick()))
        return true;
    stopwatch_note_other((CUstream)call->event.call.stream);
    return false;
}

static bool call_blocks(const struct driver_call *call)
{
    const struct function *function = call->function;
    return call->is_pageable || (function->flags & FUNCTION_MAY_BLOCK && !function->stream);
}

static enum bracket_use call_use(const struct driver_call *call)
{
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    if ((blocking && strcmp(blocking, "1") == 0) || call_blocks(call))
        return BRACKET_BLOCKING_WORK;
    return call->function->flags & FUNCTION_LAUNCHES ? BRACKET_KERNEL : BRACKET_OTHER_WORK;
}

COLD void estimate_start(struct driver_call *call)
{
    // Or else the launch would load it, between the events.
    if (call->kernel_handle && !call->choice->readings)
        code_load(call->kernel_handle);
    stopwatch_start(&call->timed, call->choice, (CUstream)call->event.call.stream, call_use(call));
}

COLD void estimate_stop(struct driver_call *call, CUresult result)
{
    call->reading = stopwatch_stop(&call->timed, result == CUDA_SUCCESS);
}

static uint64_t device_number(void)
{
    uint64_t used = RELAXED(driver_used_devices);
    CUdevice device;
    if (used && !(used & (used - 1)))
        return (uint64_t)__builtin_ctzll(used) + 1;
    return driver_current_device(&device) ? (uint64_t)device + 1 : 0;
}

static uint64_t call_end_ns(const struct driver_call *call)
{
    return call->event.call.start_ns + call->event.call.duration_ns;
}

void estimate_attach(struct driver_call *call)
{
    struct event *event = &call->event;
    if (event->work.capture)
        return;
    if (!call->reading)
        stopwatch_note_other((CUstream)event->call.stream);
    struct queue queue = {event->call.stream, device_number()};
    uint64_t expected_ns = (uint64_t)RELAXED(call->choice->expected_ns) + EXPECTED_TICK_NS / 2;
    *event_estimate(event) = (struct event_estimate){
        expected_ns / EXPECTED_TICK_NS * EXPECTED_TICK_NS, call->reading, queue.device};
    overruns_note_work(call->choice, queue, event->call.start_ns);
    overruns_note_return(event->call.start_ns, call_end_ns(call));
    if (event->kind != EVENT_COPY_CALL)
        return;
    event->transfer_call.is_pageable = call->is_pageable;
    if (!event->transfer_call.direction)
        event->transfer_call.direction = call->direction;
    if (event->transfer_call.direction == COPY_TO_HOST && call_blocks(call))
        overruns_note_early(event->call.duration_ns, backlog_drain(queue, call_end_ns(call)));
}

void stream_count_record(struct driver_call *call)
{
    crowding_count_stream(call->function->kind ? 1 : -1);
}

static void backlog_note_sync(const struct driver_call *call)
{
    struct queue queue = {call->event.call.stream, device_number()};
    uint64_t event = call->event.sync.event;
    if (call->function->kind == EVENT_STREAM_MARK)
        return backlog_mark(queue, event);
    if (call->function->kind == EVENT_STREAM_WAIT)
        return backlog_await(queue, event);
    uint64_t end_ns = call_end_ns(call);
    overruns_note_return(call->event.call.start_ns, end_ns);
    overruns_note_early(call->event.call.duration_ns,
                        event ? backlog_reach(event, end_ns) : backlog_drain(queue, end_ns));
}

void estimate_note_sync(const struct driver_call *call)
{
    uint64_t stream = call->event.call.stream;
    if (RELAXED(stopwatch_pace))
        backlog_note_sync(call);
    if (call->function->kind == EVENT_STREAM_WAIT)
        return;
    if (stream != STREAM_NONE)
        crowding_admits((CUstream)stream, NULL);
    else if (!call->event.sync.event)
        crowding_note_whole_wait();
}

static bool call_gives_context(const struct driver_call *call)
{
    return call->function->flags & FUNCTION_GIVES_CONTEXT;
}

COLD void context_change_begin(struct driver_call *call)
{
    if (session_is_running() && stopwatch_api.is_whole)
        call->change = contexts_change_begin(call_gives_context(call) ? NULL : stopwatch_collect);
    unsigned flags;
    int is_active = 1;
    call->is_first_user =
        call->change.is_under_way && call_gives_context(call) &&
        (call->function->record == setup_record ||
         (!stopwatch_api.primary_state((CUdevice)call_argument(call, 2), &flags, &is_active) &&
          !is_active));
}

COLD void context_change_end(struct driver_call *call, CUresult result)
{
    recorder *record = call->function->record;
    if (result != CUDA_SUCCESS || (call_gives_context(call) && !stopwatch_pace))
        contexts_unchanged(call->change);
    else if (call_gives_context(call))
        contexts_created(call->change, (CUcontext)call_output(call),
                         record == setup_record ? CONTEXT_CREATED : CONTEXT_PRIMARY,
                         call->is_first_user);
    else if (call->function->subject)
        contexts_primary_left(call->change, (CUdevice)call_argument(call, call->function->subject),
                              record == context_reset_record);
    else
        contexts_destroyed(call->change, record ? (CUcontext)call_argument(call, 1) : NULL);
}
