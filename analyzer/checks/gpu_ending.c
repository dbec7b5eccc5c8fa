// Findings about how CUDA work ended, or does not end: faults, hangs and kills.
#include "analyzer/base/text.h"
#include "analyzer/checks/gpu.h"
#include "analyzer/gpu/units.h"
#include "analyzer/model/names.h"
#include "analyzer/render/processes.h"
#include "analyzer/render/terminal.h"

// A process is stuck if it launches nothing for this long, and for this many of its steps.
#define STUCK_NS (3 * SECOND_NS)
#define STUCK_STEPS 10
#define SURELY_STUCK_NS (60 * SECOND_NS)
#define SUSPECTS_SHOWN 4
#define STACK_FRAMES_SHOWN 4

static uint64_t silence_ns(const struct gpu_process *gpu)
{
    uint64_t alive_ns = MAX(gpu->join.latest_ns, gpu->source.process->end_ns);
    uint64_t active_ns = MAX(gpu->last.last_launch.time_ns, gpu->last.blocked.time_ns);
    return active_ns ? excess(alive_ns, active_ns) : 0;
}

static bool process_is_stuck(const struct gpu_process *gpu)
{
    // Without timing, a launch that no wait followed may well have finished.
    bool has_unfinished = queue_count(&gpu->last.unfinished) && gpu->last.timed_at_end &&
                          gpu->counts.kernels[RAN_TIMED] && !gpu->counts.dropped_events &&
                          gpu->source.process->ending != ENDING_EXITED;
    return (gpu->last.blocked.site || has_unfinished) && !gpu->last.first_fault.failure &&
           silence_ns(gpu) >= MAX(STUCK_NS, STUCK_STEPS * gpu->statistics.median_ns);
}

static enum severity hang_severity(const struct gpu_process *gpu)
{
    return gpu->source.process->ending != ENDING_UNKNOWN || silence_ns(gpu) >= SURELY_STUCK_NS
               ? SEVERITY_ERROR
               : SEVERITY_WARNING;
}

static struct site *unfinished_collective(const struct gpu_process *gpu)
{
    for (uint64_t at = gpu->last.unfinished.tail; at-- > gpu->last.unfinished.head;) {
        struct site *site = queue_at(&gpu->last.unfinished, at)->launch.site;
        if (site->name && kernel_communicates(site->name))
            return site;
    }
    return NULL;
}

static bool site_never_finished(const struct site *site)
{
    return site->kernel && !site->kernel->group.all.timed;
}

// The distinct sites among the unfinished launches: first the kernels that were never seen to
// finish.
static site_list suspects_list(const struct gpu_process *gpu)
{
    site_list suspects = {0};
    struct map listed = {0};
    for (int never_finished = 1; never_finished >= 0; never_finished--) {
        for (uint64_t at = gpu->last.unfinished.head; at < gpu->last.unfinished.tail; at++) {
            struct site *site = queue_at(&gpu->last.unfinished, at)->launch.site;
            if (site_never_finished(site) != never_finished || map_get(&listed, (uintptr_t)site))
                continue;
            map_set(&listed, (uintptr_t)site, true);
            list_push(&suspects, site);
        }
    }
    map_free(&listed);
    return suspects;
}

// The one launch that can be blamed, or NULL.
static struct site *suspect_sole(const site_list *suspects)
{
    bool stands_out = suspects->count > 1 && site_never_finished(suspects->items[0]) &&
                      !site_never_finished(suspects->items[1]);
    return suspects->count == 1 || stands_out ? suspects->items[0] : NULL;
}

static void stack_note(struct finding *finding, const struct site *site)
{
    size_t shown = 0;
    for (const struct python_frame *frame = site->python_frame; frame && shown < STACK_FRAMES_SHOWN;
         frame = frame->caller)
        if (python_frame_is_users(frame) && shown++)
            finding_note(finding, "called from %s:%u, in %s", frame->file, frame->line,
                         frame->function);
}

// Frees the list.
static void suspects_show(struct finding *finding, const struct gpu_process *gpu,
                          site_list *suspects)
{
    struct site *sole = suspect_sole(suspects);
    for (size_t i = 0; i < MIN(suspects->count, sole ? 1 : SUSPECTS_SHOWN); i++) {
        struct site *site = suspects->items[i];
        finding_evidence(finding, "launched", site_what(site), site_place(site)->label,
                         site_never_finished(site) && gpu->counts.kernels[RAN_TIMED]
                             ? "never seen to finish"
                             : NULL);
    }
    if (sole) {
        finding_locate(finding, sole);
        stack_note(finding, sole);
    }
    if (suspects->count > 1)
        finding_note(finding,
                     "%s launches are not confirmed, but most are blameless: CUPTI holds back "
                     "finished kernels with a stuck one, and later ones never started",
                     figure_count(queue_count(&gpu->last.unfinished)).text);
    list_free(suspects);
}

