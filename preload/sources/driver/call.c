#include "preload/sources/driver/call.h"

#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/core/callers.h"
#include "preload/core/guard.h"
#include "preload/record/journal.h"
#include "preload/record/operation.h"
#include "preload/record/ring.h"
#include "preload/record/settings.h"
#include "preload/sources/cupti/peers.h"
#include "preload/sources/cupti/threads.h"
#include "preload/sources/cupti/timing.h"
#include "preload/sources/driver/code.h"
#include "preload/sources/driver/driver.h"
#include "preload/sources/driver/estimates.h"
#include "preload/sources/driver/failures.h"
#include "preload/sources/driver/graphs.h"
#include "preload/sources/driver/recorders.h"
#include "preload/sources/driver/session.h"
#include "preload/sources/stopwatch/overruns.h"
#include "preload/stack/python.h"
#include "preload/stack/python/forward.h"
#include "preload/stack/sites.h"

#define SLOW_CALL_NS 50000

static uint64_t tick_now_ns(void)
{
    return clock_now_ns() / EVENT_HOST_TICK_NS * EVENT_HOST_TICK_NS;
}

void call_set_stream(struct driver_call *call, uint64_t handle)
{
    uint64_t default_stream =
        call->entry->flags & ENTRY_PER_THREAD ? STREAM_PER_THREAD : STREAM_LEGACY;
    call->event.call.stream = handle ? handle : default_stream;
}

static uint64_t call_site_key(struct driver_call *call)
{
    uint64_t key = hash_mix(call->kernel_handle ? code_generation() : 0, (uintptr_t)call << 16);
    key = hash_mix(hash_mix(key, (uintptr_t)call->entry), call->kernel_handle);
    uint64_t python_key = python_stack_key();
    call->is_from_python = python_key != 0;
    return hash_mix(key, python_key);
}

static void facts_apply(struct driver_call *call, struct site_facts facts)
{
    struct event_call *event = &call->event.call;
    event->thread = guard_thread_id();
    event->function = facts.function;
    event->python_frame = facts.python_frame;
    event->native_stack = facts.native_stack;
    call->kernel = facts.kernel;
    call->described = true;
}

void call_describe_site(struct driver_call *call)
{
    if (call->described)
        return;
    uint64_t key = call->site_key ? call->site_key : call_site_key(call);
    struct site_facts facts;
    // One instruction of Python seldom reaches one kernel by two native routes of the same depth.
    if (!site_find(key, call, call->is_from_python && !settings_want_everything(), &facts)) {
        journal_lock();
        facts.function = journal_string(call->entry->name);
        journal_unlock();
        facts.kernel = call->kernel_handle ? code_kernel(call->kernel_handle) : 0;
        facts.python_frame = python_stack_record();
        site_learn(key, call, &facts);
        callers_note(guard_thread_id());
        if (call->kernel_handle)
            driver_current_device(&(CUdevice){0});
    }
    facts_apply(call, facts);
}

bool call_recognise(struct driver_call *call)
{
    struct site_facts facts;
    if (!call->described && site_find(call->site_key, call, false, &facts))
        facts_apply(call, facts);
    return call->described;
}

void call_append(struct driver_call *call, enum event_kind kind)
{
    call->event.kind = kind;
    call_describe_site(call);
    if (event_has(kind, GIVES_WORK)) {
        graphs_note_capture(&call->event.work);
        forward_note((uint32_t)call->event.call.python_frame);
        if (call->choice)
            estimate_attach(call);
    }
    if (kind == EVENT_LAUNCH)
        operation_attach(&call->event.launch);
    ring_append(&call->event);
}

void call_append_setup(struct driver_call *call, enum setup_kind kind, uint32_t object)
{
    call->event.setup.kind = kind;
    call->event.setup.object = object;
    call_append(call, EVENT_SETUP);
}

bool call_was_slow(const struct driver_call *call)
{
    return call->event.call.duration_ns >= SLOW_CALL_NS;
}

void setup_record(struct driver_call *call)
{
    call_append_setup(call, call->function->kind, 0);
}

void slow_setup_record(struct driver_call *call)
{
    if (call_was_slow(call))
        setup_record(call);
}

