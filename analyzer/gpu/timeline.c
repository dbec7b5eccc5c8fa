#include "analyzer/gpu/timeline.h"

#include "analyzer/base/units.h"
#include "analyzer/gpu/stream/calls.h"
#include "analyzer/gpu/stream/correlator.h"

// No real queue is this deep.
#define HEAP_MAX (1U << 20)

static void heap_push(struct timeline *timeline, const struct queued_work *work)
{
    list_push(&timeline->heap, *work);
    struct queued_work *heap = timeline->heap.items;
    for (size_t at = timeline->heap.count - 1;
         at && heap[(at - 1) / 2].start_ns > work->start_ns;) {
        heap[at] = heap[(at - 1) / 2];
        heap[at = (at - 1) / 2] = *work;
    }
}

static struct queued_work heap_pop(struct timeline *timeline)
{
    struct queued_work *heap = timeline->heap.items;
    struct queued_work first = heap[0];
    size_t count = --timeline->heap.count;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].start_ns < heap[child].start_ns;
        if (heap[count].start_ns <= heap[child].start_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

static struct gpu_step *step_numbered(struct timeline *timeline, uint64_t number)
{
    const step_queue *steps = timeline->steps;
    return number >= steps->head && number < steps->tail ? queue_at(steps, number)
                                                         : &timeline->forgotten;
}

static uint64_t *split_part(struct split *split, enum work_class class)
{
    return class == WORK_COMPUTE         ? &split->compute_ns
           : class == WORK_COMMUNICATION ? &split->communication_ns
                                         : &split->copy_ns;
}

// Stops early where the device falls idle.
static void busy_advance(struct timeline *timeline, uint64_t to_ns)
{
    struct gpu_step *step = step_numbered(timeline, timeline->leader.step);
    for (enum work_class class = 0; class < WORK_CLASSES; class ++) {
        uint64_t ns = excess(MIN(timeline->busy_until_ns[class], to_ns), timeline->now_ns);
        if (!ns)
            continue;
        timeline->now_ns += ns;
        *split_part(&step->split, class) += ns;
        if (!timeline->leader.steady)
            continue;
        *split_part(timeline->steady, class) += ns;
        if (class != WORK_COMPUTE)
            timeline->busy_with[class]->totals.exposed_ns += ns;
    }
}

static void work_start(struct timeline *timeline, const struct queued_work *work)
{
    busy_advance(timeline, work->start_ns);
    // Work without times may have filled the gap before this.
    bool unknown = work->untimed_before > timeline->untimed_swept;
    if (unknown)
        step_numbered(timeline, work->step)->untimed =
            step_numbered(timeline, timeline->leader.step)->untimed = true;
    unknown |= !timeline->now_ns;
    if (unknown) {
        timeline->untimed_swept = work->untimed_before;
        timeline->now_ns = MAX(timeline->now_ns, work->start_ns);
    }
    uint64_t end_ns = MAX(timeline->now_ns, work->start_ns);
    // A gap between two steps belongs to the one in which the host spent most of it.
    bool is_earlier = work->step > timeline->leader.step &&
                      step_numbered(timeline, work->step)->start_ns >
                          timeline->now_ns + (end_ns - timeline->now_ns) / 2;
    const struct queued_work *owner = is_earlier ? &timeline->leader : work;
    struct gap gap = {.start_ns = timeline->now_ns,
                      .end_ns = end_ns,
                      .call_end_ns = work->call_end_ns,
                      .launcher = work->launcher,
                      .step = step_numbered(timeline, owner->step),
                      .steady = owner->steady,
                      .follows_unknown = unknown,
                      .total = timeline->steady};
    blame_gap(&timeline->blame, &gap);
    timeline->now_ns = gap.end_ns;
    if (work->step >= timeline->leader.step)
        timeline->leader = *work;
    if (work->end_ns > timeline->busy_until_ns[work->class]) {
        timeline->busy_until_ns[work->class] = work->end_ns;
        timeline->busy_with[work->class] = work->use;
    }
}

static void sweep(struct timeline *timeline, uint64_t to_ns)
{
    while (timeline->heap.count &&
           (timeline->heap.items[0].start_ns <= to_ns || timeline->heap.count >= HEAP_MAX)) {
        struct queued_work work = heap_pop(timeline);
        work_start(timeline, &work);
    }
}

void timeline_add(struct timeline *timeline, const struct activity *activity,
                  const struct moment *moment, struct site_use *use, struct site_use *launcher)
{
    const struct event *call = activity->call;
    if (!activity->ran) {
        // An empty copy, or one within the host, never has a record.
        if (activity->kind == EVENT_KERNEL || activity->kind == EVENT_GRAPH_LAUNCH) {
            timeline->untimed++;
            step_numbered(timeline, moment->step)->untimed = true;
        }
        return;
    }
    const struct event_device *ran = &activity->ran->ran;
    // Nothing that is still to come can start before this call did.
    sweep(timeline, excess(call ? call->time_ns : ran->start_ns, CLOCK_SLACK_NS));
    struct queued_work work = {.start_ns = ran->start_ns,
                               .end_ns = ran->start_ns + ran->duration_ns,
                               .call_end_ns = call ? call_end_ns(call) : 0,
                               .step = moment->step,
                               .untimed_before = timeline->untimed,
                               .use = use,
                               .launcher = launcher,
                               .class = activity->kind != EVENT_KERNEL ? WORK_COPY
                                        : use->communicates            ? WORK_COMMUNICATION
                                                                       : WORK_COMPUTE,
                               .steady = moment->phase == PHASE_STEADY};
    heap_push(timeline, &work);
}

void timeline_finish(struct timeline *timeline)
{
    sweep(timeline, UINT64_MAX);
    busy_advance(timeline, UINT64_MAX);
    list_free(&timeline->heap);
    blame_deinit(&timeline->blame);
}
