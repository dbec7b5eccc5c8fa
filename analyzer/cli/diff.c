// gputrace diff
#include "analyzer/render/diff.h"

#include <math.h>

#include "analyzer/base/text.h"
#include "analyzer/cli/support/filter_options.h"
#include "analyzer/render/terminal.h"

static double threshold_read(const char *value)
{
    char *end;
    double percent = strtod(value, &end);
    // A bare 0.05 could mean 5% or 0.05%.
    if (end == value || !text_equal(end + strspn(end, " "), "%") || !isfinite(percent) ||
        percent < 0)
        command_fail("--fail-above takes a percentage such as 5%%, not `%s`", value);
    return percent / 100;
}

static const struct report *report_open(const char *path, const struct gpu_filter *filter)
{
    struct recording *recording = NEW(struct recording);
    command_open(path, recording);
    return report_build(recording, filter);
}

static int gate(const struct diff *diff, double threshold)
{
    fflush(stdout);
    bool has_steps[SIDES];
    for (enum side side = BEFORE; side < SIDES; side++)
        has_steps[side] = diff->report[side]->gpu->steady_steps;
    if (has_steps[BEFORE] != has_steps[AFTER])
        command_fail("--fail-above cannot compare these: only %s has steady steps",
                     diff->report[has_steps[AFTER]]->subject);
    for (enum side side = BEFORE; side < SIDES; side++)
        if (diff->time.measure == MEASURE_KERNELS &&
            diff->report[side]->recording->damage.lost_bytes)
            command_fail("--fail-above cannot compare totals: a part of %s is lost",
                         diff->report[side]->subject);
    if (!diff->time.measure)
        command_fail("--fail-above needs steps or kernel times in both traces");
    if (diff->time.change <= threshold)
        return EXIT_OK;
    bool fails = diff_time_changed(diff);
    terminal_line(stderr, "gputrace: %s slower is over the limit of %s%s",
                  figure_share(diff->time.change).text, figure_share(threshold).text,
                  fails ? "" : ", but within the noise, so it passes");
    return fails ? EXIT_FINDINGS : EXIT_OK;
}

static int diff_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'},
                                            {"fail-above", required_argument, NULL, 'f'},
                                            PART_OPTIONS,
                                            {0}};
    bool as_json = false;
    double threshold = -1;
    struct gpu_filter filter = {0};
    for (int option; (option = command_option(command, argc, argv, "", OPTIONS)) != -1;) {
        if (option == 'f')
            threshold = threshold_read(optarg);
        else if (!filter_option(&filter, option, optarg))
            as_json = true;
    }
    if (argc - optind != SIDES)
        command_fail("diff takes two traces; see `gputrace diff --help`");
    const struct report *before = report_open(argv[optind], &filter);
    const struct diff *diff = diff_build(before, report_open(argv[optind + 1], &filter));
    if (as_json)
        json_print(stdout, diff_json(diff));
    else
        diff_print(stdout, diff);
    return threshold < 0 ? EXIT_OK : gate(diff, threshold);
}

const struct command DIFF_COMMAND = {
    "diff", "say what changed between two runs, and why",
    "usage: gputrace diff [OPTION]... A B\n\n"
    "Compares trace B with trace A: step time, the kernels that account for a change, and the\n"
    "libraries, packages, driver, variables and findings that differ.\n\n"
    "  --fail-above N%  exit with 1 if B is more than N% slower, and beyond the noise\n"
    "  --json         print JSON\n\n"
    "These narrow both traces:\n" PART_HELP,
    diff_run};
