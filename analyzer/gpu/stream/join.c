#include "analyzer/gpu/stream/join.h"

#include <limits.h>
#include <sys/param.h>

#include "analyzer/gpu/stream/calls.h"
#include "analyzer/gpu/stream/captures.h"
#include "analyzer/gpu/stream/ranges.h"
#include "analyzer/gpu/stream/relay.h"
#include "analyzer/gpu/stream/reorder.h"
#include "analyzer/gpu/stream/resume.h"
#include "analyzer/gpu/stream/shifts.h"

// Releasing after every event would find little to release.
#define RELEASE_INTERVAL 64
#define CACHE_LINE_BYTES 128

enum {
    NAME_REJECTED = 1,
    NAME_SELECTED = 2,
};

// The hashes of kernels' names.
struct namer {
    const struct process *process;
    struct map hash_of; // by a string's address
};

// The two halves may run on two threads (see relay.h), so they are kept on separate cache lines.
struct join { // NOLINT(clang-analyzer-optin.performance.Padding)
    const struct gpu_source *source;
    const struct join_consumer *consumer;
    struct resumption resumed; // its start is set before the first event
    // As events enter the reorder buffer:
    _Alignas(CACHE_LINE_BYTES) struct damage *damage;
    struct stepper stepper;
    bool sampled;
    bool has_estimates;
    bool cupti_is_mute; // it was on, and then given up
    enum confirmation absent;
    size_t timing_changes_seen;
    uint64_t events_seen;
    struct namer entry_namer;
    struct reorder_buffer reorder;
    // As they leave it:
    _Alignas(CACHE_LINE_BYTES) uint64_t first_joined_ns;
    bool has_unknown_launches;
    struct moment moment;
    activity_list work;
    struct ranges *ranges;
    struct captures captures;
    struct shifts shifts;
    struct namer namer;
    struct map name_verdict;
    struct map records_owed; // by name
};

static const struct kernel_code *launch_code(const struct process *process,
                                             const struct event *event)
{
    return event && event->kind == EVENT_LAUNCH ? NUMBERED(&process->kernels, event->launch.kernel)
                                                : NULL;
}

// NULL unless the event is a kernel or its launch.
static const char *kernel_name(const struct process *process, const struct event *event)
{
    const struct kernel_code *code = launch_code(process, event);
    const char *name = code ? code->name : NULL;
    if (event->kind == EVENT_KERNEL)
        name = process_string(process, event->kernel.name);
    else if (event->kind != EVENT_LAUNCH)
        return NULL;
    return name ? name : "?";
}

static uint64_t event_name(void *context, const struct event *event)
{
    struct namer *namer = context;
    const char *name = kernel_name(namer->process, event);
    if (!name)
        return event_has(event->kind, IS_CALL) ? call_device_kind(event) : event->kind;
    uint64_t hash = map_get(&namer->hash_of, (uintptr_t)name);
    if (!hash)
        map_set(&namer->hash_of, (uintptr_t)name, hash = hash_text(0, name));
    return hash;
}

static bool time_is_selected(const struct join *join, uint64_t time_ns)
{
    return time_ns >= MAX(join->source->from_ns, join->resumed.start_ns) &&
           time_ns < join->source->to_ns;
}

static bool name_is_selected(struct join *join, const char *name)
{
    uint64_t verdict = name ? map_get(&join->name_verdict, (uintptr_t)name) : NAME_REJECTED;
    if (!verdict) {
        verdict =
            gpu_filter_matches_name(join->source->filter, name) ? NAME_SELECTED : NAME_REJECTED;
        map_set(&join->name_verdict, (uintptr_t)name, verdict);
    }
    return verdict == NAME_SELECTED;
}

int activity_device(const struct process *process, const struct activity *activity)
{
    if (activity->ran)
        return (int)MIN(activity->ran->ran.device, INT_MAX);
    if (activity->call && event_estimate(activity->call)->device)
        return (int)MIN(event_estimate(activity->call)->device - 1, INT_MAX);
    return process->devices.count == 1 ? (int)process->devices.items[0].ordinal : NO_DEVICE;
}

