#include "analyzer/checks/loading/gpu_start.h"

#include "analyzer/base/figure.h"
#include "analyzer/base/strings.h"
#include "analyzer/base/text.h"
#include "analyzer/checks/loading/consequences.h"
#include "analyzer/checks/loading/describe.h"
#include "analyzer/checks/loading/driver.h"
#include "analyzer/checks/loading/environment.h"
#include "analyzer/loader/soname.h"
#include "analyzer/model/results.h"
#include "analyzer/system/files.h"
#include "analyzer/system/gpus.h"

#define MASK "CUDA_VISIBLE_DEVICES"
#define CONTROL_NODE "/dev/nvidiactl"

struct reason {
    const char *words;
    const char *advice;
    bool is_expected; // the user meant it, or the machine has no GPU
    bool is_masked;   // by CUDA_VISIBLE_DEVICES
};

static const struct {
    enum cuda_result result;
    struct reason reason;
} RESULTS[] = {
    {RESULT_OUT_OF_MEMORY,
     {"the driver could not reserve memory",
      "raise the limit on address space (`ulimit -v`); under AddressSanitizer, set "
      "protect_shadow_gap=0",
      false, false}},
    {RESULT_NOT_INITIALIZED,
     {"the driver could not be initialised",
      "check that `nvidia-smi` works, and do not use CUDA in a process that was forked after its "
      "parent did",
      false, false}},
    {RESULT_DEVICE_UNAVAILABLE,
     {"the GPU is busy or unavailable",
      "see whether it is in exclusive mode and taken: `nvidia-smi -q -d COMPUTE`", false, false}},
    {RESULT_NO_DEVICE,
     {"the driver found no GPU",
      "check that `nvidia-smi` lists one, and that the job was given one", false, false}},
    {RESULT_INVALID_DEVICE,
     {"a GPU was named that does not exist, or was named twice",
      "compare CUDA_VISIBLE_DEVICES with `nvidia-smi -L`", false, false}},
    {RESULT_OPERATING_SYSTEM,
     {"the system refused a call of the driver's",
      "check the sandbox or seccomp profile, and the rights to /dev/nvidia*", false, false}},
    {RESULT_SYSTEM_NOT_READY,
     {"the NVLink fabric is not ready",
      "start nvidia-fabricmanager, of the same release as the driver", false, false}},
    {RESULT_MPS_CONNECTION_FAILED,
     {"the MPS server cannot be reached",
      "start nvidia-cuda-mps-control, or correct CUDA_MPS_PIPE_DIRECTORY", false, false}},
    {RESULT_UNKNOWN,
     {"the driver is in a bad state, as it often is after a suspend",
      "reload its module (`rmmod nvidia_uvm; modprobe nvidia_uvm`, as root), or reboot", false,
      false}},
};

static bool is_absent(struct machine *machine, const char *path)
{
    return machine_file(machine, path)->exists == ANSWER_NO;
}

// A batch system denies a job the GPUs of other jobs, so one GPU is enough.
static const char *node_denied(struct machine *machine)
{
    static const char *const SHARED[] = {CONTROL_NODE, "/dev/nvidia-uvm"};
    for (size_t i = 0; i < COUNT_OF(SHARED); i++)
        if (machine_denies_device(machine, SHARED[i]))
            return SHARED[i];
    const string_list *gpus = machine_glob(machine, "/dev", "nvidia[0-9]*");
    list_each(node, gpus)
        if (!machine_denies_device(machine, *node))
            return NULL;
    return gpus->count ? gpus->items[0] : NULL;
}

// Its words are NULL if the nodes are in order. WSL2 has other nodes.
static struct reason nodes_reason(struct machine *machine, uint32_t result)
{
    if (!is_absent(machine, "/dev/dxg"))
        return (struct reason){0};
    bool may_be_denied = result == RESULT_NO_DEVICE || result == RESULT_UNKNOWN ||
                         result == RESULT_OPERATING_SYSTEM || result == RESULT_NOT_INITIALIZED;
    const char *denied = may_be_denied ? node_denied(machine) : NULL;
    if (denied)
        return (struct reason){text_format("this user may not open %s", denied),
                               "join the group that owns it, usually `video`, and log in again; in "
                               "a batch job, ask for a GPU",
                               false, false};
    if (result == RESULT_UNKNOWN && !is_absent(machine, CONTROL_NODE) &&
        is_absent(machine, "/dev/nvidia-uvm"))
        return (struct reason){
            "/dev/nvidia-uvm does not exist",
            "run `nvidia-modprobe -u -c 0`; a container must be started after that", false, false};
    if (result != RESULT_NO_DEVICE || !is_absent(machine, CONTROL_NODE))
        return (struct reason){0};
    if (machine_kernel_module(machine))
        return (struct reason){"the kernel module is loaded, but " CONTROL_NODE " does not exist",
                               PASS_GPU_IN "; elsewhere, run `nvidia-modprobe -c 0`", false, false};
    return (struct reason){"there is no " CONTROL_NODE ", and NVIDIA's kernel module is not loaded",
                           "if this machine has a GPU, load the module (`modprobe nvidia`), which "
                           "Secure Boot may have refused; " PASS_GPU_IN,
                           true, false};
}