static void blocking_advise(struct finding *finding)
{
    struct fix *fix = finding_advise(finding, "trace it again with each launch waiting for its "
                                              "kernel, which leaves just one suspect");
    fix_set(fix, "CUDA_LAUNCH_BLOCKING", "1");
}

static void fault_report(const struct gpu_process *gpu, finding_list *findings)
{
    const struct failed_call *fault = &gpu->last.first_fault;
    const struct driver_failure *failure = fault->failure;
    site_list suspects = suspects_list(gpu);
    struct site *sole =
        failure->kernel && process_variable(gpu->source.process, "CUDA_LAUNCH_BLOCKING")
            ? fault->call.site
            : suspect_sole(&suspects);
    const char *result = failure->result_name ? failure->result_name : "a CUDA error";
    struct finding *finding =
        finding_add(findings, "kernel-fault", SEVERITY_ERROR, "%s failed with %s (%u)",
                    !sole                      ? "a kernel"
                    : sole == fault->call.site ? kernel_short_name(name_demangle(failure->kernel))
                                               : site_what(sole),
                    result, failure->result);
    finding_evidence(finding, "reported", failure->function, site_place(fault->call.site)->label,
                     gpu_process_label(gpu));
    if (sole == fault->call.site)
        suspects.count = 0;
    suspects_show(finding, gpu, &suspects);
    if (!finding->source_file)
        finding_locate(finding, fault->call.site);
    if (!sole)
        blocking_advise(finding);
    finding_advise(finding, "run it under `compute-sanitizer` to find the instruction");
}

static void refusal_report(const struct gpu_process *gpu, finding_list *findings)
{
    const struct failed_call *refused = &gpu->last.refused_launch;
    const struct driver_failure *failure = refused->failure;
    const struct process *process = gpu->source.process;
    // Autotuners try shapes that do not fit, and nvcc's <<<>>> fails without a word.
    bool failed = process->ending == ENDING_SIGNALLED || process->ending_code;
    bool was_last = gpu->last.last_launch.time_ns < refused->call.time_ns;
    struct finding *finding = finding_add(
        findings, "launch-refused", failed && was_last ? SEVERITY_ERROR : SEVERITY_NOTE,
        "%s did not run: its launch at %s failed with %s (%u)",
        failure->kernel ? kernel_short_name(name_demangle(failure->kernel)) : "a kernel",
        site_place(refused->call.site)->label,
        failure->result_name ? failure->result_name : "a CUDA error", failure->result);
    finding_locate(finding, refused->call.site);
    finding_advise(finding, "check its grid, block and shared memory against the device's limits");
}

static void hang_report(const struct gpu_process *gpu, finding_list *findings)
{
    site_list suspects = suspects_list(gpu);
    struct site *sole = suspect_sole(&suspects);
    struct site *blocked = gpu->last.blocked.site;
    struct figure silence = figure_duration(silence_ns(gpu));
    struct finding *finding =
        sole ? finding_add(findings, "gpu-hang", hang_severity(gpu),
                           "%s, launched at %s, has not finished after %s", site_what(sole),
                           site_place(sole)->label, silence.text)
             : finding_add(findings, "gpu-hang", hang_severity(gpu),
                           "the GPU has finished nothing for %s", silence.text);
    if (blocked) {
        finding_evidence(finding, "waiting", site_what(blocked), site_place(blocked)->label,
                         gpu_process_label(gpu));
        finding_locate(finding, blocked);
    }
    if (suspects.count > 1)
        blocking_advise(finding);
    suspects_show(finding, gpu, &suspects);
    finding_advise(finding,
                   "look for a loop or a barrier that some threads never leave; `cuda-gdb "
                   "-p %u` shows where a live kernel is",
                   gpu->source.process->pid);
}

static char *straggler_describe(const struct gpu_process *gpu)
{
    const struct process *process = gpu->source.process;
    struct site *last = gpu->last.last_launch.site;
    if (process->ending != ENDING_UNKNOWN)
        return text_format("%s%s%s", process_ending(process), last ? " after a launch at " : "",
                           last ? site_place(last)->label : "");
    return last ? text_format("last launched at %s, %s ago", site_place(last)->label,
                              figure_duration(silence_ns(gpu)).text)
                : text_format("has launched nothing");
}

