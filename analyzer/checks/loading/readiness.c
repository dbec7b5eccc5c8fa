#include "analyzer/checks/loading/readiness.h"

#include "analyzer/base/figure.h"
#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/checks/loading/backends.h"
#include "analyzer/checks/loading/blame.h"
#include "analyzer/checks/loading/components.h"
#include "analyzer/checks/loading/describe.h"
#include "analyzer/checks/loading/driver.h"
#include "analyzer/checks/loading/environment.h"
#include "analyzer/checks/loading/gpu_start.h"
#include "analyzer/loader/python.h"
#include "analyzer/loader/soname.h"
#include "analyzer/model/results.h"
#include "analyzer/packages/cuda.h"
#include "analyzer/system/files.h"
#include "analyzer/system/gpu_code.h"
#include "analyzer/system/stubs.h"

#define DRIVER_NAME "libcuda.so.1"

static struct linker *driver_simulate(const struct readiness *readiness)
{
    const struct plan *start = readiness->start;
    struct plan *plan =
        plan_new(start->machine, start->executable, start->directory, start->variables);
    plan->settings = start->settings;
    plan_add_import(plan, DRIVER_NAME, ORIGIN_MADE);
    return linker_simulate(plan, (struct conditions){.variables = plan->variables});
}

void readiness_begin(struct readiness *readiness)
{
    struct machine *machine = readiness->start->machine;
    struct report *report = readiness->diagnosis->report;
    const struct linker *linker = driver_simulate(readiness);
    readiness->driver = linker->loads.items[1]->searches.items[0]->result;
    readiness->has_gpu = process_has_gpu(&(struct process){.machine = machine});
    if (!readiness->driver)
        return;
    const char *path = readiness->driver->path;
    readiness->is_stub = machine_is_stub(machine, path);
    // A copy that the environment brought along is the environment's code.
    bool may_run = !readiness->is_stub && !environment_of(machine, path);
    if (may_run)
        readiness->facts = *machine_driver(machine, path, false);
    if (readiness->facts.has_result && !readiness->facts.gpus.count &&
        process_variable(readiness->start->settings, "CUDA_VISIBLE_DEVICES"))
        readiness->facts.gpus = machine_driver(machine, path, true)->gpus;
    if (!may_run)
        list_push(&report->unexamined,
                  "the GPUs, because this libcuda is a stub or the environment's own");
    else if (!readiness->facts.has_result)
        report_gap(report, "the driver gave no answer",
                   "%s crashed, hung or could not be started, so the GPUs are unknown", path);
    readiness->cuda = readiness->facts.cuda ? readiness->facts.cuda
                                            : cuda_of_driver(driver_release(machine, path));
    readiness->has_gpu |= readiness->facts.gpus.count != 0;
    list_each(gpu, &readiness->facts.gpus)
        component_add_gpu(report, *gpu);
    component_add_driver(report, machine, path, readiness->cuda);
}

// Whether the driver is new enough.
static bool runtime_check(struct readiness *readiness, const char *title, const char *path,
                          long cuda)
{
    struct machine *machine = readiness->start->machine;
    readiness->uses_cuda = true;
    if (!readiness->cuda || cuda <= CUDA_MAJOR(readiness->cuda))
        return true;
    list_each(component, &readiness->diagnosis->report->components) {
        if (text_equal(component->name, "driver")) {
            unsigned branch = driver_for_cuda((unsigned)cuda * 1000);
            component->required = branch ? text_format(">=%u", branch) : NULL;
            component->fits = ANSWER_NO;
        }
    }
    if (!diagnosis_is_new(readiness->diagnosis, "driver-too-old", text_format("%ld", cuda)))
        return false;
    struct finding *finding =
        finding_add(&readiness->diagnosis->report->findings, "driver-too-old", SEVERITY_ERROR,
                    "%s is built for CUDA %ld, and this driver runs %s at most", title, cuda,
                    figure_cuda(readiness->cuda).text);
    finding->requester = machine_tidy(machine, path);
    finding->library = machine_tidy(machine, readiness->driver->path);
    describe_file(finding, machine, "runtime", text_format("CUDA %ld", cuda), path, NULL);
    describe_file(finding, machine, "driver", text_format("%s", figure_cuda(readiness->cuda).text),
                  readiness->driver->path, NULL);
    driver_upgrade_advise(finding, (unsigned)cuda * 1000, readiness->cuda);
    return false;
}