static bool hides_all(const char *mask)
{
    return mask && (!*mask || *mask == '-' || text_equal(mask, "NoDevFiles"));
}

bool process_hides_gpus(const struct process *process)
{
    list_each(failure, &process->failures)
        if (*failure)
            return hides_all((*failure)->mask);
    return hides_all(process_variable(process, MASK));
}

static bool is_programs_own(const struct process *process, const char *mask)
{
    return mask && !text_equal(mask, process_variable(process, MASK));
}

static struct reason reason_find(struct machine *machine, const char *mask, uint32_t result)
{
    bool may_be_masked = mask && (result == RESULT_NO_DEVICE || result == RESULT_INVALID_DEVICE);
    if (may_be_masked && hides_all(mask))
        return (struct reason){text_format("CUDA_VISIBLE_DEVICES is %s, which hides every GPU",
                                           *mask ? mask : "empty"),
                               "unset CUDA_VISIBLE_DEVICES; in a batch job, ask for a GPU", true,
                               true};
    struct reason reason = nodes_reason(machine, result);
    if (may_be_masked && !text_equal(mask, "0") && (!reason.words || reason.is_expected))
        return (struct reason){
            text_format("CUDA_VISIBLE_DEVICES is %s, which selects no GPU of this machine", mask),
            "unset CUDA_VISIBLE_DEVICES, or name GPUs that `nvidia-smi -L` lists, once each", false,
            true};
    for (size_t i = 0; !reason.words && i < COUNT_OF(RESULTS); i++)
        if (RESULTS[i].result == result)
            reason = RESULTS[i].reason;
    if (!reason.words)
        reason = (struct reason){text_format("the driver refused to start, with error %u", result),
                                 "check that `nvidia-smi` works, and look for NVRM in `dmesg`",
                                 false, false};
    return reason;
}

struct finding *gpu_start_report(struct diagnosis *diagnosis, struct machine *machine,
                                 const struct process *settings, const char *mask, uint32_t result,
                                 enum severity severity)
{
    struct reason reason = reason_find(machine, mask, result);
    if (reason.is_expected && severity < SEVERITY_ERROR)
        severity = SEVERITY_NOTE;
    struct finding *finding = finding_once(diagnosis, "gpu-unavailable", severity,
                                           text_format("no GPU can be used: %s", reason.words));
    if (!finding)
        return NULL;
    if (reason.is_masked && is_programs_own(settings, mask)) {
        const char *before = process_variable(settings, MASK);
        finding_note(finding, "the program set it itself: at the start it was %s",
                     before ? shell_quote(before) : "unset");
        finding_advise(finding, "remove the line that sets " MASK
                                ", or name GPUs there that `nvidia-smi -L` lists");
        return finding;
    }
    struct fix *fix = finding_advise(finding, "%s", reason.advice);
    if (reason.is_masked) {
        fix_set(fix, MASK, NULL);
        fix->is_whole = true;
    }
    return finding;
}

static bool has_code(const struct report *report, const char *code)
{
    list_each(finding, &report->findings)
        if (text_equal((*finding)->code, code))
            return true;
    return false;
}

static bool is_in_import(const struct python_frame *frame)
{
    while (frame && !strstr(frame->file, "importlib"))
        frame = frame->caller;
    return frame;
}

static bool call_opens_driver(const struct call *call)
{
    return call && call_opens_file(call) && soname_is_driver(call->name);
}

bool process_sought_driver(const struct process *process)
{
    list_each(call, &process->calls)
        if (call_opens_driver(*call))
            return true;
    return false;
}

