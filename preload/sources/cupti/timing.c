#include "preload/sources/cupti/timing.h"

#include <stdio.h>

#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/base/lock.h"
#include "preload/base/wait.h"
#include "preload/core/source.h"
#include "preload/record/journal.h"
#include "preload/record/ring.h"
#include "preload/record/settings.h"
#include "preload/sources/cupti/activity.h"
#include "preload/sources/cupti/buffers.h"
#include "preload/sources/stopwatch/api.h"
#include "preload/sources/stopwatch/choices.h"

#define STOP_WAIT_MS 500
// Waiting lets the GPU catch up with the host, and so changes which kernels fall into a profiler's
// window. It is kept well under the time that CUPTI would take to start.
#define LEND_WAIT_MS 10
#define STOP_POLL_MS 5
// CUPTI is taken to be mute after this many flushes without a kernel, once the program has waited
// for one. A flush after which it holds no buffer counts for several.
#define MUTE_FLUSHES 8
#define EMPTY_FLUSH_WEIGHT 4
// Longer than it takes to start or stop CUPTI.
#define LOCK_WAIT_MS 2000
// For a constructor that some other thread is waiting for.
#define LOCK_WAIT_IN_LOADER_MS 100

// MEMCPY and MEMSET must stay on: without them CUPTI leaks memory for each graph launch.
static const struct {
    CUpti_ActivityKind kind;
    bool needed;
} KINDS[] = {
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, true},
    {CUPTI_ACTIVITY_KIND_MEMCPY, true},
    {CUPTI_ACTIVITY_KIND_MEMSET, true},
    {CUPTI_ACTIVITY_KIND_JIT, false},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Guarded by `lock`. A forked child does not use CUPTI.
static struct {
    enum timing_cause cause; // as the trace last heard it
    enum timing_state state;
    bool registered;
    bool enabled;
    bool broken;
    bool is_taken; // by a profiler that we cannot see
    unsigned silent_flushes;
    bool has_peers;
    bool times_are_on_host;
    const char *lent_why; // NULL unless it is lent
} timing;
static __typeof__(cuptiGetGraphNodeId) *_Atomic graph_node_id;
static atomic_bool is_abandoned;

static atomic_bool driver_has_started;
static atomic_bool has_awaited_kernel;
// Written only in the child of a fork, before it has threads.
static bool is_inherited;

bool timing_is_inherited(void)
{
    return is_inherited;
}

void timing_note_driver(void)
{
    driver_has_started = true;
}

void timing_after_fork(void)
{
    is_inherited = driver_has_started;
}

void timing_note_wait(bool has_launched)
{
    if (has_launched && !has_awaited_kernel)
        has_awaited_kernel = true;
}

// True once CUPTI is abandoned.
static bool abandonment_apply(void)
{
    if (is_abandoned && !timing.broken) {
        timing.broken = true;
        timing_lend("the program started a profiler while CUPTI was busy", false);
    }
    return is_abandoned;
}

void timing_lock(void)
{
    lock_take(&lock, LOCK_TIMING);
    abandonment_apply();
}

bool timing_try_lock(void)
{
    uint64_t start_ns = clock_now_ns();
    while (!lock_try(&lock, LOCK_TIMING)) {
        struct load_lock loader = linkmap_load_lock();
        bool blocks_loader = loader.is_held_here && loader.has_waiters;
        if (clock_now_ns() - start_ns >
            (blocks_loader ? LOCK_WAIT_IN_LOADER_MS : LOCK_WAIT_MS) * NS_PER_MS)
            return false;
        wait_ms(1);
    }
    abandonment_apply();
    return true;
}

void timing_abandon(void)
{
    is_abandoned = true;
    stopwatch_pace = PACE_OFF;
}

void timing_unlock(void)
{
    lock_release(&lock, LOCK_TIMING);
}

COLD bool timing_graph_node(CUgraphNode node, uint64_t *number)
{
    return graph_node_id && graph_node_id(node, number) == CUPTI_SUCCESS;
}

void timing_record_state(enum timing_state state, const char *detail)
{
    if (state == timing.state)
        return;
    timing.state = state;
    journal_lock();
    JOURNAL(timing, .time = journal_time(clock_now_ns()), .state = state,
            .detail = bytes_of(detail), .cupti_version = cupti.version);
    journal_flush();
    journal_unlock();
}