// Whether every GPU can run some of the back end's code.
static bool code_check(struct readiness *readiness, const struct backend *backend,
                       const string_list *architectures)
{
    bool all_fit = true;
    list_each(gpu, &readiness->facts.gpus) {
        bool fits = !architectures->count;
        list_each(name, architectures)
            fits |= architecture_fits(*name, gpu->major, gpu->minor);
        all_fit &= fits;
        struct finding *finding =
            fits ? NULL
                 : finding_once(readiness->diagnosis, "no-kernel-image", SEVERITY_ERROR,
                                text_format("%s holds no code that the %s can run", backend->title,
                                            gpu->name));
        if (!finding)
            continue;
        finding->library = backend->file;
        describe_file(finding, readiness->start->machine, "holds", strings_join(architectures, " "),
                      backend->file, NULL);
        finding_evidence(finding, "GPU", text_format("sm_%u%u", gpu->major, gpu->minor), NULL,
                         gpu->name);
        finding_advise(finding, "install a build of %s for sm_%u%u", backend->title, gpu->major,
                       gpu->minor);
    }
    return all_fit;
}

// Whether it is all in wheels of this environment, which importing another package may load first.
static bool may_be_preloaded(const struct lack *lack)
{
    const char *path;
    list_each(target, &lack->targets)
        if (!site_wheel_holding(lack->backend.site, path_base(target->problem.name), &path) ||
            machine_file(lack->linker->machine, path)->exists != ANSWER_YES)
            return false;
    return true;
}

// Whether the back end would load.
static bool lack_judge(struct readiness *readiness, const struct lack *lack)
{
    const struct backend *backend = &lack->backend;
    bool is_preloaded = may_be_preloaded(lack);
    bool loads = !*lack_names(lack, PROBLEM_MISSING) ||
                 (is_preloaded && (!backend->framework || backend->framework->wheels));
    component_add_lack(readiness->diagnosis->report, lack, !loads);
    if (loads)
        return true;
    bool is_gpu_build = backend->wheel && (strstr(backend->wheel->name, "gpu") ||
                                           strstr(backend->wheel->name, "cuda"));
    bool matters = (readiness->has_gpu || is_gpu_build) &&
                   !(is_preloaded && site_wheel(backend->site, "torch"));
    backend_report(readiness->diagnosis, lack,
                   (struct judgement){matters ? SEVERITY_WARNING : SEVERITY_NOTE, false});
    return false;
}

void readiness_check_package(struct readiness *readiness, const struct linker *linker,
                             const char *package)
{
    struct machine *machine = linker->machine;
    bool has_runtime = false;
    list_each(object, &linker->objects) {
        if ((*object)->is_gone || !soname_same_stem((*object)->path, "libcudart") ||
            framework_of(package))
            continue;
        has_runtime = true;
        runtime_check(readiness, path_base(package), (*object)->path,
                      cuda_major_of_name((*object)->path));
    }
    const struct framework *framework = framework_of(package);
    backend_list variants = has_runtime || !diagnosis_is_new(readiness->diagnosis, "back end",
                                                             backend_package(machine, package))
                                ? (backend_list){0}
                                : backends_of(machine, package);
    if (!variants.count)
        return;
    struct lack lack = backends_try(linker->plan, linker->loads.count, &variants);
    list_push(&readiness->diagnosis->linkers, lack.linker);
    bool fits = lack_judge(readiness, &lack);
    fits &= runtime_check(readiness, lack.backend.title, lack.backend.file, lack.backend.cuda);
    if (!framework || !lack.backend.site)
        return;
    // The others compile their kernels when they run.
    const string_list *architectures =
        *framework->opens ? &(string_list){0} : machine_gpu_code(machine, lack.backend.file);
    fits &= code_check(readiness, &lack.backend, architectures);
    struct component *component =
        component_add_framework(readiness->diagnosis->report, lack.backend.site, framework);
    if (!component)
        return;
    component->architectures = architectures->count ? strings_join(architectures, " ") : NULL;
    if (!fits || readiness->cuda)
        component->fits = fits ? ANSWER_YES : ANSWER_NO;
}

// A CPU build beside a framework that has the GPU is a helper, as ONNX Runtime often is.
void readiness_check_site(struct readiness *readiness, const struct site_packages *site)
{
    list_each(framework, &FRAMEWORKS) {
        struct component *component =
            component_add_framework(readiness->diagnosis->report, site, framework);
        if (!component || !readiness->has_gpu || !readiness->is_asked_for || readiness->uses_cuda ||
            !framework_is_for_cpu(site, framework))
            continue;
        component->fits = ANSWER_NO;
        backend_report_cpu_build(readiness->diagnosis, site, framework, SEVERITY_WARNING);
    }
}

