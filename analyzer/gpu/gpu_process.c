#include "analyzer/gpu/gpu_process.h"

#include <assert.h>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/gpu/bystanders.h"
#include "analyzer/gpu/counter_join.h"
#include "analyzer/gpu/parts.h"
#include "analyzer/gpu/step_threads.h"
#include "analyzer/gpu/timeline.h"
#include "analyzer/model/kernel_name.h"

#define PROGRESS_INTERVAL 65536
#define RANKS_MARGIN 1.25

struct reader {
    struct gpu_process *out;
    struct gpu_reading *shared;
    struct site_uses uses;
    struct timeline timeline;
    struct host_blame host;
    struct step_threads threads;
    struct monitor monitor;
    struct counter_join counters;
    struct map read_ns;      // the latest reading, by a kernel's name
    uint64_t context_ns;     // spent creating them
    uint64_t steady_from_ns; // 0 before the first steady step
    uint64_t first_work_ns;  // when it was given
    bool ran_forward;        // since the last backward pass
    bool ran_backward;       // since the last step of an optimizer
    struct site_use *replay; // of the graph whose nodes are going by
    bool ran_fusable;        // as its latest kernel
    bool call_is_new;        // none of the latest call's activities has come yet

    uint64_t activities;
};

static struct gpu_step *step_current(const struct reader *reader)
{
    return queue_at(&reader->out->steps, reader->out->steps.tail - 1);
}

static void step_open(struct reader *reader, const struct item *item)
{
    step_queue *steps = &reader->out->steps;
    if (steps->tail <= item->moment.step && queue_count(steps) == reader->shared->steps_kept)
        steps->head++;
    // A program's first event may be the one that begins step 1.
    while (steps->tail <= item->moment.step) {
        uint64_t number = steps->tail;
        *queue_push(steps) = (struct gpu_step){.number = number};
    }
    struct gpu_step *step = step_current(reader);
    step->phase = item->moment.phase;
    step->start_ns = item->start_ns;
    step_threads_begin(&reader->threads, item);
    reader->out->steady_steps += step_is_steady(step);
    if (step_is_steady(step) && !reader->steady_from_ns)
        reader->steady_from_ns = step->start_ns;
}

static void step_close(struct reader *reader, const struct item *item)
{
    struct gpu_step *step = step_current(reader);
    assert(step->number == item->moment.step);
    step->host_ns = item->start_ns ? item->end_ns - item->start_ns : 0;
    step->memory_bytes = reader->out->memory.device_bytes;
}

static void use_count(struct site_use *use, const struct moment *moment, const struct tally *one)
{
    tally_add(&use->totals.all, one);
    if (moment->phase == PHASE_STEADY)
        tally_add(&use->totals.steady, one);
}

static void call_read(struct reader *reader, const struct item *item)
{
    const struct event *call = item->event;
    reader->call_is_new = true;
    if (call->kind == EVENT_LAUNCH || call->kind == EVENT_GRAPH_LAUNCH)
        reader->out->tensors.launched_since_refusal = true;
    last_calls_call(&reader->out->last, item, reader->out->memory.device_bytes);
    if (call->kind == EVENT_LAUNCH && call->work.capture)
        nccl_calls_capture(&reader->out->collectives.calls, reader->uses.process, call);
    bool is_memory = call->kind == EVENT_ALLOCATION || call->kind == EVENT_FREE;
    bool is_replay = call->kind == EVENT_GRAPH_LAUNCH && !call->work.capture;
    step_threads_call(&reader->threads, &reader->out->steps, item, NULL);
    timeline_call(&reader->timeline, call);
    // Other calls count as their work.
    if (!item->moment.selected ||
        !(is_memory || is_replay || call->kind == EVENT_WAIT || call->kind == EVENT_SETUP))
        return;
    struct site_use *use = item_use(item);
    if (is_replay) {
        reader->replay = use;
        use->last_nodes = item_work_count(item);
    }
    if (call->kind == EVENT_SETUP && call->setup.kind == SETUP_CONTEXT && !reader->steady_from_ns)
        reader->context_ns += call->call.duration_ns;
    blame_call(&reader->timeline.blame, call, use, 0);
    step_threads_call(&reader->threads, &reader->out->steps, item, use);
    use_count(use, &item->moment,
              &(struct tally){.count = 1,
                              .host_ns = call->call.duration_ns,
                              .bytes = is_memory ? call->memory.bytes : 0});
}

static void copy_note_repeat(struct site_use *use, const struct event_transfer_call *copy,
                             const struct moment *moment)
{
    uint64_t what = hash_mix(copy->source, copy->bytes);
    use->totals.repeats += copy->source && what == use->last_copy && moment->phase == PHASE_STEADY;
    use->last_copy = what;
}

