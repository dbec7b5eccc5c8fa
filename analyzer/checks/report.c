#include "analyzer/checks/report.h"

#include "analyzer/base/figure.h"
#include "analyzer/base/strings.h"
#include "analyzer/base/units.h"
#include "analyzer/checks/coverage.h"
#include "analyzer/checks/gpu/gpu.h"
#include "analyzer/checks/loading/gpu_start.h"
#include "analyzer/checks/loading/loads.h"
#include "analyzer/checks/source.h"

#define CODES_SHOWN 3

void report_gap(struct report *report, const char *gap, const char *format, ...)
{
    strings_add(&report->gaps, gap);
    strings_adopt(&report->caveats, TEXT_OF_ARGUMENTS(format));
}

void report_note_limits(struct report *report, const struct machine *machine)
{
    list_each(limit, &machine->limits)
        report_gap(report, "some files were not read", "%s", *limit);
}

// It may have fallen back to the CPU, or have wanted no GPU.
static bool left_gpu_unused(const struct report *report)
{
    const struct gpu_counts *counts = &report->gpu->counts;
    if (report->outcome.state != RUN_SUCCEEDED || report->gaps.count ||
        gpu_filter_is_set(&report->gpu->filter) || gpu_counts_kernels(counts) ||
        counts->opaque_graph_launches)
        return false;
    list_each(process, &report->recording->processes)
        if (process_sought_driver(*process))
            return true;
    return false;
}

struct report *report_build(struct recording *recording, const struct gpu_filter *filter)
{
    struct report *report = NEW(struct report);
    report->subject = recording->trace.path;
    report->recording = recording;
    check_loading(report, recording);
    gpu_check(report, filter);
    findings_sort(&report->findings);
    findings_quote_source(report);
    report->outcome =
        outcome_judge(recording, &report->findings, state_is_live(report->gpu->job.state));
    size_t known = report->findings.count;
    driver_errors_check(report);
    findings_sort(&report->findings);
    if (report->findings.count > known)
        report->outcome =
            outcome_judge(recording, &report->findings, state_is_live(report->gpu->job.state));
    if (recording->damage.notes.count)
        strings_add(&report->gaps, "part of the trace is missing");
    if (report->dropped_events)
        strings_add(&report->gaps, "events were dropped");
    coverage_check(report);
    list_each(machine, &recording->machines)
        report_note_limits(report, *machine);
    report->left_gpu_unused = left_gpu_unused(report);
    return report;
}

// The libraries that were only probed for are shown as one note.
static size_t shown_count(const finding_list *findings, enum severity severity)
{
    size_t probes = 0;
    list_each(finding, findings)
        probes += (*finding)->probed && (*finding)->severity == severity;
    return findings_count(findings, severity) - excess(probes, 1);
}

// "1 error, 2 notes"; "" if there are none.
static char *counts_describe(const finding_list *findings)
{
    string_list counts = {0};
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
        size_t count = shown_count(findings, severity);
        if (count)
            list_push(&counts,
                      text_format("%zu %s%s", count, severity_name(severity), plural(count)));
    }
    char *list = strings_join(&counts, ", ");
    strings_free(&counts);
    return list;
}

// The codes of the first errors and warnings; "" if there are none.
static char *codes_describe(const finding_list *findings)
{
    string_list codes = {0};
    list_each(finding, findings)
        if ((*finding)->severity > SEVERITY_NOTE)
            strings_add(&codes, (*finding)->code);
    if (codes.count > CODES_SHOWN) {
        codes.items[CODES_SHOWN] = "...";
        codes.count = CODES_SHOWN + 1;
    }
    char *list = strings_join(&codes, ", ");
    list_free(&codes);
    return list;
}

// NULL where the outcome has said all that there is to say.
static char *findings_describe(const struct report *report)
{
    char *counts = counts_describe(&report->findings);
    char *codes = codes_describe(&report->findings);
    const char *joint = *counts ? "; " : "";
    enum run_state state = report->outcome.state;
    char *sentence = NULL;
    if (*codes)
        sentence = text_format("Found %s (%s).", counts, codes);
    else if (state == RUN_RUNNING)
        sentence = text_format("No errors or warnings so far%s%s.", joint, counts);
    else if (state != RUN_SUCCEEDED)
        sentence = NULL;
    // Findings are sorted, so a note about lost time comes before the other notes.
    else if (*counts && report->findings.items[0]->recoverable_ns)
        sentence = text_format("No errors or warnings, but time could be saved; %s.", counts);
    else if (report->gaps.count)
        sentence = text_format("No errors or warnings in the rest%s%s.", joint, counts);
    else if (report->answer)
        sentence = text_format("No errors or warnings%s%s.", joint, counts);
    else
        sentence = text_format("No problems found%s%s.", joint, counts);
    free(counts);
    free(codes);
    return sentence;
}

char *report_verdict(const struct report *report)
{
    bool has_errors = findings_count(&report->findings, SEVERITY_ERROR);
    bool is_grave = has_errors || findings_count(&report->findings, SEVERITY_WARNING);
    char *gaps = strings_join(&report->gaps, ", and ");
    char *unseen = *gaps ? text_format("Not everything was seen: %s.", gaps) : NULL;
    char *found = findings_describe(report);
    char *ended = outcome_describe(&report->outcome, has_errors);
    bool was_cured = report->fix && report->fix->verified == VERIFIED_BY_RERUN;
    const char *parts[] = {report->answer,
                           was_cured && !ended
                               ? "A library would not load, and the run then succeeded under a fix."
                               : ended,
                           is_grave ? found : unseen, is_grave ? unseen : found,
                           report->left_gpu_unused
                               ? "No kernel ran on a GPU; if one should have, see `gputrace check`."
                               : NULL};
    string_list sentences = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            list_push(&sentences, parts[i]);
    char *verdict = strings_join(&sentences, " ");
    list_free(&sentences);
    free(gaps);
    free(unseen);
    free(found);
    free(ended);
    return verdict;
}
