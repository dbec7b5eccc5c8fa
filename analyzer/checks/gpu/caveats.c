#include "analyzer/checks/gpu/caveats.h"

#include "analyzer/base/figure.h"
#include "analyzer/base/strings.h"
#include "analyzer/base/units.h"
#include "analyzer/checks/gpu/counter_caveats.h"

static char *timing_change_explain(const struct timing_change *change)
{
    const char *detail = change->detail;
    switch (change->state) {
    case TIMING_DISABLED:
        return text_format("GPUTRACE_TIMING was off; unset it to time kernels, or use `gputrace "
                           "capture` while the job runs");
    case TIMING_NO_CUPTI:
        return text_format("no usable CUPTI was found%s%s%s; install it for your version of CUDA "
                           "(" CUPTI_PACKAGES "), or name a copy in GPUTRACE_CUPTI",
                           *detail ? " (" : "", detail, *detail ? ")" : "");
    case TIMING_CUPTI_FAILED:
        return text_format("CUPTI failed (%s); name a copy that suits the driver in "
                           "GPUTRACE_CUPTI, and run no other profiler",
                           detail);
    case TIMING_YIELDED:
        return text_format("another profiler had CUPTI (%s); run without it to time them", detail);
    default:
        return NULL;
    }
}

static char *untimed_reason(const struct process *process)
{
    list_each(change, &process->timing) {
        // The stopwatch took over.
        if (change + 1 < process->timing.items + process->timing.count &&
            change->state != TIMING_DISABLED && change->state != TIMING_YIELDED &&
            change[1].state == TIMING_ESTIMATED)
            continue;
        char *reason = timing_change_explain(change);
        if (reason)
            return reason;
    }
    return text_format("timing was not on when they were launched");
}

static char *unconfirmed_reason(const struct gpu_process *gpu)
{
    enum ending ending = gpu->source.process->ending;
    if (gpu->counts.dropped_events)
        return text_format("their records were dropped");
    if (gpu->last.was_flushed_at_fault)
        return text_format("a kernel faulted, and those after it never ran");
    if (gpu->last.first_fault.failure)
        return text_format("a kernel faulted, and its context's last records were lost with it");
    if (ending == ENDING_UNKNOWN)
        return text_format(
            "the process is still running, or was killed before CUPTI reported them");
    if (ending != ENDING_EXITED)
        return text_format("the process ended before CUPTI reported them");
    list_each(change, &gpu->source.process->timing)
        if (change->state == TIMING_YIELDED)
            return text_format("they had not finished when the program's own profiler started or "
                               "stopped, or when the process exited");
    if (!gpu->counts.kernels[RAN_TIMED])
        return text_format("CUPTI reported no kernel at all, as it can under WSL2; this does not "
                           "mean that the GPU was idle. Try a newer driver and CUPTI");
    return text_format("CUPTI did not report them before the process exited");
}

struct absence {
    char *reason;
    uint64_t kernels;
};

typedef LIST(struct absence) absence_list;

static void absence_add(absence_list *absences, char *reason, uint64_t kernels)
{
    list_each(absence, absences) {
        if (text_equal(absence->reason, reason)) {
            absence->kernels += kernels;
            free(reason);
            return;
        }
    }
    list_push(absences, (struct absence){reason, kernels});
}

static void absences_explain(const struct gpu_summary *summary, string_list *caveats)
{
    absence_list absences = {0};
    list_each(gpu, &summary->processes) {
        const uint64_t *kernels = gpu->counts.kernels;
        if (kernels[RAN_UNTIMED])
            absence_add(&absences, untimed_reason(gpu->source.process), kernels[RAN_UNTIMED]);
        if (kernels[RAN_UNCONFIRMED])
            absence_add(&absences, unconfirmed_reason(gpu), kernels[RAN_UNCONFIRMED]);
    }
    list_each(absence, &absences) {
        list_push(caveats, text_format("%s of %s kernels have no time: %s",
                                       figure_count(absence->kernels).text,
                                       figure_count(gpu_counts_kernels(&summary->counts)).text,
                                       absence->reason));
        free(absence->reason);
    }
    list_free(&absences);
}

static void sources_explain(const struct gpu_summary *summary, string_list *caveats)
{
    size_t ungrouped_ranks = 0;
    list_each(gpu, &summary->processes) {
        ungrouped_ranks += gpu->collectives.ungrouped != 0;
        list_each(limit, &gpu->source.process->job.limits)
            strings_adopt(
                caveats, text_format("%s could not be followed: %s", limit->source, limit->reason));
    }
    if (ungrouped_ranks > 1)
        list_push(
            caveats,
            text_format("%s are matched over all ranks: their communicators are not known, "
                        "as with an NCCL before 2.25",
                        summary->communicators.all.count ? "some collectives" : "collectives"));
}