static void passes_count(struct reader *reader, const struct site_use *use, bool is_steady)
{
    enum loop_phase phase = use->totals.phase;
    reader->host.trains |= phase == LOOP_BACKWARD || phase == LOOP_OPTIMIZER;
    if (phase == LOOP_BACKWARD) {
        reader->out->backward_passes += is_steady && reader->ran_forward;
        reader->ran_forward = false;
        reader->ran_backward = true;
    } else if (phase == LOOP_OPTIMIZER) {
        reader->out->optimizer_steps += is_steady && reader->ran_backward;
        reader->ran_backward = false;
    } else if (phase == LOOP_FORWARD) {
        reader->ran_forward = true;
    }
}

static void kernel_count(struct reader *reader, struct site_use *use, uint64_t ns)
{
    struct gpu_step *step = step_current(reader);
    step->kernels++;
    passes_count(reader, use, step_is_steady(step));
    use->totals.follows_fusable += use->is_fusable && reader->ran_fusable && step_is_steady(step);
    reader->ran_fusable = use->is_fusable;
    if (use->last_step != step->number) {
        use->skipped_step = use->last_step + 1 < step->number;
        use->last_step = step->number;
        use->totals.steps += step_is_steady(step);
    }
    step->rare_kernels += use->skipped_step;
    if (use->skipped_step && ns >= step->longest_rare_ns) {
        step->longest_rare_ns = ns;
        step->longest_rare = use->site;
    }
}

static void work_count(struct reader *reader, const struct item *item, struct site_use *use)
{
    const struct activity *activity = item->activity;
    const struct moment *moment = &item->moment;
    struct tally one = {.count = 1,
                        .timed = activity_is_measured(activity),
                        .bytes = item->amount,
                        .outside_sample = activity->confirmation == RAN_OUTSIDE_SAMPLE,
                        .in_replay = activity->confirmation == RAN_IN_REPLAY,
                        .device_ns = activity_measured_ns(activity)};
    if (activity_estimate(activity)) {
        one.expected_ns = one.timed ? 0 : activity->expected_ns;
        one.expected = one.expected_ns != 0;
        one.error_ns = activity->reading ? activity->reading->error_ns : 0;
        spread_count(&use->totals.spread, activity);
        reader->out->counts.estimated += activity->name && (one.timed || one.expected);
        reader->out->counts.unestimated +=
            activity->name && !use->last_duration_ns && moment->phase == PHASE_STEADY;
    }
    if (activity->call && activity->call == activity->origin && reader->call_is_new) {
        blame_call(&reader->timeline.blame, activity->call, use, one.device_ns + one.expected_ns);
        one.host_ns = activity->call->call.duration_ns;
    }
    struct gpu_counts *counts = &reader->out->counts;
    if (activity->kind == EVENT_KERNEL) {
        counts->kernels[activity->confirmation]++;
        counts->kernels_without_call += !activity->call;
        kernel_count(reader, use, one.device_ns + one.expected_ns);
    } else if (activity->kind == EVENT_GRAPH_LAUNCH && !reader->replay->last_nodes) {
        counts->opaque_graph_launches++;
    }
    if (activity->kind == EVENT_COPY && activity->origin)
        copy_note_repeat(use, &activity->origin->transfer_call, moment);
    use_count(use, moment, &one);
    if (one.timed)
        histogram_add(moment->phase == PHASE_STEADY ? &use->totals.durations
                                                    : &use->totals.unsteady_durations,
                      one.device_ns);
}

// A kernel's other sites stand in for one that the stopwatch has not timed yet.
static void duration_follow(struct reader *reader, const struct activity *activity,
                            struct site_use *use)
{
    if (activity_is_measured(activity))
        use->last_duration_ns = activity_measured_ns(activity);
    else if (activity->expected_ns)
        use->last_duration_ns = activity->expected_ns;
    if (!activity_estimate(activity) || activity->kind != EVENT_KERNEL)
        return;
    if (activity->reading)
        map_set(&reader->read_ns, (uintptr_t)activity->name, use->last_duration_ns);
    else if (!use->last_duration_ns)
        use->last_duration_ns = map_get(&reader->read_ns, (uintptr_t)activity->name);
}

