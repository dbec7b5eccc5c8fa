// gputrace run
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/cli/support/command.h"
#include "analyzer/cli/support/launch.h"
#include "analyzer/cli/support/ranks.h"
#include "analyzer/cli/support/sealing.h"
#include "analyzer/cli/support/shim.h"
#include "analyzer/model/machines.h"
#include "analyzer/render/loading/keep.h"
#include "analyzer/render/report.h"
#include "analyzer/render/terminal.h"

#define RERUNS_MAX 5

// Returns false if the last directory was there already.
static bool directories_make(const char *path, mode_t mode)
{
    char *parent = path_directory(path);
    struct stat existing;
    if (stat(parent, &existing) != 0 && strlen(parent) < strlen(path))
        directories_make(parent, 0777);
    free(parent);
    if (mkdir(path, mode) == 0)
        return true;
    if (errno == EEXIST && stat(path, &existing) == 0 && S_ISDIR(existing.st_mode))
        return false;
    command_fail("cannot create the directory %s: %s", path, strerror(errno));
}

static bool directory_is_empty(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        command_fail("cannot open %s: %s", path, strerror(errno));
    bool is_empty = true;
    for (const struct dirent *entry; is_empty && (entry = readdir(directory));)
        is_empty = text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..");
    closedir(directory);
    return is_empty;
}

// `step` is NULL unless we are one of several ranks.
static const char *trace_make(const char *output, const struct job_step *step)
{
    const char *named = output ? output : getenv("GPUTRACE_DIR");
    if (named && *named) {
        const char *path = path_join(launch_directory(), named);
        bool is_empty = directories_make(path, 0700) || !output || directory_is_empty(path);
        if (output && !(step ? ranks_may_share(step, path, is_empty) : is_empty))
            command_fail("%s is not empty; give -o a new directory", output);
        return path;
    }
    static char shared[PATH_MAX];
    if (step && !job_step_directory(step, launch_directory(), shared, sizeof shared))
        command_fail("cannot create the directory %s: %s", shared, strerror(errno));
    if (step)
        return shared;
    char date[sizeof "YYYYMMDD"];
    strftime(date, sizeof date, "%Y%m%d", gmtime(&(time_t){time(NULL)}));
    char *first = text_format("%s/gputrace-%s-%d", launch_directory(), date, getpid());
    char *path = first;
    for (unsigned attempt = 2; !directories_make(path, 0700); attempt++)
        path = text_format("%s-%u", first, attempt);
    return path;
}

// NULL, with a message, if the trace cannot be read. The command's status matters more than that.
static const struct report *trace_conclude(const char *trace)
{
    struct recording *recording = NEW(struct recording);
    struct error err = {0};
    const struct report *report =
        recording_open(trace, recording, &err) ? sealing_ask_report(recording) : NULL;
    if (!report || !machines_seal(recording, &err))
        terminal_line(stderr, "gputrace: %s", err.message);
    return report;
}

// The links are made directly, so that no traced text ever reaches a shell.
static bool fix_apply(const struct fix *fix, struct run *next)
{
    list_each(link, &fix->links) {
        char *directory = path_directory(link->name);
        directories_make(directory, 0777);
        free(directory);
        if (symlink(link->value, link->name) != 0 && errno != EEXIST) {
            terminal_line(stderr, "gputrace: cannot create %s: %s", link->name, strerror(errno));
            return false;
        }
    }
    next->fix_summary = fix->steps;
    next->fix_commands = fix->commands;
    list_each(variable, &fix->env) {
        list_push(&next->fix_env, *variable);
        if (variable->value)
            setenv(variable->name, variable->value, 1);
        else
            unsetenv(variable->name);
    }
    return true;
}

static void outcome_print(const struct report *report, const struct run *last)
{
    if (!last->wait_status && !last->repeats) {
        terminal_line(stderr, "gputrace: the command worked, so it was not run again");
    } else if (!last->wait_status) {
        terminal_line(stderr, "gputrace: the fix worked. To keep it:");
        keep_print(stderr, report->fix);
    } else if (report->failed_of_load) {
        terminal_line(stderr, "gputrace: %s",
                      report->fix_is_untried
                          ? "the command still fails to load, and is not run again"
                          : "no change of the environment cures this");
    } else if (last->repeats) {
        terminal_line(stderr, "gputrace: the load errors are gone, but the command now fails for "
                              "another reason. To keep the fix:");
        keep_print(stderr, report->fix);
    } else {
        terminal_line(stderr, "gputrace: nothing shows that the command failed of a load error, so "
                              "it was not run again");
    }
}

__attribute__((noreturn)) static void rank_run(char **argv, const char *output, bool fixing,
                                               const struct job_step *step)
{
    if (fixing)
        command_fail("--fix cannot run one rank again without the others; put `gputrace run --fix "
                     "--` before the launcher");
    const char *shim = shim_find();
    const char *trace = trace_make(output, step);
    if (step->rank == 0)
        terminal_line(stderr, "gputrace: recording %u ranks to %s", step->size, trace);
    static struct run run;
    launch_traced(argv, shim, trace, &run);
    ranks_conclude(step, trace, run.wait_status != 0);
    launch_exit_like(run.wait_status);
}

static int run_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {
        {"output", required_argument, NULL, 'o'}, {"fix", no_argument, NULL, 'f'}, {0}};
    const char *output = NULL;
    bool fixing = false;
    for (int option; (option = command_option(command, argc, argv, "+o:", OPTIONS)) != -1;) {
        fixing |= option == 'f';
        output = option == 'o' ? optarg : output;
    }
    if (optind == argc)
        command_fail("run needs a command: gputrace run -- python train.py");
    char **command_line = ranks_command_line(argv + optind, launch_require(argv[optind]));
    struct job_step step;
    if (ranks_find(&step))
        rank_run(command_line, output, fixing, &step);
    const char *shim = shim_find();
    const char *trace = trace_make(output, NULL);
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    static struct run run;
    const struct report *report;
    for (int reruns = 0;; reruns++) {
        launch_traced(command_line, shim, trace, &run);
        report = trace_conclude(trace);
        struct run next = {.repeats = run.command.run};
        if (!fixing || !report || !run.wait_status || !report->failed_of_load ||
            !report->fix_is_untried || reruns == RERUNS_MAX || !fix_apply(report->fix, &next))
            break;
        terminal_line(stderr, "gputrace: a library failed to load. Running again with this fix: %s",
                      report->fix->steps);
        if (input_start >= 0)
            lseek(STDIN_FILENO, input_start, SEEK_SET);
        run = next;
    }
    if (report) {
        fputc('\n', stderr);
        report_print(stderr, report);
    }
    if (report && fixing)
        outcome_print(report, &run);
    launch_exit_like(run.wait_status);
}

const struct command RUN_COMMAND = {
    "run", "trace a command and report on it",
    "usage: gputrace run [-o DIR] [--fix] -- COMMAND [ARGUMENT]...\n\n"
    "Runs COMMAND with libgputrace.so preloaded, beside your own preloads. Then it seals the "
    "trace,\n"
    "prints the report on stderr, and exits as the last run of COMMAND did.\n\n"
    "  -o, --output DIR  the trace directory, new or empty; by default gputrace-<date>-<pid>\n"
    "  --fix             if COMMAND fails of a load error, run it again under the checked fix, up "
    "to\n"
    "                    five times, and print the lines to keep. None of your files is changed\n",
    run_run};