// A record that comes after the reorder buffer gave up on it must not count its launch a second
// time.
static bool activity_is_repeat(struct join *join, const struct activity *activity)
{
    if (activity->call && activity->confirmation != RAN_UNCONFIRMED)
        return false;
    uint64_t name = activity->name ? hash_text(0, activity->name) : activity->kind;
    uint64_t owed = map_get(&join->records_owed, name);
    if (activity->call || owed)
        map_set(&join->records_owed, name, activity->call ? owed + 1 : owed - 1);
    return !activity->call && owed;
}

static void activity_add(struct join *join, struct activity activity)
{
    const struct gpu_filter *filter = join->source->filter;
    const struct event *described = activity.ran ? activity.ran : activity.origin;
    activity.kind = EVENT_GRAPH_LAUNCH;
    if (described) {
        activity.kind = activity.ran ? described->kind : call_device_kind(described);
        activity.name = kernel_name(join->source->process, described);
    }
    activity.code = activity.name ? launch_code(join->source->process, activity.origin) : NULL;
    if (!described && activity_estimate(&activity))
        activity.name = REPLAYS_NAME;
    if (activity_is_repeat(join, &activity))
        return;
    if (activity_estimate(&activity))
        shifts_follow(&join->shifts, &activity);
    if (!activity.range)
        activity.range = join->moment.range;
    activity.selected = join->moment.selected &&
                        (!filter->name || name_is_selected(join, activity.name)) &&
                        (!filter->by_device || activity_device(join->source->process, &activity) ==
                                                   (int64_t)filter->device);
    list_push(&join->work, activity);
}

// For a call that has no record from CUPTI.
static struct activity activity_unrecorded(const struct reorder_entry *entry)
{
    struct activity activity = {.confirmation = entry->absent, .call = &entry->event};
    if (event_estimate(&entry->event)->device)
        activity.confirmation = entry->reading.duration_ns ? RAN_READ : RAN_OUTSIDE_SAMPLE;
    if (activity.confirmation == RAN_READ)
        activity.reading = &entry->reading;
    if (entry->event.kind != EVENT_GRAPH_LAUNCH)
        activity.origin = &entry->event;
    return activity;
}

static void nodes_add(struct join *join, const struct reorder_entry *entry,
                      const record_list *records)
{
    const struct event *call = &entry->event;
    struct capture *capture = captures_find(&join->captures, call->graph_launch.source);
    bool is_whole = !records->count && event_estimate(call)->device;
    if (is_whole || (!capture && !records->count))
        activity_add(join, activity_unrecorded(entry));
    if (capture)
        capture_begin_replay(capture);
    list_each(ran, records) {
        const struct captured_call *node =
            capture ? capture_claim(capture, (*ran)->ran.graph_node, event_name(&join->namer, *ran))
                    : NULL;
        activity_add(join, (struct activity){.ran = *ran,
                                             .call = call,
                                             .origin = node ? &node->event : NULL,
                                             .range = node ? node->range : NULL});
    }
    // With as many records as calls, an unclaimed call was replaced by an update, and did not run.
    if (!capture || records->count >= capture->calls.count)
        return;
    list_each(node, &capture->calls)
        if (node->replay != capture->replay)
            activity_add(join,
                         (struct activity){.confirmation = is_whole ? RAN_IN_REPLAY : entry->absent,
                                           .call = call,
                                           .origin = &node->event,
                                           .range = node->range});
}

static void work_gather(struct join *join, const struct reorder_entry *entry,
                        const record_list *records)
{
    const struct event *call = &entry->event;
    const char *range = capture_is_listed(call->work.capture) ? NULL : join->moment.range;
    if (call->work.capture)
        captures_add(&join->captures, call, event_name(&join->namer, call), range);
    else if (call->kind == EVENT_GRAPH_LAUNCH)
        nodes_add(join, entry, records);
    else if (!records->count)
        activity_add(join, activity_unrecorded(entry));
    else
        list_each(ran, records)
            activity_add(join, (struct activity){.ran = *ran, .call = call, .origin = call});
}