static void cause_record(enum timing_cause cause)
{
    if (cause == timing.cause)
        return;
    timing.cause = cause;
    if (cause != TIMED_NOT)
        timing_record_state(settings.timing == TIMING_MODE_ALL ? TIMING_ON : TIMING_SAMPLED,
                            cupti.path);
    ring_append(&(struct event){EVENT_TIMING, .timing = {clock_now_ns(), cause}});
}

static bool step_succeeded(CUptiResult result, const char *call)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = NULL;
    char detail[CUPTI_PATH_BYTES + 256];
    cupti.result_string(result, &name);
    snprintf(detail, sizeof detail, "%s in %s gave %s (%d)", call, cupti.path,
             name ? name : "an error", result);
    timing_record_state(TIMING_CUPTI_FAILED, detail);
    timing.broken = true;
    timing.is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return false;
}

// A call's record carries the id that joins it to its work. Before CUDA 12.5 they come only for
// all calls at once, which costs several times as much, and a call that the runtime makes is
// reported only as the runtime's.
static CUptiResult calls_switch(bool on)
{
    __typeof__(cupti.enable) kind_switch = on ? cupti.enable : cupti.disable;
    if (!cupti.enable_driver_call)
        return kind_switch(CUPTI_ACTIVITY_KIND_DRIVER) ?: kind_switch(CUPTI_ACTIVITY_KIND_RUNTIME);
    CUptiResult best = CUPTI_ERROR_NOT_SUPPORTED;
    for (CUpti_CallbackId id = 1; id < ACTIVITY_MAX_CALL_IDS; id++) {
        if (!activity_call_gives_work(CUPTI_CB_DOMAIN_DRIVER_API, id))
            continue;
        CUptiResult result = cupti.enable_driver_call(id, on);
        best = best == CUPTI_SUCCESS ? best : result;
    }
    return best;
}

static void records_disable(void)
{
    if (!timing.enabled)
        return;
    timing.enabled = false;
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        cupti.disable(KINDS[i].kind);
    if (timing.has_peers)
        cupti.disable(CUPTI_ACTIVITY_KIND_MEMCPY2);
    calls_switch(false);
}

// In device memory, a fault takes the times of all kernels since the last flush with it.
// Confidential computing refuses this.
static bool times_keep_on_host(void)
{
    uint8_t is_on = true;
    size_t size = sizeof is_on;
    return cupti.set_attribute &&
           cupti.set_attribute(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, &size,
                               &is_on) == CUPTI_SUCCESS;
}

static bool records_prepare(void)
{
    const char *why;
    if (!cupti_open(&why)) {
        timing_record_state(TIMING_NO_CUPTI, why);
        timing.broken = true;
        return false;
    }
    if (abandonment_apply())
        return false;
    cupti_note_attached();
    graph_node_id = cupti.graph_node_id;
    buffers_use(BUFFERS_OURS);
    timing.times_are_on_host = times_keep_on_host();
    timing.registered = step_succeeded(buffers_register(), "cuptiActivityRegisterCallbacks");
    return timing.registered;
}

// Calls go on first and off last, so that no kernel comes without its call.
static bool records_enable(void)
{
    if (!timing.registered && !records_prepare())
        return false;
    timing.enabled = true;
    bool working = step_succeeded(calls_switch(true), "enabling the records of driver calls");
    for (size_t i = 0; working && i < sizeof KINDS / sizeof *KINDS; i++) {
        CUptiResult result = cupti.enable(KINDS[i].kind);
        working = !KINDS[i].needed || step_succeeded(result, "cuptiActivityEnable");
    }
    if (!working)
        records_disable();
    else if (timing.has_peers)
        cupti.enable(CUPTI_ACTIVITY_KIND_MEMCPY2);
    return working;
}

void timing_add_peer_copies(void)
{
    if (timing.enabled && !timing.has_peers)
        cupti.enable(CUPTI_ACTIVITY_KIND_MEMCPY2);
    timing.has_peers = true;
}

static bool cupti_is_mute(void)
{
    return timing.silent_flushes >= MUTE_FLUSHES && !activity_has_kernels();
}

