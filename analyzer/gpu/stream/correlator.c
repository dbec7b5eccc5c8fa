#include "analyzer/gpu/stream/correlator.h"

#include "analyzer/base/queue.h"
#include "analyzer/base/units.h"

#define EARLY_IDS_MAX 4096
// The middle of a call this short shows how far apart the clocks are.
#define SHORT_CALL_NS (10 * MICROSECOND_NS)
#define SKEW_SMOOTHING 16

struct open_call {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t position;
    bool matched;
};

struct thread_calls {
    QUEUE(struct open_call) calls; // by time
    QUEUE(struct event_correlation) early_ids;
    uint64_t next; // the call after the one last matched
};

static struct thread_calls *thread_find(struct correlator *correlator, uint64_t id)
{
    struct thread_calls *thread = map_pointer(&correlator->thread_of, id);
    if (!thread) {
        thread = NEW(struct thread_calls);
        map_set_pointer(&correlator->thread_of, id, thread);
        list_push(&correlator->threads, thread);
    }
    return thread;
}

static uint64_t call_distance_ns(const struct open_call *call, uint64_t time_ns)
{
    return excess(call->start_ns, time_ns) + excess(time_ns, call->end_ns);
}

static bool call_is_kept(const struct thread_calls *thread, uint64_t at)
{
    return at >= thread->calls.head && at < thread->calls.tail;
}

// The queue's tail if no call is near enough, or the nearest has its id: to take the next one
// would shift every later id too.
static uint64_t call_nearest(const struct thread_calls *thread, uint64_t time_ns)
{
    if (call_is_kept(thread, thread->next) && !queue_at(&thread->calls, thread->next)->matched &&
        call_distance_ns(queue_at(&thread->calls, thread->next), time_ns) <=
            EVENT_CORRELATION_TICK_NS)
        return thread->next;
    uint64_t low = thread->calls.head;
    for (uint64_t high = thread->calls.tail; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (queue_at(&thread->calls, middle)->end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t nearest = thread->calls.tail;
    uint64_t nearest_ns = CLOCK_SLACK_NS;
    for (uint64_t at = excess(low, 1); at <= low; at++) {
        if (!call_is_kept(thread, at))
            continue;
        uint64_t distance_ns = call_distance_ns(queue_at(&thread->calls, at), time_ns);
        if (distance_ns < nearest_ns) {
            nearest = at;
            nearest_ns = distance_ns;
        }
    }
    return call_is_kept(thread, nearest) && !queue_at(&thread->calls, nearest)->matched
               ? nearest
               : thread->calls.tail;
}

// False if its call may be still to come.
static bool id_settle(struct correlator *correlator, struct thread_calls *thread,
                      const struct event_correlation *id)
{
    uint64_t time_ns = id->time_ns - (uint64_t)correlator->skew_ns;
    uint64_t at = call_nearest(thread, time_ns);
    if (at == thread->calls.tail)
        return queue_count(&thread->calls) && queue_at(&thread->calls, at - 1)->end_ns >= time_ns;
    struct open_call *call = queue_at(&thread->calls, at);
    call->matched = true;
    thread->next = at + 1;
    // Launches can follow each other faster than the clocks differ, so the difference is tracked.
    uint64_t duration_ns = call->end_ns - call->start_ns;
    if (duration_ns < SHORT_CALL_NS)
        correlator->skew_ns +=
            (int64_t)(time_ns - call->start_ns - duration_ns / 2) / SKEW_SMOOTHING;
    if (call->position >= correlator->first_position)
        correlator->matched(correlator->context, call->position, (uint32_t)id->correlation);
    return true;
}

void correlator_call(struct correlator *correlator, const struct event_call *call,
                     uint64_t position)
{
    struct thread_calls *thread = thread_find(correlator, call->thread);
    // One forgotten call stays, to take the ids of those before it.
    while (queue_count(&thread->calls) > 1 &&
           queue_at(&thread->calls, thread->calls.head + 1)->position < correlator->first_position)
        thread->calls.head++;
    *queue_push(&thread->calls) =
        (struct open_call){call->start_ns, call->start_ns + call->duration_ns, position, false};
    while (queue_count(&thread->early_ids) &&
           id_settle(correlator, thread, queue_at(&thread->early_ids, thread->early_ids.head)))
        thread->early_ids.head++;
}

void correlator_id(struct correlator *correlator, const struct event_correlation *id)
{
    struct thread_calls *thread = thread_find(correlator, id->thread);
    if (id_settle(correlator, thread, id))
        return;
    if (queue_count(&thread->early_ids) == EARLY_IDS_MAX)
        thread->early_ids.head++;
    *queue_push(&thread->early_ids) = *id;
}

void correlator_deinit(struct correlator *correlator)
{
    list_each(thread, &correlator->threads) {
        free((*thread)->calls.items);
        free((*thread)->early_ids.items);
        free(*thread);
    }
    list_free(&correlator->threads);
    map_free(&correlator->thread_of);
}
