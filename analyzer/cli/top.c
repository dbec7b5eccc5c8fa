// gputrace top
#include <unistd.h>

#include "analyzer/base/clock.h"
#include "analyzer/base/units.h"
#include "analyzer/cli/support/filter_options.h"
#include "analyzer/cli/support/look.h"
#include "analyzer/render/gpu/top.h"

#define DEFAULT_LAST_NS (10 * SECOND_NS)
#define DEFAULT_INTERVAL_NS (2 * SECOND_NS)
// Not an exit status.
#define JOB_ENDED 3

struct view {
    struct gpu_filter filter;
    bool as_json;
    bool follows;
};

static int view_show(struct recording *recording, const void *context)
{
    const struct view *view = context;
    const struct gpu_summary *summary = gpu_summarize(recording, &view->filter);
    if (view->as_json)
        json_print(stdout, top_json(summary));
    else if (view->follows)
        top_draw(stdout, summary);
    else
        top_print(stdout, summary);
    list_each(process, &recording->processes)
        if ((*process)->ending == ENDING_UNKNOWN &&
            (!summary->main || summary->job.state != GPU_ENDED))
            return EXIT_OK;
    return JOB_ENDED;
}

static int top_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {{"interval", required_argument, NULL, 'i'},
                                            {"once", no_argument, NULL, 'o'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"last", required_argument, NULL, OPTION_LAST},
                                            RANK_OPTION,
                                            {0}};
    struct view view = {.filter.last_ns = DEFAULT_LAST_NS, .follows = isatty(STDOUT_FILENO)};
    uint64_t interval_ns = DEFAULT_INTERVAL_NS;
    for (int option; (option = command_option(command, argc, argv, "", OPTIONS)) != -1;) {
        if (option == 'i') {
            interval_ns = option_positive_ns("--interval", optarg);
        } else if (!filter_option(&view.filter, option, optarg)) {
            view.as_json |= option == 'j';
            view.follows = false;
        }
    }
    static struct recording recording;
    command_open_trace(command, argc, argv, &recording);
    if (!view.follows) {
        view_show(&recording, &view);
        return EXIT_OK;
    }
    // Reading takes at most half the time, because the job may want these cores.
    for (uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
         look_at(recording.trace.path, view_show, &view) != JOB_ENDED;
         start_ns = clock_ns(CLOCK_MONOTONIC)) {
        uint64_t reading_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
        look_pause(MAX(excess(interval_ns, reading_ns), reading_ns));
    }
    return EXIT_OK;
}

const struct command TOP_COMMAND = {
    "top", "follow a running job",
    "usage: gputrace top [OPTION]... [TRACE]\n\n"
    "Shows whether the job is busy, idle or stuck, with its step time, how busy its GPUs are, its\n"
    "memory, hot kernels and ranks. It redraws until the job ends or Ctrl-C is pressed, and "
    "prints\n"
    "once if its output is not a terminal.\n\n"
    "  --last TIME    what the figures cover; by default 10s\n"
    "  --interval TIME\n"
    "                 between redraws; by default 2s\n" RANK_HELP
    "  --once         print once, on a terminal too\n"
    "  --json         print JSON, once\n",
    top_run};
