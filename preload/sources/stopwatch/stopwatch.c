#include "preload/sources/stopwatch/stopwatch.h"

#include <string.h>
#include <sys/param.h>

#include "preload/base/hot.h"
#include "preload/base/wait.h"
#include "preload/core/background.h"
#include "preload/core/source.h"
#include "preload/record/ring.h"
#include "preload/sources/stopwatch/api.h"

// The delay grows while the host is too slow for it, and shrinks while it is not.
#define LEAST_DELAY_NS 15000
#define MOST_EXTRA_DELAY_NS 85000
#define DELAY_GROWTH_NS 4000
#define DELAY_DECAY_NS 250

// Of a reading for which the host was in time, and of one around a call that blocks.
#define USUAL_ERROR_NS 500
#define BLOCKING_ERROR_NS 10000
// One that was later than this, and than a tenth of its length, is dropped if there are others.
#define MOST_LATE_NS 50000
#define MOST_LATE_WITH_DELAY_NS 2000
#define LATE_PARTS 10
#define SHORTEST_WORK_NS 800
#define PLACES 32
// Such work may never come again.
#define FIRST_READING_PATIENCE_NS (2 * NS_PER_MS)
// For work that is still running at the exit.
#define END_WAIT_MS 500
#define END_POLL_MS 5

HOT_DATA atomic_uint stopwatch_open_places;

// A forked child starts again from zeros.
static struct {
    struct {
        _Atomic(CUstream) stream;
        atomic_bool is_disturbed; // another thread's work may lie within it
    } places[PLACES];
    _Atomic uint64_t readings;
    _Atomic uint64_t extra_delay_ns;
    bool has_unfinished; // guarded by the contexts' lock
} stopwatch;

// The legacy stream waits for most others.
static bool streams_meet(CUstream first, CUstream second)
{
    return first == CU_STREAM_LEGACY || second == CU_STREAM_LEGACY ||
           (first == second && first != CU_STREAM_PER_THREAD);
}

// True if it spoilt any.
static bool places_spoil(unsigned places, CUstream stream)
{
    bool has_met = false;
    for (; places; places &= places - 1) {
        unsigned place = (unsigned)__builtin_ctz(places);
        if (streams_meet(stopwatch.places[place].stream, stream))
            stopwatch.places[place].is_disturbed = has_met = true;
    }
    return has_met;
}

COLD void stopwatch_spoil(CUstream stream)
{
    places_spoil(stopwatch_open_places, stream);
}

static bool place_take(struct timed_call *call)
{
    unsigned others = stopwatch_open_places;
    do {
        if (others == UINT32_MAX)
            return false;
        call->place = (unsigned)__builtin_ctz(~others);
    } while (
        !atomic_compare_exchange_weak(&stopwatch_open_places, &others, others | 1U << call->place));
    stopwatch.places[call->place].stream = call->stream;
    stopwatch.places[call->place].is_disturbed = places_spoil(others, call->stream);
    return true;
}

// True if it was disturbed.
static bool place_leave(const struct timed_call *call)
{
    bool is_disturbed = stopwatch.places[call->place].is_disturbed;
    stopwatch_open_places &= ~(1U << call->place);
    return is_disturbed;
}

// NULL if the stream is being captured, or belongs to a context other than the thread's.
static CUcontext stream_context(CUstream stream)
{
    CUcontext current = NULL;
    CUcontext owner = NULL;
    CUstreamCaptureStatus status;
    return !stopwatch_api.context_current(&current) && current &&
                   !stopwatch_api.is_capturing(stream, &status) &&
                   status == CU_STREAM_CAPTURE_STATUS_NONE &&
                   !stopwatch_api.stream_context(stream, &owner) && owner == current
               ? current
               : NULL;
}

static struct bracket *bracket_find_free(struct context *context)
{
    for (unsigned i = 0; i < context->brackets_used; i++)
        if (context->brackets[i].state == BRACKET_FREE)
            return &context->brackets[i];
    if (context->brackets_used == CONTEXT_BRACKETS)
        return NULL;
    struct bracket *bracket = &context->brackets[context->brackets_used];
    context->has_failed = stopwatch_api.event_create(&bracket->start, CU_EVENT_DEFAULT) ||
                          stopwatch_api.event_create(&bracket->end, CU_EVENT_DEFAULT);
    context->brackets_used += !context->has_failed;
    return context->has_failed ? NULL : bracket;
}

static void bracket_take(struct timed_call *call, uint64_t patience_ns)
{
    CUcontext handle = stream_context(call->stream);
    if (!handle || !contexts_try_lock(patience_ns))
        return;
    call->context = context_of(handle);
    if (call->context && !call->context->has_failed &&
        (call->bracket = bracket_find_free(call->context))) {
        call->bracket->state = BRACKET_OPEN;
        call->context->open_brackets++;
    }
    contexts_unlock();
}

COLD void stopwatch_hand_over(struct timed_call *call)
{
    call->bracket->state = call->bracket->number ? BRACKET_QUEUED : BRACKET_FREE;
    call->context->open_brackets--;
    call->bracket = NULL;
}

static uint64_t delay_ns(void)
{
    return LEAST_DELAY_NS + stopwatch.extra_delay_ns;
}