static void doubts_explain(const struct gpu_summary *summary, string_list *caveats)
{
    if (summary->doubts.unexplained_ns)
        list_push(
            caveats,
            text_format("for %s of the time the host waited for more than the estimates "
                        "explain; that counts as busy, and is in the kernels' +/- but not "
                        "in their totals",
                        figure_share(gpu_share(summary, summary->doubts.unexplained_ns)).text));
    if (summary->doubts.idle_is_unconfirmed)
        list_push(caveats, text_format("the GPU may be much busier than the estimates say: long "
                                       "launches may have gone untimed"));
}

static void estimates_explain(const struct gpu_summary *summary, string_list *caveats)
{
    const uint64_t *kernels = summary->counts.kernels;
    // A replay is one launch.
    struct tally all = {0};
    list_each(kernel, &summary->kernels)
        tally_add(&all, &(*kernel)->group.all);
    list_push(
        caveats,
        text_format("times are estimates, idle time too: %s of %s launches were timed, %swith "
                    "CUDA events%s",
                    figure_count(all.timed).text, figure_count(all.timed + all.outside_sample).text,
                    kernels[RAN_TIMED] ? "some " : "",
                    all.outside_sample ? ", and the rest are taken to be like them" : ""));
    doubts_explain(summary, caveats);
    if (summary->counts.unestimated)
        list_push(caveats, text_format("%s launch%s came before any like them had been timed, so "
                                       "their steps have no idle time",
                                       figure_count(summary->counts.unestimated).text,
                                       plural_es(summary->counts.unestimated)));
    if (kernels[RAN_IN_REPLAY])
        list_push(caveats,
                  text_format("%s kernels ran in CUDA graphs, and their time is under " REPLAYS_NAME
                              "; `gputrace capture` times each",
                              figure_count(kernels[RAN_IN_REPLAY]).text));
    list_each(gpu, &summary->processes)
        list_each(change, &gpu->source.process->timing)
            if (change->state == TIMING_NO_CUPTI || change->state == TIMING_CUPTI_FAILED) {
                char *reason = timing_change_explain(change);
                strings_adopt(
                    caveats,
                    text_format("exact times need CUPTI, NVIDIA's timing library: %s", reason));
                free(reason);
            }
}

static void bystanders_explain(const struct gpu_summary *summary, string_list *caveats)
{
    const struct gpu_process *first = NULL;
    size_t count = 0;
    list_each(gpu, &summary->processes)
        if (gpu->stands_by && !count++)
            first = gpu;
    if (!first)
        return;
    char *more = count > 1 ? text_format(", with %zu more like it", count - 1) : NULL;
    list_push(caveats,
              text_format("pid %u hardly uses a GPU that another process keeps busy, so it "
                          "is left out of the steps and the idle time%s",
                          first->source.process->pid, text_or(more, "")));
    free(more);
}

string_list gpu_caveats(const struct gpu_summary *summary)
{
    string_list caveats = {0};
    const struct gpu_counts *counts = &summary->counts;
    if (counts->estimated)
        estimates_explain(summary, &caveats);
    else if (gpu_is_estimated(summary))
        list_push(
            &caveats,
            text_format(
                "total times are estimates: %s of the kernels were timed, and the "
                "rest are taken to be like them",
                figure_share(ratio(counts->kernels[RAN_TIMED], gpu_counts_kernels(counts))).text));
    else if (counts->kernels[RAN_OUTSIDE_SAMPLE])
        list_push(&caveats, text_format("no kernel has a time: none of the sample fell on them; "
                                        "use `gputrace capture`, or GPUTRACE_TIMING=all"));
    absences_explain(summary, &caveats);
    sources_explain(summary, &caveats);
    counters_explain(summary, &caveats);
    if (counts->opaque_graph_launches)
        list_push(&caveats,
                  text_format("the kernels of %s graph launch%s are not counted: they were not "
                              "timed, and what the graph runs is not known",
                              figure_count(counts->opaque_graph_launches).text,
                              plural_es(counts->opaque_graph_launches)));
    if (counts->kernels_without_call)
        list_push(&caveats, text_format("%s kernels have no stack: their launches were not seen",
                                        figure_count(counts->kernels_without_call).text));
    list_each(gpu, &summary->processes)
        if (gpu->unreadable_python)
            strings_adopt(&caveats, text_format("there are no Python lines: gputrace cannot read "
                                                "the frames of this build of Python %s",
                                                gpu->unreadable_python));
    bystanders_explain(summary, &caveats);
    if (summary->main && summary->main->steps.head)
        list_push(&caveats, text_format("step times are those of the last %s steps",
                                        figure_count(queue_count(&summary->main->steps)).text));
    return caveats;
}
