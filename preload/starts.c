// A child between fork and exec has no journal, and after vfork it may not take our locks. So it
// leaves a note in memory that it shares with its parent, which records it only if the child fails.
#include "preload/starts.h"

#include <errno.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/ending.h"
#include "preload/loader/linkmap.h"
#include "preload/record/clock.h"
#include "preload/record/guard.h"
#include "preload/record/journal.h"

// Pages that no child writes to cost nothing. Children whose pids collide overwrite each other.
#define NOTES 64
#define NOTE_TEXT_BYTES 16000

enum note_text {
    TEXT_PROGRAM,
    TEXT_DIRECTORY,
    TEXT_LIBRARY_PATH,
    TEXT_PRELOAD,
    TEXT_COUNT
};

struct note {
    _Atomic pid_t pid; // stored last
    uint64_t time_ns;
    char texts[NOTE_TEXT_BYTES]; // one after the other, each with its NUL
};

// Set by the constructor. Forks share the notes.
static struct note *notes;
static pid_t first_pid;

void starts_init(void)
{
    void *shared = mmap(NULL, NOTES * sizeof *notes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    notes = shared == MAP_FAILED ? NULL : shared;
    first_pid = getpid();
}

static const char *variable_in(char *const *environment, const char *prefix)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, prefix, strlen(prefix)) == 0)
            return *environment + strlen(prefix);
    return "";
}

// These return the end of what they wrote, or NULL if it does not fit.
static char *text_add(char *at, const char *end, const char *text, size_t length)
{
    if (!at || length >= (size_t)(end - at))
        return NULL;
    memcpy(at, text, length);
    at[length] = '\0';
    return at + length + 1;
}

static char *program_add(char *at, const char *end, const char *file, bool is_searched)
{
    if (!is_searched || strchr(file, '/'))
        return text_add(at, end, file, strlen(file));
    for (const char *entry = variable_in(environ, "PATH="); *entry; entry += *entry == ':') {
        size_t length = strcspn(entry, ":");
        char *name = text_add(at, end, entry, length);
        char *after = text_add(name, end, file, strlen(file));
        entry += length;
        if (!after)
            continue;
        name[-1] = '/';
        if (access(at, X_OK) == 0)
            return after;
    }
    return NULL;
}

void starts_record_child(pid_t pid)
{
    struct note *note = notes ? &notes[pid % NOTES] : NULL;
    if (!note || note->pid != pid)
        return;
    struct buffer *out = journal_begin(RECORD_EXEC);
    buffer_number(out, journal_time(note->time_ns));
    buffer_number(out, (uint64_t)pid);
    size_t at = 0;
    for (int i = 0; i < TEXT_COUNT; i++) {
        size_t length = strnlen(note->texts + at, NOTE_TEXT_BYTES - at);
        buffer_bytes(out, note->texts + at, length);
        at += length + (at + length < NOTE_TEXT_BYTES);
    }
    journal_end();
    note->pid = 0;
}

static void own_write(void *unused)
{
    (void)unused;
    if (!guard_enter())
        return;
    journal_lock();
    starts_record_child(first_pid);
    journal_flush();
    journal_unlock();
    guard_leave();
}

struct start {
    const char *file;
    bool is_searched;
    char *const *environment;
    uint64_t time_ns;
};

// False if there is no note. It may change errno.
static bool note_write(pid_t pid, const struct start *start)
{
    // A path that is bad, or NULL, must get the kernel's error and not crash here.
    if (!notes || !start->file || (!start->is_searched && access(start->file, X_OK) != 0))
        return false;
    struct note *note = &notes[pid % NOTES];
    const char *end = note->texts + NOTE_TEXT_BYTES;
    const char *library_path = variable_in(start->environment, "LD_LIBRARY_PATH=");
    const char *preload = variable_in(start->environment, "LD_PRELOAD=");
    note->pid = 0;
    char *at = program_add(note->texts, end, start->file, start->is_searched);
    long length = at ? syscall(SYS_getcwd, at, end - at) : -1; // libc's may call malloc
    at = text_add(length > 0 ? at + length : NULL, end, library_path, strlen(library_path));
    if (!text_add(at, end, preload, strlen(preload)))
        return false;
    note->time_ns = start->time_ns;
    note->pid = pid;
    return true;
}

// It may change errno: exec either sets that or never returns.
static void exec_note(const char *file, bool is_searched, char *const *environment)
{
    pid_t pid = getpid();
    if (note_write(pid, &(struct start){file, is_searched, environment, clock_now_ns()}) &&
        pid == first_pid)
        ending_run_undisturbed(own_write, NULL);
}

// libc executes the program without passing our hooks, so the parent writes the child's note.
static int spawn_note(__typeof__(posix_spawn) *spawn, pid_t *pid,
                      const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const *argv, struct start start)
{
    pid_t unwanted;
    pid = pid ? pid : &unwanted;
    start.time_ns = clock_now_ns();
    int error = spawn(pid, start.file, actions, attributes, argv, start.environment);
    int saved_errno = errno;
    if (!error && *pid > 0)
        note_write(*pid, &start);
    errno = saved_errno;
    return error;
}

// libc declares the paths as never NULL, which would let the compiler drop the test above.
static const char *unchecked(const char *volatile path)
{
    return path;
}

EXPORTED int execve(const char *path, char *const argv[], char *const environment[])
{
    exec_note(unchecked(path), false, environment);
    return NEXT(execve)(path, argv, environment);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    exec_note(unchecked(path), false, environ);
    return NEXT(execv)(path, argv);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    exec_note(file, true, environ);
    return NEXT(execvp)(file, argv);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const argv[],
                         char *const environment[])
{
    return spawn_note(
        NEXT(posix_spawn), pid, actions, attributes, argv,
        (struct start){.file = unchecked(path), .is_searched = false, .environment = environment});
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const argv[],
                          char *const environment[])
{
    return spawn_note(
        NEXT(posix_spawnp), pid, actions, attributes, argv,
        (struct start){.file = unchecked(file), .is_searched = true, .environment = environment});
}