static bool bracket_open(struct timed_call *call, struct choice *choice)
{
    struct bracket *bracket = call->bracket;
    bracket->choice = choice;
    bracket->tag = choice->tag;
    bracket->number = 0;
    bracket->has_delay =
        call->use == BRACKET_KERNEL && delay_queue(&call->context->delay, call->stream, delay_ns());
    call->opened_ns = clock_now_ns();
    if (stopwatch_api.event_record(bracket->start, call->stream) != CUDA_SUCCESS)
        stopwatch_hand_over(call);
    return call->bracket;
}

void stopwatch_start(struct timed_call *call, struct choice *choice, CUstream stream,
                     enum bracket_use use)
{
    *call = (struct timed_call){.stream = stream, .use = use};
    if (!place_take(call))
        return;
    CUstreamCaptureMode mode = capture_mode_relax();
    bracket_take(call, choice->readings ? 0 : FIRST_READING_PATIENCE_NS);
    if (!call->bracket || !bracket_open(call, choice))
        place_leave(call);
    capture_mode_restore(mode);
}

static uint64_t lateness_measure(const struct timed_call *call)
{
    uint64_t taken_ns = clock_now_ns() - call->opened_ns;
    bool is_late = stopwatch_api.event_query(call->bracket->start) == CUDA_SUCCESS;
    if (!call->bracket->has_delay)
        return is_late ? taken_ns : 0;
    uint64_t extra_ns = stopwatch.extra_delay_ns;
    stopwatch.extra_delay_ns = is_late ? MIN(extra_ns + DELAY_GROWTH_NS, MOST_EXTRA_DELAY_NS)
                                       : extra_ns - MIN(extra_ns, DELAY_DECAY_NS);
    return is_late ? taken_ns - MIN(taken_ns, LEAST_DELAY_NS + extra_ns) : 0;
}

uint32_t stopwatch_stop(struct timed_call *call, bool has_succeeded)
{
    struct bracket *bracket = call->bracket;
    CUstreamCaptureMode mode = capture_mode_relax();
    if (has_succeeded && !stopwatch_api.event_record(bracket->end, call->stream)) {
        bracket->is_blocking = call->use == BRACKET_BLOCKING_WORK;
        bracket->late_ns = bracket->is_blocking ? 0 : lateness_measure(call);
        bracket->number = (uint32_t)(stopwatch.readings++ % READING_NUMBER_MAX + 1);
    }
    capture_mode_restore(mode);
    bracket->is_spoilt = place_leave(call);
    return bracket->number;
}

static void bracket_read(const struct context *context, const struct bracket *bracket)
{
    uint64_t apart_ns = events_apart_ns(bracket->start, bracket->end);
    uint64_t added_ns = context->delay.events_ns + bracket->late_ns;
    uint64_t ns = MAX(apart_ns, added_ns + SHORTEST_WORK_NS) - added_ns;
    struct choice *choice = bracket->choice->tag == bracket->tag ? bracket->choice : NULL;
    uint64_t most_late_ns = bracket->has_delay ? MOST_LATE_WITH_DELAY_NS : MOST_LATE_NS;
    bool is_too_late = bracket->late_ns > MAX(most_late_ns, ns / LATE_PARTS);
    if (!apart_ns || bracket->is_spoilt || (is_too_late && choice && choice->readings))
        ns = 0;
    if (choice)
        choice_learn(choice, ns);
    uint64_t error_ns =
        bracket->is_blocking ? BLOCKING_ERROR_NS : USUAL_ERROR_NS + bracket->late_ns / 2;
    ring_append(
        &(struct event){EVENT_READING, .reading = {clock_now_ns(), bracket->number, ns, error_ns}});
}

void stopwatch_collect(struct context *context)
{
    for (unsigned i = 0; i < context->brackets_used && !context->has_failed; i++) {
        struct bracket *bracket = &context->brackets[i];
        if (bracket->state != BRACKET_QUEUED)
            continue;
        CUresult result = stopwatch_api.event_query(bracket->end);
        if (result == CUDA_SUCCESS) {
            bracket_read(context, bracket);
            bracket->state = BRACKET_FREE;
        }
        stopwatch.has_unfinished |= result == CUDA_ERROR_NOT_READY;
        // As after a fault.
        context->has_failed = result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
    }
}

// True if some work is still running.
static bool all_collect(void)
{
    if (!contexts_try_lock(0))
        return false;
    stopwatch.has_unfinished = false;
    contexts_visit(stopwatch_collect);
    bool has_unfinished = stopwatch.has_unfinished;
    contexts_unlock();
    return has_unfinished;
}

static void stopwatch_tick(unsigned count)
{
    (void)count;
    all_collect();
    if (stopwatch_pace)
        choices_tick(TICK_MS * NS_PER_MS);
}

static void stopwatch_end(void)
{
    stopwatch_pace = PACE_OFF;
    for (unsigned waited = 0; all_collect() && waited < END_WAIT_MS; waited += END_POLL_MS)
        wait_ms(END_POLL_MS);
}

static void stopwatch_after_fork(void)
{
    stopwatch_pace = PACE_OFF;
    stopwatch_open_places = 0;
    memset(&stopwatch, 0, sizeof stopwatch);
    contexts_after_fork();
}

SOURCE(stopwatch_source) = {
    .after_fork = stopwatch_after_fork, .tick = stopwatch_tick, .background_end = stopwatch_end};