static void work_read(struct reader *reader, const struct item *item)
{
    const struct activity *activity = item->activity;
    struct site_use *use = item_use(item);
    if (!reader->first_work_ns && activity->call)
        reader->first_work_ns = activity->call->time_ns;
    duration_follow(reader, activity, use);
    parts_count(&reader->uses, use, item);
    if (reader->uses.process->job.counters.count)
        counter_join_work(&reader->counters, item, use);
    last_calls_activity(&reader->out->last, activity, use->site, item->moment.step);
    struct traffic *traffic =
        use->communicates ? collectives_add(&reader->out->collectives, item, use->site) : NULL;
    if (item->moment.selected)
        work_count(reader, item, use);
    bool is_node = activity->call && activity->call->kind == EVENT_GRAPH_LAUNCH;
    timeline_add(&reader->timeline, item, use, is_node ? reader->replay : use,
                 traffic ? &traffic->exposed_ns : NULL);
    reader->call_is_new &= !activity->call;
    if (++reader->activities % PROGRESS_INTERVAL == 0)
        reader->shared->activities_read += PROGRESS_INTERVAL;
}

// While the samples of that time are still held.
static void start_up_note(struct reader *reader)
{
    struct gpu_process *gpu = reader->out;
    if (reader->steady_from_ns && !gpu->start_up.total_ns &&
        !gpu_filter_narrows(gpu->source.filter))
        gpu->start_up = start_up_measure(gpu->source.process, &reader->host.samples,
                                         reader->steady_from_ns, reader->context_ns);
}

static void sample_read(struct reader *reader, const struct item *item)
{
    host_blame_sample(&reader->host, &item->event->sample);
    if (item->start_ns > reader->steady_from_ns + SAMPLES_DELAY_NS)
        start_up_note(reader);
}

static void item_read(struct item *item, void *context)
{
    struct reader *reader = context;
    struct gpu_counts *counts = &reader->out->counts;
    switch (item->kind) {
    case ITEM_CALL:
        return call_read(reader, item);
    case ITEM_WORK:
        return work_read(reader, item);
    case ITEM_BLOCKED:
        return last_calls_blocked(&reader->out->last, item);
    case ITEM_STEP_OPENING:
        return step_open(reader, item);
    case ITEM_STEP:
        return step_close(reader, item);
    case ITEM_SAMPLE:
        return sample_read(reader, item);
    case ITEM_SPAN:
        if (text_equal(item->name, HOST_PYTHON_UNREADABLE) && item->attributes &&
            item->attributes->count)
            reader->out->unreadable_python = item->attributes->items[0].text;
        break;
    case ITEM_COUNTER:
        if (item->event)
            monitor_event(&reader->monitor, reader->uses.process, item->event);
        break;
    case ITEM_TENSOR:
        return tensors_apply(&reader->out->tensors, reader->uses.process, &item->event->tensor,
                             &item->moment);
    case ITEM_FAULT_FLUSH:
        reader->out->last.was_flushed_at_fault = true;
        break;
    case ITEM_DROP:
        counts->dropped_events += item->amount;
        break;
    case ITEM_JIT:
        if (!item->moment.selected)
            break;
        counts->jit_count++;
        counts->jit_ns += item->end_ns - item->start_ns;
        counts->jit_from_cache += item->event->jit.from_cache != 0;
        break;
    default:
        break;
    }
}

static void event_read(const struct event *event, void *context)
{
    struct reader *reader = context;
    nccl_calls_event(&reader->out->collectives.calls, reader->uses.process, event);
    monitor_event(&reader->monitor, reader->uses.process, event);
    counter_join_event(&reader->counters, event);
}

static void earlier_launches_read(const char *name, uint64_t count, void *context)
{
    struct reader *reader = context;
    if (kernel_communicates(name))
        collectives_count(&reader->out->collectives, name, count);
}

static struct stall stall_find(const struct site_uses *uses)
{
    struct stall main = {0};
    list_each(use, &uses->all)
        for (enum idle_cause cause = 0; cause < IDLE_CAUSES; cause++)
            if ((*use)->totals.idle_ns[cause] > main.ns)
                main = (struct stall){(*use)->site, cause, (*use)->totals.idle_ns[cause]};
    return main;
}

static void host_finish(struct reader *reader)
{
    struct gpu_process *gpu = reader->out;
    struct host_blame *host = &reader->host;
    host_blame_finish(host, &gpu->steady, gpu->steady_steps);
    list_each(entry, &gpu->host_entries)
        gpu->rank_wait_ns += entry->task == TASK_RANK && entry->role == ROLE_CALLER ? entry->ns : 0;
    start_up_note(reader);
    if (gpu->join.skipped_events)
        gpu->start_up = (struct start_up){0};
    // A thread that has ended is where it was last seen no longer.
    const struct host_sample *last =
        thread_last_sample(samples_thread(&host->samples, host->python_thread));
    if (!last || last->end_ns + SAMPLES_DELAY_NS < host->samples.latest_ns)
        last = thread_last_sample(samples_thread(&host->samples, gpu->source.process->pid));
    if (last)
        gpu->last_sample = *last;
    gpu->runs_server = host->runs_server;
    host_blame_deinit(host);
    step_threads_deinit(&reader->threads);
}

