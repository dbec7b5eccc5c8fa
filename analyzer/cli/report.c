// gputrace report
#include "analyzer/render/report.h"
#include "analyzer/cli/filter_options.h"

static int report_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'}, PART_OPTIONS, {0}};
    bool as_json = false;
    struct gpu_filter filter = {0};
    for (int option; (option = command_option(command, argc, argv, "", OPTIONS)) != -1;)
        as_json |= !filter_option(&filter, option, optarg);
    static struct recording recording;
    command_open_trace(command, argc, argv, &recording);
    const struct report *report = report_build(&recording, &filter);
    if (as_json)
        json_print(stdout, report_json(report));
    else
        report_print(stdout, report);
    return findings_count(&report->findings, SEVERITY_ERROR) ? EXIT_FINDINGS : EXIT_OK;
}

const struct command REPORT_COMMAND = {
    "report", "say what went wrong, how to fix it, and where the GPU's time went",
    "usage: gputrace report [OPTION]... [TRACE]\n\n"
    "Prints the verdict, the findings with their fixes, the hottest kernels and the trace's\n"
    "health. TRACE is a directory or a packed file; by default, the newest directory here.\n\n"
    "  --json         print JSON\n\n"
    "These narrow what is said about the GPU:\n" PART_HELP "\n"
    "Exits with 1 if a finding is an error.\n",
    report_run};
