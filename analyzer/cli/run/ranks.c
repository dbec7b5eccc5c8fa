#include "analyzer/cli/run/ranks.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "analyzer/base/path.h"
#include "analyzer/base/text.h"
#include "analyzer/base/variables.h"
#include "analyzer/cli/run/closing.h"
#include "analyzer/model/machines.h"
#include "analyzer/model/selection.h"
#include "analyzer/render/report.h"
#include "analyzer/render/terminal.h"

#define REPORT_WAIT_SECONDS 60
// Of the time for reading. The rest is the report's.
#define SEAL_PART 0.2

bool ranks_find(struct job_step *step)
{
    return job_step_find(variable_get, step);
}

static size_t marks_count(const struct job_step *step, const char *trace, const char *start)
{
    char *prefix = text_format(".%s.%s", step->name, start);
    size_t count = 0;
    DIR *directory = opendir(trace);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        count += text_starts_with(entry->d_name, prefix);
    if (directory)
        closedir(directory);
    free(prefix);
    return count;
}

// A step may run several commands in turn, and a directory may be used again.
static unsigned round_finish(const struct job_step *step, const char *trace)
{
    unsigned round = 1;
    while (!job_step_mark(step, trace, text_format("%u.ended%u", round, step->rank)) &&
           errno == EEXIST)
        round++;
    return round;
}

// Only this host's part is read, or a thousand ranks would each read all the others.
static void files_keep_own(string_list *files)
{
    char *prefix = text_format("%s-", machine_here()->host);
    size_t kept = 0;
    list_each(file, files)
        if (text_starts_with(*file, prefix))
            files->items[kept++] = *file;
    files->count = kept;
    free(prefix);
}

static void host_seal(const char *trace, bool even_if_running, uint64_t time_ns)
{
    struct recording recording = {0};
    struct error err = {0};
    if (!trace_open(trace, &recording.trace, &err))
        return;
    files_keep_own(&recording.trace.files);
    if (!recording_read(&recording, &err))
        return;
    list_each(process, &recording.processes)
        if (!even_if_running && (*process)->ending == ENDING_UNKNOWN &&
            (*process)->machine->is_here && !recording_run_of(&recording, *process))
            return;
    closing_report_sealing(&recording, time_ns);
    if (!machines_seal(&recording, &err))
        terminal_line(stderr, "gputrace: %s", err.message);
}

static void job_report(const char *trace, const char *command, const struct page_file *page,
                       uint64_t time_ns, int rank)
{
    static struct recording recording;
    struct error err = {0};
    if (!recording_open(trace, (struct run_choice){.command = command}, &recording, &err)) {
        terminal_line(stderr, "gputrace: %s", err.message);
        return;
    }
    fputc('\n', stderr);
    const struct report *report = closing_report(&recording, time_ns, rank);
    report_print(stderr, report);
    page_file_write(page, report);
}

void ranks_conclude(const struct job_step *step, const char *trace, const struct run *run,
                    const struct page_file *page, uint64_t time_ns)
{
    bool failed = run->wait_status;
    uint64_t seal_ns = scaled(time_ns, SEAL_PART);
    host_seal(trace, false, seal_ns);
    unsigned round = round_finish(step, trace);
    if (!failed && marks_count(step, trace, text_format("%u.ended", round)) < step->size)
        return;
    const char *reported = text_format("%u.reported", round);
    if (job_step_mark(step, trace, text_format("%u.reporting", round))) {
        if (failed)
            host_seal(trace, true, seal_ns);
        job_report(trace, run->command.run, page, time_ns - seal_ns, failed ? (int)step->rank : -1);
        job_step_mark(step, trace, reported);
    }
    // A launcher kills every rank once one has failed, and would cut the report short.
    for (int waited = 0; failed && waited < REPORT_WAIT_SECONDS &&
                         marks_count(step, trace, text_format("%u.reporting", round)) &&
                         !marks_count(step, trace, reported);
         waited++)
        sleep(1);
}

static bool is_open_mpi(const char *program)
{
    const char *real = realpath(program, NULL);
    const char *name = real ? path_base(real) : "";
    return text_equal(name, "orterun") || text_equal(name, "prterun") ||
           (text_equal(name, "mpirun") &&
            access(path_join(path_directory(real), "ompi_info"), X_OK) == 0);
}

char **ranks_command_line(char **argv, const char *program)
{
    static const char *const PASSED[] = {"LD_PRELOAD",       "GPUTRACE_DIR",      "GPUTRACE_RUN",
                                         "GPUTRACE_TIMING",  "GPUTRACE_HOST",     "GPUTRACE_NVML",
                                         "GPUTRACE_SHAPES",  "GPUTRACE_MAX_SIZE", "GPUTRACE_CUPTI",
                                         "GPUTRACE_COUNTERS"};
    enum {
        ALWAYS_PASSED = 3
    };
    // mpirun refuses -x beside that list.
    bool has_list = getenv("OMPI_MCA_mca_base_env_list");
    for (char **word = argv; *word; word++)
        has_list |= text_equal(*word, "mca_base_env_list");
    if (has_list || !is_open_mpi(program))
        return argv;
    LIST(char *) words = {0};
    list_push(&words, argv[0]);
    for (size_t i = 0; i < COUNT_OF(PASSED); i++) {
        if (i < ALWAYS_PASSED || getenv(PASSED[i])) {
            list_push(&words, "-x");
            list_push(&words, (char *)PASSED[i]);
        }
    }
    do
        list_push(&words, *++argv);
    while (*argv);
    return words.items;
}
