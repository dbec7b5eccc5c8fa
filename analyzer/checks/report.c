#include "analyzer/checks/report.h"

#include "analyzer/base/figure.h"
#include "analyzer/base/strings.h"
#include "analyzer/checks/gpu/gpu.h"
#include "analyzer/checks/loading/loads.h"

struct report *report_build(struct recording *recording, const struct gpu_filter *filter)
{
    struct report *report = NEW(struct report);
    report->subject = recording->trace.path;
    report->recording = recording;
    check_loading(report, recording);
    gpu_check(report, filter);
    findings_sort(&report->findings);
    return report;
}

char *report_verdict(const struct report *report)
{
    string_list counts = {0};
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
        size_t count = findings_count(&report->findings, severity);
        if (count)
            list_push(&counts,
                      text_format("%zu %s%s", count, severity_name(severity), plural(count)));
    }
    char *list = strings_join(&counts, ", ");
    bool is_grave = findings_count(&report->findings, SEVERITY_NOTE) < report->findings.count;
    // Findings are sorted, so a note about lost time comes before the other notes.
    char *verdict = !counts.count ? text_format("No problems found.")
                    : is_grave    ? text_format("Found %s.", list)
                    : report->findings.items[0]->recoverable_ns
                        ? text_format("No errors or warnings, but time could be saved; %s.", list)
                        : text_format("No problems found; %s.", list);
    free(list);
    strings_free(&counts);
    return verdict;
}