// The rank that has reached the fewest collectives, if it is behind `waiting`.
static const struct gpu_process *straggler_find(const struct gpu_summary *summary,
                                                const struct gpu_process *waiting)
{
    const struct gpu_process *straggler = NULL;
    list_each(gpu, &summary->processes) {
        bool is_behind = gpu->collectives.launched < waiting->collectives.launched &&
                         !gpu->join.skipped_events && !waiting->join.skipped_events;
        if (gpu->source.rank < 0 || gpu->source.rank == waiting->source.rank ||
            (unfinished_collective(gpu) && !is_behind) || (!gpu->collectives.launched && straggler))
            continue;
        if (!straggler || !straggler->collectives.launched ||
            gpu->collectives.launched < straggler->collectives.launched)
            straggler = gpu;
    }
    return straggler;
}

static void collective_hang_report(const struct gpu_summary *summary,
                                   const struct gpu_process *waiting, finding_list *findings)
{
    struct site *collective = unfinished_collective(waiting);
    const struct gpu_process *straggler = straggler_find(summary, waiting);
    size_t others = 0;
    list_each(gpu, &summary->processes)
        others += gpu != straggler && unfinished_collective(gpu);
    char *who = others == 1 ? text_format("%s is", gpu_process_label(waiting))
                            : text_format("%zu ranks are", others);
    struct finding *finding =
        straggler ? finding_add(findings, "collective-hang", hang_severity(waiting),
                                "%s %s; %s waiting in %s", gpu_process_label(straggler),
                                straggler_describe(straggler), who, site_what(collective))
                  : finding_add(findings, "collective-hang", hang_severity(waiting),
                                "%s waiting in %s, and no traced rank is behind", who,
                                site_what(collective));
    finding_evidence(finding, "waiting", site_what(collective), site_place(collective)->label,
                     text_format("%s, for %s", gpu_process_label(waiting),
                                 figure_duration(silence_ns(waiting)).text));
    struct site *last = straggler ? straggler->last.last_launch.site : NULL;
    finding_locate(finding, last ? last : collective);
    if (!straggler) {
        finding_advise(finding, "check that all ranks call the same collectives in the same order, "
                                "and the network: NCCL_DEBUG=INFO");
        return;
    }
    finding_note(finding, "%s is pid %u on %s", gpu_process_label(straggler),
                 straggler->source.process->pid, straggler->source.process->host);
    finding_advise(finding, "see what that rank does after this line: it may be blocked on the "
                            "host, or on a branch that skips the collective");
}

static void kill_report(const struct gpu_process *gpu, finding_list *findings)
{
    uint64_t count = queue_count(&gpu->last.unfinished);
    struct finding *finding = finding_add(
        findings, "unfinished-kernels", SEVERITY_NOTE,
        "%s was %s, with %s launch%s not confirmed finished", gpu_process_label(gpu),
        process_ending(gpu->source.process), figure_count(count).text, count == 1 ? "" : "es");
    struct site *last = gpu->last.last_launch.site;
    finding_evidence(finding, "last", site_what(last), site_place(last)->label, NULL);
    finding_locate(finding, last);
    stack_note(finding, last);
}

// One finding of each kind, for the first process that has it.
void gpu_ending_check(const struct gpu_summary *summary, finding_list *findings)
{
    const struct gpu_process *faulted = NULL;
    const struct gpu_process *refused = NULL;
    const struct gpu_process *hung = NULL;
    const struct gpu_process *waiting = NULL;
    const struct gpu_process *killed = NULL;
    for (size_t i = summary->processes.count; i--;) {
        const struct gpu_process *gpu = &summary->processes.items[i];
        faulted = gpu->last.first_fault.failure ? gpu : faulted;
        refused = gpu->last.refused_launch.failure ? gpu : refused;
        if (process_is_stuck(gpu) && !unfinished_collective(gpu))
            hung = gpu;
        else if (process_is_stuck(gpu) &&
                 (!waiting || gpu->collectives.launched >= waiting->collectives.launched))
            waiting = gpu;
        else if (gpu->source.process->ending == ENDING_SIGNALLED &&
                 queue_count(&gpu->last.unfinished))
            killed = gpu;
    }
    if (faulted)
        fault_report(faulted, findings);
    if (hung)
        hang_report(hung, findings);
    if (waiting)
        collective_hang_report(summary, waiting, findings);
    if (refused)
        refusal_report(refused, findings);
    if (killed && !faulted && !hung && !waiting)
        kill_report(killed, findings);
}
