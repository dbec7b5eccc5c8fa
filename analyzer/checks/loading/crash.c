// crash: where a fatal signal struck. It names a cause only where the crash itself shows one.
#include <elf.h>
#include <inttypes.h>
#include <signal.h>

#include "analyzer/base/path.h"
#include "analyzer/base/utf8.h"
#include "analyzer/checks/loading/describe.h"
#include "analyzer/checks/loading/endings.h"
#include "analyzer/checks/loading/instructions.h"
#include "analyzer/loader/overrides.h"
#include "analyzer/loader/resolve.h"
#include "analyzer/loader/soname.h"
#include "analyzer/model/names.h"
#include "analyzer/system/files.h"
#include "analyzer/system/functions.h"
#include "analyzer/system/packages.h"

#define FRAMES_SHOWN 6
#define MESSAGE_MAX_BYTES 300
#define NULL_PAGE_BYTES 4096
#define RECURSION_REPEATS 4

bool object_is_runtime(const struct object *object)
{
    static const char *const NAMES[] = {"libstdc++", "libgcc_s",  "libc++", "libunwind",
                                        "libffi",    "libpython", "python", "_ctypes."};
    const char *name = path_base(object->path);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_starts_with(name, NAMES[i]))
            return true;
    return soname_is_glibc(object->path) || object->flags & (OBJECT_VDSO | OBJECT_INTERPRETER);
}

const char *frame_symbol_name(const struct process *process, const struct native_frame *frame)
{
    const char *name = frame->object ? machine_function(process->machine, frame->object->path,
                                                        &frame->object->identity, frame->offset - 1)
                                     : NULL;
    // The compiler names the parts of a function NAME.cold and the like.
    return name ? text_copy(name, strcspn(name, ".")) : NULL;
}