void sync_record(struct driver_call *call)
{
    call->event.sync.event = call_argument(call, call->function->subject);
    call_append(call, call->function->kind);
    estimate_note_sync(call);
    if (call->function->kind == EVENT_WAIT)
        timing_note_wait(code_has_kernels());
}

// True if the stopwatch is to time it.
static bool call_prepare(struct driver_call *call)
{
    const struct function *function = call->function;
    if (function->stream || function->flags & FUNCTION_GIVES_WORK)
        call_set_stream(call, call_argument(call, function->stream));
    if (function->flags & FUNCTION_LAUNCHES)
        call->kernel_handle = call_argument(call, function->subject);
    if (function->flags & FUNCTION_REACHES_PEER && guard_enter()) {
        peers_expect();
        guard_leave();
    }
    if (function->flags & (FUNCTION_GIVES_CONTEXT | FUNCTION_ENDS_CONTEXT) && guard_enter()) {
        context_change_begin(call);
        guard_leave();
    }
    bool is_frequent = function->flags & FUNCTION_GIVES_WORK;
    bool blocks = function->flags & FUNCTION_MAY_BLOCK;
    if ((!is_frequent && !blocks) || !guard_enter())
        return false;
    threads_note_caller();
    // Between two launches a framework pushes all our data out of the caches. It comes back while
    // the driver works.
    call->site_key = call_site_key(call);
    ring_prefetch();
    if (blocks && session_is_running()) {
        call->event.call.start_ns = tick_now_ns();
        call_append(call, EVENT_BLOCKING);
    }
    bool is_timed = is_frequent && RELAXED(stopwatch_pace) && estimate_choose(call);
    guard_leave();
    return is_timed;
}

// Polling a stream or an event that has not finished is no failure.
static bool result_is_failure(CUresult result)
{
    return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
}

// Launches are nearly all of the calls, so theirs are made and recorded directly.
static uint64_t call_forward(const struct driver_call *call)
{
    if (call->function->record == launch_record)
        return entry_forward_eleven(call->entry, call->arguments);
    if (call->function->record == configured_launch_record)
        return entry_forward_six(call->entry, call->arguments);
    return entry_forward(call->entry, call->arguments);
}

static void call_record(struct driver_call *call)
{
    recorder *record = call->function->record;
    if (record == launch_record)
        launch_record(call);
    else if (record == configured_launch_record)
        configured_launch_record(call);
    else if (record)
        record(call);
}

HOT uint64_t call_handle(const struct entry *entry, struct arguments *arguments)
{
    struct driver_call call = {.entry = entry, .function = entry->row, .arguments = arguments};
    bool is_timed = call_prepare(&call);
    call.event.call.start_ns = tick_now_ns();
    if (is_timed && guard_enter()) {
        estimate_start(&call);
        guard_leave();
    }
    uint64_t result = call_forward(&call);
    call.event.call.duration_ns = tick_now_ns() - call.event.call.start_ns;
    if (!guard_enter())
        return result;
    if (call.timed.bracket)
        estimate_stop(&call, (CUresult)result);
    if (call.change.is_under_way)
        context_change_end(&call, (CUresult)result);
    if ((CUresult)result == CUDA_SUCCESS) {
        // A constructor may have called cuInit before its slot could be redirected.
        if (!session_is_running() && !(call.function->flags & FUNCTION_LOOKS_UP))
            session_start(entry->real, call.event.call.start_ns);
        call_record(&call);
    } else if (result_is_failure((CUresult)result) && !(call.function->flags & FUNCTION_LOOKS_UP)) {
        // Look-ups are left out: the CUDA 11 runtime probes for names that drivers lack.
        failure_record(&call, (CUresult)result);
        graphs_note_failure(&call, (CUresult)result);
    }
    if (call.timed.bracket)
        stopwatch_hand_over(&call.timed);
    guard_leave();
    return result;
}

void call_failed(const struct entry *entry, uint32_t result)
{
    if (result == CUDA_ERROR_NOT_READY && RELAXED(stopwatch_pace))
        overruns_note_poll(clock_now_ns());
    if (!result_is_failure(result) || !guard_enter())
        return;
    struct driver_call call = {.entry = entry};
    call.event.call.start_ns = tick_now_ns();
    failure_record(&call, result);
    guard_leave();
}