// Without steps, it is the time from the first work to the last. A process may hold a context for
// long before it uses the GPU.
static struct stretch steady_stretch(const struct gpu_process *gpu, uint64_t first_work_ns)
{
    struct stretch steady = {0};
    steps_each(step, &gpu->steps)
        if (step_is_steady(step))
            steady = (struct stretch){steady.from_ns ? steady.from_ns : step->start_ns,
                                      step->start_ns + step->host_ns};
    if (steady.from_ns)
        return steady;
    steady = steps_stretch(&gpu->steps, steady);
    steady.from_ns = MAX(steady.from_ns, first_work_ns);
    steady.to_ns = MIN(steady.to_ns, MAX(gpu->last.ran_ns, gpu->last.last_launch.time_ns));
    return steady;
}

void gpu_process_read(struct gpu_process *process, struct gpu_reading *reading)
{
    struct reader reader = {.out = process,
                            .shared = reading,
                            .counters.source = &process->source,
                            .uses = {.table = reading->sites, .process = process->source.process},
                            .timeline = {.steps = &process->steps,
                                         .gaps = reading->gaps,
                                         .steady = &process->steady,
                                         .devices = &process->devices}};
    reader.host =
        (struct host_blame){.uses = &reader.uses,
                            .steps = &process->steps,
                            .entries = &process->host_entries,
                            .has_other_ranks = process->source.rank >= 0 && reading->processes > 1,
                            .python_thread = process->source.process->pid};
    timeline_start(&reader.timeline, &reader.host);
    struct item_consumer consumer = {item_read,  &reader, &process->memory, earlier_launches_read,
                                     event_read, true,    reading->later};
    process->collectives.process = process->source.process;
    process->collectives.runs_kept = collectives_runs_kept(reading->processes);
    // Asked first, because a long trace takes a while to read.
    process->is_alive = source_is_alive(&process->source);
    process->join = items_read(&process->source, &reader.uses, &consumer, &process->damage);
    if (!process->steps.tail)
        *queue_push(&process->steps) = (struct gpu_step){0};
    timeline_finish(&reader.timeline, &reader.uses);
    host_finish(&reader);
    map_free(&reader.read_ns);
    tensors_finish(&process->tensors);
    last_calls_finish(&process->last, &reader.uses);
    collectives_finish(&process->collectives, &process->last, process->join.counts_are_whole);
    process->steady_stretch = steady_stretch(process, reader.first_work_ns);
    process->device_states =
        monitor_finish(&reader.monitor, process->source.process, process->steady_stretch);
    process->counts.hardware_samples = counter_join_finish(&reader.counters);
    process->turns = turns_measure(&reader.uses);
    process->main_stall = stall_find(&reader.uses);
    if (reading->processes > 1 && process_may_stand_by(process))
        process->held_uses = memory_copy(&reader.uses, sizeof reader.uses);
    else
        site_uses_merge(&reader.uses);

    const struct step_statistics *statistics = &process->statistics;
    process->statistics = steps_measure(&process->steps);
    process->steady_ns = statistics->count ? scaled(statistics->total_ns,
                                                    ratio(process->steady_steps, statistics->count))
                                           : split_total_ns(&process->steady);
}

char *gpu_process_label(const struct gpu_process *process)
{
    return process->source.rank >= 0 ? text_format("rank %d", process->source.rank)
                                     : text_format("pid %u", process->source.process->pid);
}

void gpu_counts_add(struct gpu_counts *into, const struct gpu_counts *from)
{
    for (size_t i = 0; i < CONFIRMATIONS; i++)
        into->kernels[i] += from->kernels[i];
    into->unestimated += from->unestimated;
    into->estimated += from->estimated;
    into->kernels_without_call += from->kernels_without_call;
    into->opaque_graph_launches += from->opaque_graph_launches;
    into->dropped_events += from->dropped_events;
    into->hardware_samples += from->hardware_samples;
    into->jit_count += from->jit_count;
    into->jit_ns += from->jit_ns;
    into->jit_from_cache += from->jit_from_cache;
}

uint64_t gpu_counts_kernels(const struct gpu_counts *counts)
{
    uint64_t total = 0;
    for (size_t i = 0; i < CONFIRMATIONS; i++)
        total += counts->kernels[i];
    return total;
}

bool process_launches_more(const struct gpu_process *process, const struct gpu_process *than)
{
    return gpu_counts_kernels(&process->counts) >
           scaled(gpu_counts_kernels(&than->counts), RANKS_MARGIN);
}