// Frameworks look for the driver whether or not they need it, so it takes the program's own words.
static void absent_driver_check(struct diagnosis *diagnosis, struct linker *linker)
{
    const struct process *process = linker->plan->process;
    bool wanted = process_died_for_gpu(process) ||
                  (exception_mentions(process, "no driver") && !process->kernels.count);
    list_each(call, &process->calls)
        wanted |= call_opens_driver(*call) && !is_in_import((*call)->python_frame) &&
                  process_gave_up_at(process, (*call)->python_frame);
    list_each(object, &linker->objects)
        wanted &= (*object)->is_gone || !soname_is_driver((*object)->path);
    for (size_t i = linker->loads.count; wanted && i--;) {
        const struct load *load = linker->loads.items[i];
        const struct problem *problem = load->problems.items;
        if (!load->problems.count || !soname_is_driver(load->request.name) || !problem->name)
            continue;
        struct judgement judgement = {SEVERITY_ERROR, true};
        for (size_t at = diagnosis->causes.count; at--;)
            if (soname_is_driver(
                    text_or(diagnosis->causes.items[at]->targets.items[0].problem.name, "")))
                cause_withdraw(diagnosis, at, &judgement);
        struct cause *cause =
            diagnosis_add(diagnosis, (struct target){linker, load, *problem}, judgement);
        describe_cause(&diagnosis->report->findings, cause);
        return;
    }
}

// Some frameworks start the driver when they are imported, whatever the program wants.
static bool start_was_needed(const struct process *process, const struct driver_failure *failure)
{
    if (process->exception)
        return process_died_for_gpu(process);
    return process_failed(process) && !is_in_import(failure->python_frame);
}

// A program that hides every GPU from itself wants none, unless its end shows otherwise.
static bool chose_cpu(const struct process *process, const struct driver_failure *failure)
{
    return is_programs_own(process, failure->mask) && hides_all(failure->mask) &&
           !process_died_for_gpu(process) && !process_gave_up_at(process, failure->python_frame);
}

void check_gpu_start(struct diagnosis *diagnosis, struct linker *linker)
{
    const struct process *process = linker->plan->process;
    if (!process || process->cuda_start_ns)
        return;
    absent_driver_check(diagnosis, linker);
    if (has_code(diagnosis->report, "stub-driver") || has_code(diagnosis->report, "wrong-driver"))
        return;
    list_each(item, &process->failures) {
        const struct driver_failure *failure = *item;
        struct finding *finding =
            failure && text_equal(failure->function, "cuInit") && !chose_cpu(process, failure)
                ? gpu_start_report(
                      diagnosis, linker->machine, process, failure->mask, failure->result,
                      start_was_needed(process, failure) ? SEVERITY_ERROR : SEVERITY_WARNING)
                : NULL;
        if (!finding)
            continue;
        finding_note(finding, "cuInit returned %s (%u)", text_or(failure->result_name, "an error"),
                     failure->result);
        describe_source(finding, failure->python_frame);
    }
}

// Healthy programs get these as the answer to a question.
static bool is_routine(const struct driver_failure *failure)
{
    bool is_question = strstr(failure->function, "Get") || strstr(failure->function, "Query");
    return failure->result == RESULT_NOT_READY || failure->result == RESULT_DEINITIALIZED ||
           (is_question &&
            (failure->result == RESULT_NOT_FOUND || failure->result == RESULT_INVALID_CONTEXT ||
             failure->result == RESULT_INVALID_VALUE || failure->result == RESULT_NOT_INITIALIZED));
}

void driver_errors_check(struct report *report)
{
    const struct process *process = report->outcome.process;
    if (!process || !process_failed(process) || report->outcome.cause ||
        report->outcome.state == RUN_KILLED)
        return;
    const struct driver_failure *last = NULL;
    list_each(failure, &process->failures)
        if (*failure && !is_routine(*failure) && !text_equal((*failure)->function, "cuInit"))
            last = *failure;
    if (!last)
        return;
    list_each(known, &report->findings)
        if (text_starts_with((*known)->headline, last->function))
            return;
    bool is_fatal =
        process->end_ns < last->first_ns + AFTERMATH_MAX_NS && ending_may_concern_gpu(process);
    struct finding *finding =
        finding_add(&report->findings, "driver-error", is_fatal ? SEVERITY_ERROR : SEVERITY_NOTE,
                    "%s returned %s (%u)", last->function, text_or(last->result_name, "an error"),
                    last->result);
    describe_source(finding, last->python_frame);
    finding_note(finding, "it is the driver's last failure, %s before the process ended",
                 figure_duration(excess(process->end_ns, last->first_ns)).text);
}