// A CUPTI that seems mute stays on, in case its first kernel is only long.
static void records_switch(enum timing_cause cause)
{
    if (cause == TIMED_NOT) {
        cause_record(cause);
        return records_disable();
    }
    if (!timing.enabled)
        stopwatch_pace = PACE_OFF;
    if (!timing.enabled && !records_enable())
        return;
    cause_record(cupti_is_mute() ? TIMED_NOT : cause);
    if (cupti_is_mute() && !stopwatch_pace && stopwatch_api.is_whole)
        timing_record_state(TIMING_CUPTI_FAILED,
                            "it reported no kernel at all, as it can under WSL2");
}

static void stopwatch_switch(enum timing_cause cause)
{
    enum pace pace = settings.timing == TIMING_MODE_SAMPLED ? PACE_SPARSE : PACE_OFF;
    if (cause != TIMED_NOT)
        pace = timing.cause == TIMED_NOT ? PACE_DENSE : PACE_OFF;
    if (timing.is_taken || !stopwatch_api.is_whole)
        pace = PACE_OFF;
    if (pace)
        timing_record_state(TIMING_ESTIMATED, NULL);
    else if (timing.state == TIMING_ESTIMATED)
        timing_record_state(TIMING_DISABLED, NULL);
    stopwatch_pace = pace;
}

void timing_set(enum timing_cause cause)
{
    if (!timing.lent_why && !timing.broken)
        records_switch(cause);
    if (!timing.lent_why)
        stopwatch_switch(cause);
}

void timing_flush(void)
{
    bool has_waited = has_awaited_kernel;
    if (timing.registered && buffers_ours_out())
        cupti.flush(0);
    if (timing.enabled && has_waited && timing.silent_flushes < MUTE_FLUSHES)
        timing.silent_flushes += buffers_ours_out() ? 1 : EMPTY_FLUSH_WEIGHT;
}

void timing_flush_after_fault(void)
{
    if (timing.lent_why || !timing.registered)
        return;
    activity_note_fault();
    if (cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) == CUPTI_SUCCESS && timing.times_are_on_host)
        ring_append(&(struct event){EVENT_FAULT_FLUSH, .time_ns = clock_now_ns()});
}

// Synchronising would be quicker, but could hang or spoil a capture where the program would not.
static void records_await(unsigned most_ms)
{
    cupti.flush(0);
    for (unsigned waited = 0; buffers_ours_out() && waited < most_ms; waited += STOP_POLL_MS) {
        // Work that is launched meanwhile would keep us waiting.
        records_switch(TIMED_NOT);
        wait_ms(STOP_POLL_MS);
        cupti.flush(0);
    }
    records_switch(TIMED_NOT);
}

void timing_stop(void)
{
    if (timing.lent_why || !timing.registered)
        return;
    records_await(STOP_WAIT_MS);
    cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

// A buffer that CUPTI kept would get the profiler's first records.
static void buffers_recall(void)
{
    if (!timing.registered)
        return;
    records_await(LEND_WAIT_MS);
    activity_excuse_unfinished(true);
    cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    activity_excuse_unfinished(false);
}

void timing_lend(const char *why, bool may_call)
{
    SOURCES_CALL(cupti_yield, may_call ? CUPTI_IS_LENT : CUPTI_IS_GONE);
    stopwatch_pace = PACE_OFF;
    if (!timing.lent_why && may_call) {
        buffers_recall();
        buffers_use(BUFFERS_PROFILERS);
    }
    if (!timing.lent_why || !may_call) {
        timing.registered = timing.enabled = false;
        graph_node_id = NULL;
        timing.lent_why = why;
        timing_note_shared(false);
    }
}

void timing_note_shared(bool shared)
{
    if (settings.timing == TIMING_MODE_OFF)
        return;
    if (shared && !is_abandoned) {
        buffers_use(BUFFERS_PROFILERS_READ);
        cause_record(settings.timing == TIMING_MODE_ALL ? TIMED_ALWAYS : TIMED_BY_PROGRAM);
    } else {
        cause_record(TIMED_NOT);
        timing_record_state(TIMING_YIELDED, timing.lent_why);
    }
}

void timing_reclaim(void)
{
    if (!is_abandoned)
        timing.lent_why = NULL;
}

bool timing_is_lent(void)
{
    return timing.lent_why != NULL;
}