bool frame_only_reports(const struct process *process, const struct native_frame *frame)
{
    static const char *const PREFIXES[] = {"__cxa_",
                                           "_Unwind_",
                                           "__gxx_personality",
                                           "_ZSt9terminate",
                                           "_ZN10__cxxabiv1",
                                           "_ZN9__gnu_cxx27__verbose_terminate",
                                           "__clang_call_terminate"};
    if (!frame->object || soname_is_glibc(frame->object->path))
        return true;
    const char *name = text_or(frame_symbol_name(process, frame), "");
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (text_starts_with(name, PREFIXES[i]))
            return true;
    return text_starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

bool crash_is_at_start_or_exit(const struct process *process)
{
    list_each(frame, &process->crash->native_stack->frames)
        if (frame->object && (frame->object->flags & OBJECT_INTERPRETER ||
                              text_equal(frame_symbol_name(process, frame), "exit") ||
                              text_equal(frame_symbol_name(process, frame), "__cxa_finalize")))
            return true;
    return false;
}

const struct load *crash_load(const struct linker *linker)
{
    const struct crash *crash = linker->plan->process->crash;
    bool is_in_loader = false;
    if (crash->native_stack)
        list_each(frame, &crash->native_stack->frames)
            is_in_loader |= frame->object && frame->object->flags & OBJECT_INTERPRETER;
    for (size_t i = is_in_loader ? linker->loads.count : 0; i--;) {
        const struct load *load = linker->loads.items[i];
        const struct call *call = load->request.call;
        // A call of dlsym from an initializer makes the load look as if it had succeeded.
        if (call && call->thread == crash->thread && !call->end_ns &&
            call->python_frame == crash->python_frame)
            return load;
    }
    return NULL;
}

const struct native_frame *crash_culprit(const struct process *process)
{
    const struct crash *crash = process->crash;
    const struct native_frame *known = NULL;
    if (!crash->native_stack)
        return NULL;
    list_each(frame, &crash->native_stack->frames) {
        if (!frame->object)
            continue;
        // An illegal instruction is that of the code that holds it.
        if (crash->signal == SIGILL ||
            !(object_is_runtime(frame->object) || frame_only_reports(process, frame)))
            return frame;
        if (!soname_is_glibc(frame->object->path) &&
            strstr(path_base(frame->object->path), "python"))
            return frame;
        known = known ? known : frame;
    }
    return known;
}

static char *frame_label(const struct process *process, const struct native_frame *frame)
{
    if (!frame->object)
        return text_format("code that is in no file");
    const char *function = native_frame_function(process, frame);
    const char *file = path_base(frame->object->path);
    return function ? text_format("%s() in %s", function, file)
                    : text_format("%s+0x%" PRIx64, file, frame->offset - 1);
}

static char *frame_function(const struct process *process, const struct native_frame *frame)
{
    const char *function = native_frame_function(process, frame);
    return function ? text_format("%s()", function) : text_format("+0x%" PRIx64, frame->offset - 1);
}

static const struct native_line *frame_own_line(const struct process *process,
                                                const struct native_frame *frame)
{
    const struct native_line *line = native_frame_line(process, frame, NULL);
    return line && !object_is_runtime(frame->object) ? line : NULL;
}

static void stack_describe(struct finding *finding, const struct process *process,
                           const struct native_frame *culprit)
{
    const struct native_stack *stack = process->crash->native_stack;
    const struct native_frame *first = culprit - (culprit > stack->frames.items);
    for (const struct native_frame *frame = first;
         frame < first + FRAMES_SHOWN && frame < stack->frames.items + stack->frames.count;
         frame++) {
        if (frame > culprit && frame->object && object_is_runtime(frame->object))
            break;
        const char *label = frame == first ? "stack" : "";
        const struct native_line *line = frame_own_line(process, frame);
        char *at = line ? text_format("at %s:%u", path_base(line->file), line->line) : NULL;
        if (frame == culprit)
            describe_file(finding, process->machine, label, frame_function(process, frame),
                          frame->object->path, at);
        else
            finding_evidence(finding, label, frame_label(process, frame), NULL, at);
        if (line && !finding->source_file && !process->crash->python_frame) {
            finding->source_file = line->file;
            finding->source_line = line->line;
        }
    }
}

static void recursion_describe(struct finding *finding, const struct crash *crash)
{
    const struct native_stack *stack = crash->native_stack;
    const struct native_frame *outermost = &stack->frames.items[stack->frames.count - 1];
    size_t repeats = 0;
    list_each(frame, &stack->frames)
        repeats += frame->object == outermost->object && frame->offset == outermost->offset;
    // A stack that was recorded whole ends in the thread's entry, which is there once.
    if (crash->signal == SIGSEGV && repeats >= RECURSION_REPEATS &&
        crash->address >= NULL_PAGE_BYTES)
        finding_note(finding, "the same calls repeat for as far as the stack was recorded, so it "
                              "has probably overflowed");
}

static const char *owner_name(struct machine *machine, const struct object *object)
{
    const struct package *package = machine_package(machine, object->path);
    return package ? package->name : path_base(object->path);
}

static void instruction_describe(struct finding *finding, const struct process *process,
                                 const struct object *object)
{
    const struct crash *crash = process->crash;
    const struct elf_file *elf = machine_elf(process->machine, process->executable);
    struct instruction instruction =
        instruction_explain(process->machine, elf && elf->cpu ? elf->cpu : EM_X86_64,
                            crash->instruction, crash->instruction_size);
    if (instruction.text)
        finding_evidence(finding, "instruction", instruction.text, NULL, instruction.set);
    if (instruction.is_trap) {
        finding_note(finding, "that is a trap: the code stopped itself, or reached what its "
                              "compiler took to be unreachable");
    } else if (instruction.machine_has_set == ANSWER_YES) {
        finding_note(finding,
                     "this CPU has %s, so the instruction needs a later extension of that, or is "
                     "not meant to run",
                     instruction.set);
    } else if (instruction.set) {
        bool is_sure = instruction.machine_has_set == ANSWER_NO;
        finding->headline = text_format("%s uses %s, which this CPU %s", path_base(object->path),
                                        instruction.set, is_sure ? "lacks" : "refused");
        finding->is_incidental = false;
        finding->as_cause = "a library was built for another CPU";
        finding_advise(finding,
                       "install a build of %s for this CPU, or build it on this machine; "
                       "-march=native suits only the machine that compiles",
                       owner_name(process->machine, object));
    }
}

static void signal_explain(struct finding *finding, const struct process *process)
{
    const struct crash *crash = process->crash;
    if (crash->sender)
        finding_note(finding, "process %u sent the signal, so this is only where it arrived",
                     crash->sender);
    else if (crash->has_address && (crash->signal == SIGSEGV || crash->signal == SIGBUS))
        finding_note(finding, "the address was 0x%" PRIx64 "%s", crash->address,
                     crash->address < NULL_PAGE_BYTES ? ": a null pointer" : "");
    if (crash->handler && crash->signal == SIGABRT && !crash->exception_type)
        finding_note(
            finding,
            "it began as another signal here, such as SIGSEGV: the handler in %s then aborted",
            path_base(crash->handler->path));
    if (crash->signal == SIGBUS && !crash->sender)
        finding_note(
            finding,
            "SIGBUS mostly means a mapped file that has been cut short, or a full /dev/shm");
    if (crash->exception_type)
        finding_note(finding, "nothing caught a C++ exception of type %s",
                     type_demangle(crash->exception_type));
    if (crash->message && *crash->message) {
        char *line = text_copy(crash->message, strcspn(crash->message, "\n"));
        finding_note(finding, "%s said: %s", crash->exception_type ? "it" : "glibc",
                     utf8_shorten(line, MESSAGE_MAX_BYTES));
        free(line);
    }
}

// A preloaded hook that ends in a tail call leaves no frame of its own.
static void preloads_describe(struct finding *finding, const struct linker *linker,
                              const struct native_frame *culprit)
{
    const struct mapped *object = mapped_observed(linker, culprit->object);
    const struct symbols *symbols = object ? mapped_symbols(linker, object) : NULL;
    bool jumped_away = !linker->plan->process->crash->native_stack->frames.items[0].object;
    list_each(item, &linker->global) {
        const struct mapped *preload = *item;
        if (!symbols || preload->search->rule != RULE_PRELOAD || !preload->observed ||
            preload->observed->flags & OBJECT_SHIM)
            continue;
        const char *replaced = NULL;
        list_each(import, &symbols->imports)
            if (jumped_away && mapped_defines(linker, preload, (*import)->name))
                replaced = (*import)->name;
        if (replaced && preload != object)
            finding_note(finding, "its calls of %s go to %s, which is preloaded",
                         name_demangle(replaced), preload->path);
        if (replaced || preload == object)
            finding_advise(finding, "try it without %s in LD_PRELOAD", path_base(preload->path));
    }
}

static void context_describe(struct finding *finding, struct linker *linker,
                             const struct native_frame *culprit)
{
    const struct process *process = linker->plan->process;
    const struct crash *crash = process->crash;
    const struct load *load = crash_load(linker);
    describe_source(finding, crash->python_frame);
    if (culprit)
        stack_describe(finding, process, culprit);
    signal_explain(finding, process);
    if (culprit)
        recursion_describe(finding, crash);
    if (culprit && finding->is_incidental)
        preloads_describe(finding, linker, culprit);
    if (load)
        finding_note(finding, "it happened while %s was being loaded and initialized%s%s",
                     path_base(load->request.name),
                     load->request.call->python_frame ? ", for " : "",
                     load->request.call->python_frame ? describe_load(linker->machine, load) : "");
    const struct python_frame *frame = crash->python_frame;
    if (frame && frame->file != finding->source_file && frame->file[0] == '/')
        finding_note(finding, "Python was in %s, at %s:%u", frame->function, frame->file,
                     frame->line);
}

// The finding of a load that failed and ended the process, or of a copy that should not have
// loaded.
static const struct cause *cause_known(const struct diagnosis *diagnosis,
                                       const struct linker *linker)
{
    list_each(cause, &diagnosis->causes)
        list_each(target, &(*cause)->targets)
            if ((*cause)->judgement.is_fatal && target->linker == linker)
                return *cause;
    return NULL;
}

// Only its parent saw how it ended.
static void unseen_crash_report(struct diagnosis *diagnosis, const struct linker *linker)
{
    const struct process *process = linker->plan->process;
    if (process->is_unrecorded || cause_known(diagnosis, linker) ||
        !diagnosis_is_new(diagnosis, "crash", process->executable))
        return;
    struct finding *finding = finding_add(
        &diagnosis->report->findings, "crash", SEVERITY_ERROR, "%s in %s, which left no stack",
        signal_describe(process->ending_code), path_base(process->executable));
    finding->is_incidental = true;
    finding_note(finding,
                 "that happens if the signal is blocked, if a handler of the program's own "
                 "fails, or if the stack has overflowed");
    finding_advise(finding, "run it under `gdb --args`; if it crashes only when traced, try "
                            "GPUTRACE_CUPTI=none");
}

void check_crash(struct diagnosis *diagnosis, struct linker *linker)
{
    const struct process *process = linker->plan->process;
    const struct crash *crash = process->crash;
    if (!process_crashed(process))
        return;
    if (!crash)
        return unseen_crash_report(diagnosis, linker);
    const struct native_frame *culprit = crash_culprit(process);
    char *place =
        culprit ? frame_label(process, culprit) : text_format("a place that is not known");
    if (!diagnosis_is_new(diagnosis, "crash", place))
        return;
    const struct cause *known = cause_known(diagnosis, linker);
    struct finding *finding =
        known && text_equal(known->finding->code, "crash") ? known->finding : NULL;
    if (!finding && crash->native_stack && !crash->sender)
        finding = crash_cause_find(diagnosis, linker);
    if (!finding && culprit && !crash->sender)
        finding = crash_clash_find(diagnosis, linker);
    if (known && !finding)
        return;
    if (!finding) {
        finding = finding_add(&diagnosis->report->findings, "crash", SEVERITY_ERROR, "%s in %s",
                              signal_describe(crash->signal), place);
        finding->is_incidental = true;
        finding->library = culprit ? machine_tidy(linker->machine, culprit->object->path) : NULL;
    }
    context_describe(finding, linker, culprit);
    if (culprit && crash->instruction_size && !crash->sender)
        instruction_describe(finding, process, culprit->object);
    if (process->parent || diagnosis->report->recording->runs.count > 1)
        finding_note(finding, "this was process %u, %s", process->pid,
                     path_base(process->executable));
}
