// gputrace kernels
#include "analyzer/render/gpu/kernels.h"
#include "analyzer/cli/support/filter_options.h"
#include "analyzer/render/gpu/report.h"
#include "analyzer/render/json.h"
#include "analyzer/render/table.h"
#include "analyzer/render/terminal.h"
#include "analyzer/views/effort.h"
#include "analyzer/views/gpu.h"
#include "analyzer/views/kernels.h"
#include "format/values.h"

#define ROWS_SHOWN 30
#define GROUPINGS \
    "kernel, line, function, module, phase, operation, library, range, shape or category"

static enum grouping grouping_read(const char *value)
{
    for (enum grouping by = 0; GROUPING_NAMES[by]; by++)
        if (value_is(value, GROUPING_NAMES[by]))
            return by;
    command_fail("--by takes " GROUPINGS ", not `%s`", value);
}

static bool order_is_gain(const char *value)
{
    if (!value_is(value, "gain") && !value_is(value, "time"))
        command_fail("--sort takes time or gain, not `%s`", value);
    return value_is(value, "gain");
}

static void json_document_print(const struct gpu_summary *summary, const char *key,
                                struct rows rows)
{
    json_t *document = view_json(gpu_document_view, summary, (struct scope){0});
    json_object_set_new(document, key, rows_json(rows, FOR_JSON));
    json_object_set_new(
        document, "peaks",
        rows_json(rows_one(peaks_view, job_peaks(summary), (struct scope){0}), FOR_JSON));
    json_print(stdout, document);
}

static int kernels_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'},
                                            {"by", required_argument, NULL, 'b'},
                                            {"sort", required_argument, NULL, 's'},
                                            {"limit", required_argument, NULL, 'l'},
                                            FILTER_OPTIONS,
                                            {0}};
    bool as_json = false;
    bool by_gain = false;
    enum grouping by = BY_KERNEL;
    const char *limit = NULL;
    struct gpu_filter filter = {0};
    for (int option; (option = command_option(command, argc, argv, "", OPTIONS)) != -1;) {
        if (option == 'b')
            by = grouping_read(optarg);
        else if (option == 's')
            by_gain = order_is_gain(optarg);
        else if (option == 'l')
            limit = optarg;
        else if (!filter_option(&filter, option, optarg))
            as_json = true;
    }
    if (by_gain && by != BY_KERNEL)
        command_fail("--sort gain ranks kernels, so it cannot go with --by %s", GROUPING_NAMES[by]);
    size_t rows = as_json ? 0 : ROWS_SHOWN;
    if (limit)
        rows = option_number("--limit", limit);
    static struct recording recording;
    command_open_trace(command, argc, argv, &recording);
    const struct gpu_summary *summary = gpu_summarize(&recording, &filter);
    kernel_list ranked = by_gain ? kernels_by_gain(&summary->kernels) : (kernel_list){0};
    struct scope in = {.summary = summary};
    if (as_json) {
        json_document_print(
            summary, by == BY_KERNEL ? "kernels" : "groups",
            rows_first(by_gain ? ROWS(kernel_view, &ranked, in) : kernel_rows(summary, by), rows));
        return EXIT_OK;
    }
    bool has_kernels = gpu_heading_print(stdout, summary) && summary->kernels.count;
    if (has_kernels && by_gain)
        rows_print(stdout, ROWS(kernel_verdict_view, &ranked, in), rows, "");
    else if (has_kernels)
        kernels_print(stdout, summary, by, rows);
    if (has_kernels && by_gain && summary->kernel_ns &&
        group_effort(&ranked.items[0]->group).gain_ns <= 0)
        terminal_line(stdout, "No kernel has a known gain, so these are in order of time. Gains "
                              "need shapes, or `run --counters`.");
    gpu_caveats_print(stdout, summary);
    return EXIT_OK;
}

const struct command KERNELS_COMMAND = {
    "kernels", "list the kernels by time, with the lines that launched them",
    "usage: gputrace kernels [OPTION]... [TRACE]\n\n"
    "Lists kernels by their total time on the GPU. Medians and p99s are within 0.8%. "
    "`gputrace why KERNEL` tells more about one.\n\n"
    "  --by WHAT      add up by " GROUPINGS "\n"
    "  --sort WHAT    order by time or gain; gain is the time that could be won\n"
    "  --limit N      show N rows, or all for 0; by default 30, and all in JSON\n" FILTER_HELP
    "  --json         print JSON\n",
    kernels_run};