static void event_give(struct join *join, const struct event *event, const struct moment *moment)
{
    join->consumer->take(event, moment, &join->work, join->consumer->context);
    join->work.count = 0;
}

static void moment_select(struct join *join, uint64_t time_ns)
{
    const struct gpu_filter *filter = join->source->filter;
    uint64_t step = join->moment.step;
    join->moment.selected =
        time_is_selected(join, time_ns) &&
        (!filter->by_step || (step >= filter->first_step && step <= filter->last_step));
}

static void moment_advance(struct join *join, const struct reorder_entry *entry)
{
    const struct event *event = &entry->event;
    if (entry->begins_step) {
        join->moment.step++;
        join->moment.phase = entry->phase;
    }

    join->moment.range =
        event_has(event->kind, IS_CALL) ? ranges_current(join->ranges, event->call.thread) : NULL;
    moment_select(join, event->time_ns);
}

static void tally_emit(struct join *join, uint64_t kernel, uint64_t count)
{
    const struct kernel_code *code = NUMBERED(&join->source->process->kernels, kernel);
    join->has_unknown_launches |= !code;
    if (code && code->name)
        join->consumer->earlier_launches(code->name, count, join->consumer->context);
}

static void tally_expand(struct join *join, const struct event_tally *tally)
{
    const struct capture *capture = captures_find(&join->captures, tally->capture);
    if (!capture) {
        tally_emit(join, tally->kernel, tally->count);
        return;
    }
    list_each(node, &capture->calls)
        if (node->event.kind == EVENT_LAUNCH)
            tally_emit(join, node->event.launch.kernel, tally->count);
}

static void orphans_emit(struct join *join, const record_list *records)
{
    join->moment.range = NULL;
    list_each(ran, records) {
        // The launch was among the events that were passed over, and is in a tally.
        if (join->resumed.start_ns &&
            (!join->first_joined_ns || (*ran)->time_ns < join->first_joined_ns))
            continue;
        moment_select(join, (*ran)->time_ns);
        activity_add(join, (struct activity){.ran = *ran});
        event_give(join, NULL, &join->moment);
    }
}

static void entry_emit(void *context, const struct reorder_entry *entry, const record_list *records)
{
    struct join *join = context;
    if (!entry)
        return orphans_emit(join, records);
    const struct event *event = &entry->event;
    if (event->kind == EVENT_TALLY)
        return tally_expand(join, &event->tally);
    if (event_has(event->kind, IS_GENERAL))
        return event_give(join, event,
                          &(struct moment){.selected = time_is_selected(join, event->time_ns)});
    // Records are released by the time they started, so those of earlier launches come for as long
    // as the device takes to reach the first launch that was read.
    if (records->count && !join->first_joined_ns)
        join->first_joined_ns = records->items[0]->time_ns;
    moment_advance(join, entry);
    if (event_gives_work(event))
        work_gather(join, entry, records);
    event_give(join, event, &join->moment);
}

static enum confirmation absence(const struct join *join, bool is_timed)
{
    if (is_timed)
        return join->cupti_is_mute ? RAN_OUTSIDE_SAMPLE : RAN_UNCONFIRMED;
    return join->sampled ? RAN_OUTSIDE_SAMPLE : RAN_UNTIMED;
}

static void timing_survey(struct join *join)
{
    list_each(change, &join->source->process->timing) {
        join->has_estimates |= change->state == TIMING_ESTIMATED;
        if (change->state == TIMING_ON || change->state == TIMING_SAMPLED) {
            join->reorder.may_have_records = true;
            join->cupti_is_mute = false;
        } else if (change->state == TIMING_CUPTI_FAILED) {
            join->cupti_is_mute = join->reorder.may_have_records;
        }
    }
}

