#include "analyzer/cli/support/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/clock.h"
#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/cli/support/command.h"
#include "analyzer/loader/plan.h"
#include "analyzer/render/terminal.h"

// As in a shell.
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128
#define SHEBANG_MAX_BYTES 256

static const int FORWARDED[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

const char *launch_directory(void)
{
    const char *directory = getcwd(NULL, 0);
    if (!directory)
        command_fail("cannot tell the working directory: %s", strerror(errno));
    return directory;
}

char *launch_find(const char *name)
{
    const char *variable = getenv("PATH");
    string_list directories = strings_split(strchr(name, '/') ? "."
                                            : variable        ? variable
                                                              : "/bin:/usr/bin",
                                            ":");
    char *found = NULL;
    int error = ENOENT;
    list_each(directory, &directories) {
        char *relative = path_join(**directory ? *directory : ".", name);
        struct stat file;
        if (!found && *name && stat(relative, &file) == 0) {
            error = EACCES;
            if (S_ISREG(file.st_mode) && access(relative, X_OK) == 0)
                found = path_join(launch_directory(), relative);
        }
        free(relative);
    }
    strings_free(&directories);
    errno = error;
    return found;
}

// The file that the kernel maps for `path`: for a script, its interpreter.
static const char *executable_of(const char *path)
{
    char line[SHEBANG_MAX_BYTES] = "";
    FILE *in = fopen(path, "re");
    if (in) {
        line[fread(line, 1, sizeof line - 1, in)] = '\0';
        fclose(in);
    }
    char *interpreter = line + strlen("#!") + strspn(line + strlen("#!"), " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    const char *real = realpath(text_starts_with(line, "#!") ? interpreter : path, NULL);
    return real ? real : path;
}

static char **environment_traced(const char *shim, const char *trace, const char *run)
{
    LIST(char *) entries = {0};
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, "LD_PRELOAD=") &&
            !text_starts_with(*entry, "GPUTRACE_DIR=") &&
            !text_starts_with(*entry, "GPUTRACE_RUN="))
            list_push(&entries, *entry);
    // The user's preloads stay first: sanitizers and allocators expect that.
    const char *preloads = preload_without_shim(getenv("LD_PRELOAD"));
    list_push(&entries, text_format("LD_PRELOAD=%s%s%s", preloads ? preloads : "",
                                    preloads ? ":" : "", shim));
    list_push(&entries, text_format("GPUTRACE_DIR=%s", trace));
    list_push(&entries, text_format("GPUTRACE_RUN=%s", run));
    list_push(&entries, NULL);
    return entries.items;
}

// The terminal signals the command itself. Anyone else knows only our pid.
static int child_wait(pid_t child, const sigset_t *awaited)
{
    int status = 0;
    for (siginfo_t signal; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(awaited, &signal) > 0 && signal.si_signo != SIGCHLD &&
            signal.si_code != SI_KERNEL && signal.si_pid != child)
            kill(child, signal.si_signo);
    return status;
}

static void command_start(char *const *argv, const char *path, char *const *environment,
                          struct run *run)
{
    sigset_t awaited;
    sigset_t before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(FORWARDED); i++)
        sigaddset(&awaited, FORWARDED[i]);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        command_fail("cannot start %s: %s", argv[0], strerror(errno));
    if (!child) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvpe(path, argv, environment);
        int error = errno;
        terminal_line(stderr, "gputrace: cannot run %s: %s", argv[0],
                      error == ENOENT ? "its interpreter does not exist" : strerror(error));
        _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
    }
    run->command.pid = (uint32_t)child;
    run->wait_status = child_wait(child, &awaited);
    // A signal for the whole process group reached us too, and must not cost the report.
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

const char *launch_require(const char *name)
{
    const char *path = launch_find(name);
    if (path)
        return path;
    int error = errno;
    terminal_line(stderr, "gputrace: cannot run %s: %s", name,
                  error == ENOENT ? "there is no such program" : "it is not executable");
    exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

void launch_traced(char *const *argv, const char *shim, const char *trace, struct run *run)
{
    const char *path = launch_require(argv[0]);
    struct process *command = &run->command;
    *command = (struct process){.host = machine_here()->host,
                                .executable = executable_of(path),
                                .directory = launch_directory(),
                                .start_ns = clock_ns(CLOCK_MONOTONIC),
                                .start_realtime_ns = clock_ns(CLOCK_REALTIME)};
    command->run = text_format("%d-%" PRIu64, getpid(), command->start_realtime_ns);
    for (char *const *word = argv; *word; word++)
        list_push(&command->arguments, *word);
    char **environment = environment_traced(shim, trace, command->run);
    command_start(argv, path, environment, run);
    command->end_ns = clock_ns(CLOCK_MONOTONIC);
    struct error err = {0};
    if (!run_save(trace, run, environment, &err))
        terminal_line(stderr, "gputrace: %s", err.message);
    free(environment);
}

void launch_exit_like(int wait_status)
{
    fflush(NULL);
    if (!WIFSIGNALED(wait_status))
        exit(WEXITSTATUS(wait_status));
    // A core of ours would overwrite the command's.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    exit(EXIT_SIGNAL_BASE + WTERMSIG(wait_status));
}
