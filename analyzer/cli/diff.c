// gputrace diff
#include "analyzer/render/diff.h"
#include "analyzer/base/path.h"
#include "analyzer/cli/support/filter_options.h"
#include "analyzer/diff/budget.h"
#include "analyzer/render/diff_markdown.h"
#include "analyzer/render/output.h"
#include "analyzer/render/page/page.h"
#include "analyzer/render/terminal.h"
#include "format/values.h"

static double threshold_read(const char *value)
{
    double percent;
    const char *end = value_number(value, &percent);
    // A bare 0.05 could mean 5% or 0.05%.
    if (!end || !value_is(end, "%"))
        command_fail("--fail-above takes a percentage such as 5%%, not `%s`", value);
    return percent / 100;
}

static struct budget budget_read(enum budget_kind kind, const char *value)
{
    double number;
    const char *end = value_number(value, &number);
    uint64_t bytes;
    if (end && value_is(end, "%"))
        return (struct budget){BUDGET_GROWTH, number / 100};
    // A bare 5 could mean 5%, or 5 GiB.
    if (kind == BUDGET_MEMORY && end && !value_is(end, "") && value_size(value, &bytes))
        return (struct budget){BUDGET_AMOUNT, (double)bytes};
    if (kind == BUDGET_MEMORY)
        command_fail("--max-memory takes a growth such as 5%%, or a size such as 20G, not `%s`",
                     value);
    if (!end || !value_is(end, "") || number < 1)
        command_fail("--max-launches takes a growth such as 5%%, or a count, not `%s`", value);
    return (struct budget){BUDGET_AMOUNT, number};
}

static const struct report *report_open(const char *path, const struct gpu_filter *filter)
{
    struct recording *recording = NEW(struct recording);
    command_open(path_as_typed(path), recording);
    return report_build(recording, filter);
}

static int gate_apply(const struct gate *gate)
{
    static const enum exit_status STATUSES[] = {
        [GATE_PASSES] = EXIT_OK, [GATE_FAILS] = EXIT_FINDINGS, [GATE_UNDECIDED] = EXIT_UNUSABLE};
    fflush(stdout);
    if (gate->reason)
        terminal_line(stderr, "gputrace: the gate %s: %s", gate_words(gate->result), gate->reason);
    return STATUSES[gate->result];
}

struct request {
    bool as_json;
    bool as_markdown;
    const char *page_path;
    struct output_policy policy;
    struct budgets budgets;
    struct gpu_filter filter;
};

static struct request request_read(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'},
                                            {"markdown", no_argument, NULL, 'm'},
                                            {"html", required_argument, NULL, 'H'},
                                            {"force", no_argument, NULL, 'F'},
                                            {"fail-above", required_argument, NULL, 'f'},
                                            {"max-memory", required_argument, NULL, 'M'},
                                            {"max-launches", required_argument, NULL, 'L'},
                                            PART_OPTIONS,
                                            {0}};
    struct request request = {.budgets.slowdown = -1};
    for (int option; (option = command_option(command, argc, argv, "", OPTIONS)) != -1;) {
        request.as_json |= option == 'j';
        request.as_markdown |= option == 'm';
        request.policy.is_forced |= option == 'F';
        if (option == 'H')
            request.page_path = path_as_typed(optarg);
        else if (option == 'f')
            request.budgets.slowdown = threshold_read(optarg);
        else if (option == 'M')
            request.budgets.of[BUDGET_MEMORY] = budget_read(BUDGET_MEMORY, optarg);
        else if (option == 'L')
            request.budgets.of[BUDGET_LAUNCHES] = budget_read(BUDGET_LAUNCHES, optarg);
        else
            filter_option(&request.filter, option, optarg);
    }
    if (request.as_json && request.as_markdown)
        command_fail("diff prints either --json or --markdown, not both");
    if (argc - optind != SIDES)
        command_fail("diff takes two traces; see `gputrace diff --help`");
    return request;
}

static void page_save(const struct request *request, const struct diff *diff,
                      const struct gate *gate)
{
    struct error err = {0};
    struct output *page = output_open(request->page_path, request->policy, &err);
    if (page)
        page_write_diff(page->stream, diff, gate);
    if (!page || !outputs_commit(&err))
        command_fail("%s", err.message);
    if (page->partial)
        terminal_line(stderr, "Wrote %s (%s).", page->path, figure_bytes(page->size).text);
}

// A gate that has a reason gives it on stderr.
static void text_print(const struct diff *diff, const struct gate *gate)
{
    diff_print(stdout, diff);
    if (gate && !gate->reason)
        terminal_line(stdout, "The gate %s.", gate_words(gate->result));
}

static int diff_run(const struct command *command, int argc, char **argv)
{
    struct request request = request_read(command, argc, argv);
    const struct report *before = report_open(argv[optind], &request.filter);
    const struct diff *diff = diff_build(before, report_open(argv[optind + 1], &request.filter));
    static struct gate judged;
    const struct gate *gate = budgets_are_set(&request.budgets) ? &judged : NULL;
    if (gate)
        judged = budgets_judge(diff, &request.budgets);
    if (request.page_path)
        page_save(&request, diff, gate);
    if (request.as_json)
        json_print(stdout, diff_json(diff));
    else if (request.as_markdown)
        diff_markdown_print(stdout, diff, gate);
    else if (!request.page_path)
        text_print(diff, gate);
    return gate ? gate_apply(gate) : EXIT_OK;
}

const struct command DIFF_COMMAND = {
    "diff", "say what changed between two runs, and why",
    "usage: gputrace diff [OPTION]... A B\n\n"
    "Compares trace B with trace A: step time, the kernels that account for a change, and the "
    "libraries, packages, driver, variables and findings that differ.\n\n"
    "  --fail-above N%  exit with 1 if B's mean step is over N% slower, or if B failed, hung or "
    "was cut short; with 2 if the runs cannot decide that\n"
    "  --max-memory N   the same for the peak of GPU memory, or of tensors if both runs show "
    "them: a growth such as 5%, or a size such as 20G\n"
    "  --max-launches N\n"
    "                   the same for kernel launches in a step: a growth, or a count\n"
    "  --json           print JSON\n"
    "  --markdown       print a comment for a pull request\n"
    "  --html FILE      write B's page, with a flame graph of the difference\n"
    "  --force          replace a file even if gputrace did not write it\n"
    "\n"
    "These narrow both traces; a second --run is for B:\n" PART_HELP,
    diff_run};
