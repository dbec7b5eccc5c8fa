#include "preload/sources/stopwatch/backlog.h"

#include <sys/param.h>

#include "format/events.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/base/thread.h"
#include "preload/sources/stopwatch/choices.h"

// A further stream takes the place of the one that ends first, and an event that of any other.
#define LANES 32
#define MARKS 256

// A forked child cannot use CUDA.
static HOT_DATA struct lane {
    _Atomic uint64_t key;
    _Atomic uint64_t device;
    _Atomic uint64_t due_ns;
    _Atomic uint64_t total_ns; // of all that it has had to do, or to wait for
} lanes[LANES];

static struct mark {
    _Atomic uint64_t event;
    struct lane *_Atomic lane;
    _Atomic uint64_t total_ns; // the lane's at that time, as is the next
    _Atomic uint64_t due_ns;
} marks[MARKS];

static struct lane *lane_of(struct queue queue)
{
    // Other handles belong to one device, whichever is current.
    uint64_t key = queue.stream == STREAM_PER_THREAD
                       ? hash_mix(queue.device, (uintptr_t)&thread_state)
                   : queue.stream == STREAM_LEGACY ? queue.device + 1
                                                   : queue.stream;
    struct lane *first = lanes;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        if (RELAXED(lane->key) == key)
            return lane;
        if (RELAXED(lane->due_ns) < RELAXED(first->due_ns))
            first = lane;
    }
    first->key = key;
    first->device = queue.device;
    return first;
}

void backlog_add(struct queue queue, uint64_t now_ns, uint64_t length_ns)
{
    struct lane *lane = lane_of(queue);
    uint64_t due_ns = RELAXED(lane->due_ns);
    SET_RELAXED(lane->due_ns, MAX(due_ns, now_ns) + length_ns);
    SET_RELAXED(lane->total_ns, RELAXED(lane->total_ns) + length_ns);
}

static struct mark *mark_of(uint64_t event)
{
    return &marks[hash_mix(0, event) % MARKS];
}

void backlog_mark(struct queue queue, uint64_t event)
{
    struct lane *lane = lane_of(queue);
    struct mark *mark = mark_of(event);
    SET_RELAXED(mark->lane, lane);
    SET_RELAXED(mark->total_ns, RELAXED(lane->total_ns));
    SET_RELAXED(mark->due_ns, RELAXED(lane->due_ns));
    atomic_store_explicit(&mark->event, event, memory_order_release);
}

void backlog_await(struct queue queue, uint64_t event)
{
    const struct mark *mark = mark_of(event);
    uint64_t awaited_ns = mark->event == event ? mark->due_ns : 0;
    uint64_t due_ns = lane_of(queue)->due_ns;
    if (awaited_ns > due_ns)
        backlog_add(queue, due_ns, awaited_ns - due_ns);
}

static uint64_t lane_limit(struct lane *lane, uint64_t latest_ns)
{
    uint64_t due_ns = lane->due_ns;
    if (due_ns <= latest_ns)
        return 0;
    SET_RELAXED(lane->due_ns, latest_ns);
    return due_ns - latest_ns;
}

uint64_t backlog_reach(uint64_t event, uint64_t now_ns)
{
    const struct mark *mark = mark_of(event);
    struct lane *lane = mark->event == event ? mark->lane : NULL;
    return lane ? lane_limit(lane, now_ns + (lane->total_ns - mark->total_ns)) : 0;
}

uint64_t backlog_drain(struct queue queue, uint64_t now_ns)
{
    if (queue.stream != STREAM_NONE)
        return lane_limit(lane_of(queue), now_ns);
    uint64_t early_ns = 0;
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++)
        early_ns += lane->device == queue.device ? lane_limit(lane, now_ns) : 0;
    return early_ns;
}

uint64_t backlog_due_ns(void)
{
    uint64_t latest_ns = 0;
    for (const struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        uint64_t due_ns = lane->due_ns;
        latest_ns = MAX(latest_ns, due_ns);
    }
    return latest_ns;
}