// The journal says when timing began and ended; EVENT_TIMING marks the windows within that.
static void timing_follow(struct join *join, const struct event *event)
{
    const struct process *process = join->source->process;
    while (join->timing_changes_seen < process->timing.count &&
           process->timing.items[join->timing_changes_seen].time_ns <= event->time_ns) {
        enum timing_state state = process->timing.items[join->timing_changes_seen++].state;
        bool in_window = join->absent == RAN_UNCONFIRMED;
        // Timing that was off until a window opened is a sample like any other.
        bool precedes_window =
            state == TIMING_DISABLED && join->timing_changes_seen < process->timing.count &&
            process->timing.items[join->timing_changes_seen].state == TIMING_SAMPLED;
        join->sampled = state == TIMING_SAMPLED || state == TIMING_ESTIMATED || precedes_window ||
                        (state == TIMING_DISABLED && join->has_estimates);
        join->absent = absence(join, state == TIMING_ON || (state == TIMING_SAMPLED && in_window));
    }
    if (event->kind == EVENT_TIMING)
        join->absent = absence(join, event->timing.cause != TIMED_NOT);
}

// A step's phase is known when it ends, so its entries are held until then.
static void step_settle(struct join *join, enum step_phase phase)
{
    struct reorder_buffer *reorder = &join->reorder;
    if (reorder->held_from != UINT64_MAX && reorder->held_from >= reorder->entries.head)
        queue_at(&reorder->entries, reorder->held_from)->phase = (uint8_t)phase;
}

static void host_event_add(struct join *join, const struct event *event)
{
    timing_follow(join, event);
    struct reorder_entry *entry = reorder_add_host(&join->reorder, event, join->absent);
    enum step_phase ended;
    if (!time_is_selected(join, event->time_ns) || !stepper_next(&join->stepper, event, &ended))
        return;
    step_settle(join, ended);
    entry->begins_step = true;
    entry->phase = (uint8_t)stepper_phase(&join->stepper);
    join->reorder.held_from = join->reorder.entries.tail - 1;
}

static void event_add(const struct event *event, void *context)
{
    struct join *join = context;
    if (event->kind == EVENT_CORRELATION || event->kind == EVENT_READING ||
        event_has(event->kind, RAN_ON_DEVICE))
        reorder_add_device(&join->reorder, event);
    else if (event_has(event->kind, IS_GENERAL))
        join->reorder.taker.take(join->reorder.taker.context,
                                 &(struct reorder_entry){.event = *event}, &(record_list){0});
    else
        host_event_add(join, event);
    if (++join->events_seen % RELEASE_INTERVAL == 0)
        reorder_release(&join->reorder, false);
}

static void reorder_fill(void *context)
{
    struct join *join = context;
    resume_run(join->source, event_add, join, &join->resumed, join->damage);
    step_settle(join, PHASE_LAST);
    reorder_release(&join->reorder, true);
}

struct join_result join_run(const struct gpu_source *source, const struct join_consumer *consumer,
                            struct damage *damage)
{
    const struct trace *trace = &source->recording->trace;
    const char *image = source->process->image;
    struct frame_span wanted = {events_search(trace, image, source->from_ns).frame,
                                events_search(trace, image, source->to_ns).frame};
    struct join join = {
        .source = source,
        .consumer = consumer,
        .stepper = {.process = source->process, .pattern = period_find(source, wanted)},
        .absent = RAN_UNTIMED,
        .damage = damage,
        .entry_namer.process = source->process,
        .reorder = {.taker = {entry_emit, &join},
                    .name_of = event_name,
                    .name_context = &join.entry_namer},
        .namer.process = source->process,
        .ranges = consumer->ranges};
    join.moment.phase = stepper_phase(&join.stepper);
    timing_survey(&join);
    reorder_init(&join.reorder);

    if (source->has_two_cores)
        relay_run(&join.reorder, reorder_fill, &join);
    else
        reorder_fill(&join);

    struct join_result result = {join.stepper.pattern, join.reorder.latest_ns,
                                 join.resumed.start_ns != 0,
                                 !join.resumed.has_gaps && !join.has_unknown_launches};
    reorder_deinit(&join.reorder);
    stepper_deinit(&join.stepper);
    list_free(&join.work);
    captures_deinit(&join.captures);
    map_free(&join.entry_namer.hash_of);
    map_free(&join.namer.hash_of);
    map_free(&join.name_verdict);
    map_free(&join.records_owed);
    shifts_free(&join.shifts);
    return result;
}
