#include "preload/ending.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "preload/cuda/session.h"
#include "preload/loader/calls.h"
#include "preload/loader/linkmap.h"
#include "preload/record/clock.h"
#include "preload/record/guard.h"
#include "preload/record/journal.h"

#define EXPORTED __attribute__((visibility("default")))

// The next definition of a function. Racing threads store the same value; a fork keeps it.
#define NEXT(name)                             \
    ({                                         \
        static __typeof__(name) *_Atomic next; \
        if (!next)                             \
            next = linkmap_next_symbol(#name); \
        next;                                  \
    })

// A handler blocks its own signal. It may have interrupted malloc or the loader.
static bool maybe_in_signal_handler(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0 || !sigisemptyset(&blocked);
}

static void exit_record(int status, bool may_call_libc)
{
    if (!guard_owns_process() || !guard_enter())
        return;
    if (may_call_libc)
        calls_settle();
    session_end();
    journal_lock();
    JOURNAL_NUMBERS(RECORD_EXIT, journal_time(clock_now_ns()), status & 0xff);
    journal_flush();
    journal_unlock();
    guard_leave();
}

static void exit_handle(int status, void *unused)
{
    (void)unused;
    exit_record(status, true);
}

void ending_init(void)
{
    // Registered before the program's handlers and ld.so's destructors, so it runs after them.
    on_exit(exit_handle, NULL);
}

EXPORTED void _exit(int status)
{
    exit_record(status, !maybe_in_signal_handler());
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    exit_record(status, !maybe_in_signal_handler());
    NEXT(_Exit)(status);
    __builtin_unreachable();
}

// Only the parent learns of a fatal signal, or of a child that died in the loader.
static pid_t child_record(pid_t pid, int status, int *status_out)
{
    if (pid <= 0)
        return pid;
    if (status_out)
        *status_out = status;
    bool failed = WIFSIGNALED(status) || (WIFEXITED(status) && WEXITSTATUS(status) != 0);
    if (!failed || !guard_owns_process() || !guard_enter())
        return pid;
    journal_lock();
    JOURNAL_NUMBERS(RECORD_CHILD_END, journal_time(clock_now_ns()), (uint64_t)pid,
                    (uint64_t)status);
    journal_flush();
    journal_unlock();
    guard_leave();
    return pid;
}

EXPORTED pid_t wait(int *status_out)
{
    int status = 0;
    pid_t child = NEXT(wait)(&status);
    return child_record(child, status, status_out);
}

EXPORTED pid_t waitpid(pid_t pid, int *status_out, int options)
{
    int status = 0;
    pid_t child = NEXT(waitpid)(pid, &status, options);
    return child_record(child, status, status_out);
}

EXPORTED pid_t wait3(int *status_out, int options, struct rusage *usage)
{
    int status = 0;
    pid_t child = NEXT(wait3)(&status, options, usage);
    return child_record(child, status, status_out);
}

EXPORTED pid_t wait4(pid_t pid, int *status_out, int options, struct rusage *usage)
{
    int status = 0;
    pid_t child = NEXT(wait4)(pid, &status, options, usage);
    return child_record(child, status, status_out);
}