static void driver_file_report(const struct readiness *readiness, const char *code,
                               enum severity severity, const char *headline, const char *advice)
{
    struct machine *machine = readiness->start->machine;
    struct linker *linker = driver_simulate(readiness);
    const struct mapped *driver = linker->loads.items[1]->searches.items[0]->result;
    list_push(&readiness->diagnosis->linkers, linker);
    struct finding *finding =
        diagnosis_object(readiness->diagnosis, linker, driver, NULL,
                         (struct judgement){severity, false}, code, "%s", headline);
    if (!finding)
        return;
    describe_file(finding, machine, "driver", DRIVER_NAME, driver->path, NULL);
    if (machine_kernel_module(machine))
        finding_evidence(finding, "module", machine_kernel_module(machine), NULL, NULL);
    finding_advise(finding, "%s", advice);
}

void readiness_end(struct readiness *readiness)
{
    struct machine *machine = readiness->start->machine;
    struct diagnosis *diagnosis = readiness->diagnosis;
    if (!readiness->uses_cuda &&
        !(readiness->is_asked_for && (readiness->driver || readiness->has_gpu))) {
        if (!readiness->driver && readiness->is_asked_for)
            component_add(diagnosis->report,
                          (struct component){.name = "driver",
                                             .layer = LAYER_DRIVER,
                                             .detail = DRIVER_NAME " was not found"});
        return;
    }
    // An image is built where there is no driver, and gets one when it runs.
    enum severity severity =
        readiness->is_asked_for || readiness->has_gpu ? SEVERITY_WARNING : SEVERITY_NOTE;
    uint32_t result = readiness->facts.result;
    if (!readiness->driver) {
        struct linker *linker = driver_simulate(readiness);
        const struct load *load = linker->loads.items[1];
        list_push(&diagnosis->linkers, linker);
        list_each(problem, &load->problems) {
            // It is the frameworks that will ask for it, and not the Python.
            struct target target = {linker, load, *problem};
            target.problem.requester = NULL;
            diagnosis_add(diagnosis, target, (struct judgement){severity, false});
        }
        component_add(diagnosis->report,
                      (struct component){.name = "driver",
                                         .layer = LAYER_DRIVER,
                                         .detail = DRIVER_NAME " cannot be loaded",
                                         .fits = ANSWER_NO});
    } else if (result == RESULT_STUB_LIBRARY || readiness->is_stub) {
        driver_file_report(readiness, "stub-driver", severity,
                           "the CUDA toolkit's stub would be loaded in place of the driver",
                           "keep its directory off LD_LIBRARY_PATH");
    } else if (result == RESULT_DRIVER_MISMATCH || result == RESULT_COMPAT_NOT_SUPPORTED) {
        driver_file_report(
            readiness, "wrong-driver", SEVERITY_ERROR,
            "the libcuda that would be loaded does not fit this machine's kernel module",
            driver_mismatch_advice(readiness->driver->path,
                                   readiness->driver->search->rule < RULE_CACHE));
    } else if (result) {
        struct finding *finding =
            gpu_start_report(diagnosis, machine, readiness->start->settings,
                             process_variable(readiness->start->settings, "CUDA_VISIBLE_DEVICES"),
                             result, readiness->is_asked_for ? SEVERITY_ERROR : severity);
        if (finding)
            finding_note(finding, "cuInit returned error %u", result);
    }
}

// The titles of the frameworks of which this is known.
static string_list frameworks_fitting(const struct report *report, enum answer fits)
{
    string_list titles = {0};
    list_each(framework, &FRAMEWORKS)
        list_each(component, &report->components)
            if (text_equal(component->name, framework->name) && component->fits == fits)
                strings_add(&titles, framework->title);
    return titles;
}

// A back end that cannot load is told by its framework's row, and does not concern the others.
static bool all_is_sound(const struct report *report)
{
    list_each(finding, &report->findings)
        if ((*finding)->severity > SEVERITY_NOTE &&
            !text_equal((*finding)->code, "gpu-unavailable"))
            return false;
    return true;
}

const char *readiness_answer(const struct readiness *readiness)
{
    const struct report *report = readiness->diagnosis->report;
    const struct driver_facts *facts = &readiness->facts;
    if (!readiness->driver && !report->findings.count)
        return "No GPU can be used. NVIDIA's driver, libcuda.so.1, was not found.";
    if (!readiness->driver || readiness->is_stub || facts->result ||
        (facts->has_result && !facts->gpus.count))
        return "No GPU can be used.";
    if (!facts->has_result)
        return NULL;
    string_list able =
        all_is_sound(report) ? frameworks_fitting(report, ANSWER_YES) : (string_list){0};
    string_list unable = frameworks_fitting(report, ANSWER_NO);
    if (able.count && unable.count)
        return text_format("%s can use the GPU, and %s cannot.", strings_enumerate(&able),
                           strings_enumerate(&unable));
    if (unable.count)
        return text_format("%s cannot use the GPU.", strings_enumerate(&unable));
    if (able.count)
        return text_format("%s can use the GPU.", strings_enumerate(&able));
    return all_is_sound(report) ? "The driver works."
                                : "The driver works, but the packages do not all fit.";
}
