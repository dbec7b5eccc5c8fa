// The life of a process image: its start, on first use or in our constructor, and its forks.
#include "preload/core/guard.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/arch/arch.h"
#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/base/lock.h"
#include "preload/base/memory.h"
#include "preload/base/sanitizers.h"
#include "preload/base/wait.h"
#include "preload/core/background.h"
#include "preload/core/objects.h"
#include "preload/core/source.h"
#include "preload/record/journal.h"
#include "preload/record/output.h"
#include "preload/record/ring.h"
#include "preload/record/settings.h"

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

#define START_WAIT_MS 1000
#define SPARE_STACK_BYTES ((size_t)2 << 20)

enum phase {
    PHASE_NEW = 0,
    PHASE_STARTING,
    PHASE_RECORDING,
    PHASE_OFF
};

// The phase lives in a page that the kernel clears in the child of any fork, even one that
// runs no handlers. The thread that moves it to PHASE_STARTING owns the other globals.
static HOT_DATA atomic_uint *_Atomic phase;
static bool started_before; // so a new phase means a fork
static bool fork_was_announced;
static pid_t image_pid;

static atomic_uint *phase_create(void)
{
    size_t size = (size_t)getpagesize();
    atomic_uint *page = memory_map(size);
    if (!page)
        return NULL;
    madvise(page, size, MADV_WIPEONFORK); // fails before Linux 4.14: the handlers then do it
    atomic_uint *other = NULL;
    if (atomic_compare_exchange_strong(&phase, &other, page))
        return page;
    munmap(page, size);
    return other;
}

static bool image_start_first(void)
{
    started_before = true;
    output_init();
    if (!settings_read())
        return false;
    journal_lock();
    journal_begin_image(settings.directory, settings.run);
    journal_variables(environ);
    journal_unlock();
    objects_scan();
    return true;
}

static void parent_forget(void)
{
    thread_state.id = 0;
    linkmap_after_fork();
    background_after_fork();
    ring_after_fork();
    SOURCES_CALL(after_fork);
}

// A forked child starts its image only when it has something to record: most go straight to exec.
static bool image_start_forked(void)
{
    if (!settings.directory[0] || !journal_after_fork())
        return false;
    if (!fork_was_announced)
        parent_forget();
    fork_was_announced = false;
    settings.is_root = false;
    journal_lock();
    journal_begin_image(settings.directory, settings.run);
    journal_unlock();
    return true;
}

static COLD bool image_start(void)
{
    // An executable's preinit functions run before libc has set itself up.
    if (!environ && !started_before)
        return false;
    atomic_uint *word = phase ? phase : phase_create();
    if (!word)
        return false;
    unsigned seen = PHASE_NEW;
    if (atomic_compare_exchange_strong(word, &seen, PHASE_STARTING)) {
        image_pid = getpid();
        bool started = started_before ? image_start_forked() : image_start_first();
        *word = started ? PHASE_RECORDING : PHASE_OFF;
        wait_wake_all(word);
    }
    wait_while_equal(word, PHASE_STARTING, START_WAIT_MS);
    return *word == PHASE_RECORDING;
}

bool guard_enter(void)
{
    if (thread_state.inside || output_is_stopped())
        return false;
    thread_state.inside = true;
    thread_state.program_errno = errno;
    sanitizer_pause();
    atomic_uint *word = phase;
    if ((word && *word == PHASE_RECORDING) || image_start())
        return true;
    guard_leave();
    return false;
}

void guard_leave(void)
{
    SHIM_ASSERT(thread_state.inside && !thread_state.held_locks);
    sanitizer_resume();
    errno = thread_state.program_errno;
    thread_state.inside = false;
}

bool guard_has_started(void)
{
    return phase != NULL;
}

uint32_t guard_thread_id(void)
{
    if (!thread_state.id)
        thread_state.id = (uint32_t)syscall(SYS_gettid);
    return thread_state.id;
}

bool guard_owns_process(void)
{
    return getpid() == image_pid || (phase && *phase == PHASE_NEW && !fork_was_announced);
}

void guard_run_undisturbed(void (*work)(void *context), void *context)
{
    if (!guard_owns_process())
        return;
    int program_errno = errno;
    sanitizer_pause();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    stack_t signal_stack;
    if (syscall(SYS_sigaltstack, NULL, &signal_stack) != 0 ||
        !(signal_stack.ss_flags & SS_ONSTACK)) {
        work(context);
    } else {
        char *spare = memory_map(SPARE_STACK_BYTES);
        if (spare) {
            call_on_stack(work, context, spare + SPARE_STACK_BYTES);
            munmap(spare, SPARE_STACK_BYTES);
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sanitizer_resume();
    errno = program_errno;
}

// The child must not inherit a lock that another thread holds on our behalf.
static void fork_prepare(void)
{
    if (thread_state.inside || !phase || *phase != PHASE_RECORDING)
        return;
    int program_errno = errno;
    thread_state.inside = thread_state.is_forking = true;
    sanitizer_pause();
    linkmap_before_fork();
    journal_before_fork();
    sanitizer_resume();
    errno = program_errno;
}

static void fork_finish_parent(void)
{
    if (!thread_state.is_forking)
        return;
    int program_errno = errno;
    journal_after_fork_in_parent();
    linkmap_after_fork_in_parent();
    thread_state.inside = thread_state.is_forking = false;
    errno = program_errno;
}

static void fork_finish_child(void)
{
    if (thread_state.is_forking)
        thread_state.inside = thread_state.is_forking = false;
    parent_forget();
    fork_was_announced = true;
    image_pid = getpid();
    if (phase)
        *phase = PHASE_NEW;
}

// gcc's AddressSanitizer refuses to start after another preloaded library, unless told otherwise.
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

#ifndef SHIM_IS_INSTRUMENTED
// ThreadSanitizer sees the shim's calls to libc, but neither its atomics nor the loader's lock.
// This hides those calls, and no race of the program's that has a hook on its stack.
EXPORTED const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:libgputrace.so";
}
#endif

__attribute__((constructor)) static void image_construct(int argc, char **argv)
{
    int program_errno = errno;
    pthread_atfork(fork_prepare, fork_finish_parent, fork_finish_child);
    if (guard_enter()) {
        journal_lock();
        journal_command((size_t)argc, argv);
        journal_flush();
        journal_unlock();
        linkmap_init();
        SOURCES_CALL(start);
        guard_leave();
    }
    sanitizer_pause();
    settings_publish();
    sanitizer_resume();
    errno = program_errno;
}
