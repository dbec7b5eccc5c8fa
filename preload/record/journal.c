#include "preload/record/journal.h"

#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "format/variables.h"
#include "preload/base/clock.h"
#include "preload/base/gate.h"
#include "preload/base/hot.h"
#include "preload/base/lock.h"
#include "preload/base/table.h"
#include "preload/record/output.h"

#define STRING_MAX_BYTES ((size_t)64 << 10)
#define PENDING_MAX_BYTES ((size_t)1 << 20)
#define DEFERRED_MAX_BYTES ((size_t)16 << 20)

static struct gate gate;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Guarded by `lock`. A forked child keeps the strings and the pending records.
static struct {
    struct buffer pending;
    bool is_deferred;
    bool write_is_due; // when the lock is released
    uint64_t start_ns;
    uint64_t flushed_ns;
    uint64_t frames;
    struct table strings;
    char path[PATH_MAX];
} journal;

// A forked child starts again from zeros if the parent's background thread was using it.
static struct {
    pthread_mutex_t lock;
    struct output output;
    struct buffer records;
} file;

COLD void journal_lock(void)
{
    gate_enter(&gate);
    lock_take(&lock, LOCK_JOURNAL);
}

// It also waits for a frame that another thread has taken, which may hold the caller's records.
static void pending_write(bool is_within_gate)
{
    lock_take(&file.lock, LOCK_JOURNAL_FILE);
    if (!is_within_gate)
        gate_enter(&gate);
    lock_take(&lock, LOCK_JOURNAL);
    struct frame_header header = {.content = FRAME_RECORDS, .first_ns = journal.flushed_ns};
    bool has_frame = journal.pending.size || journal.pending.failed;
    if (has_frame) {
        header.sequence = ++journal.frames;
        header.last_ns = journal.flushed_ns = clock_now_ns();
        struct buffer spare = file.records;
        file.records = journal.pending;
        journal.pending = spare;
        journal.pending.size = 0;
    }
    lock_release(&lock, LOCK_JOURNAL);
    if (!is_within_gate)
        gate_leave(&gate);
    if (has_frame)
        output_append_records(&file.output, header, &file.records);
    lock_release(&file.lock, LOCK_JOURNAL_FILE);
}

COLD void journal_unlock(void)
{
    bool write_is_due = journal.write_is_due;
    journal.write_is_due = false;
    lock_release(&lock, LOCK_JOURNAL);
    if (write_is_due)
        pending_write(true);
    gate_leave(&gate);
}

void journal_before_fork(void)
{
    journal_lock();
    journal_flush();
    journal_unlock();
    gate_close(&gate);
}

void journal_after_fork_in_parent(void)
{
    gate_open(&gate);
}

bool journal_after_fork(void)
{
    gate = (struct gate){0};
    if (!lock_try(&lock, LOCK_JOURNAL))
        return false;
    if (lock_try(&file.lock, LOCK_JOURNAL_FILE))
        lock_release(&file.lock, LOCK_JOURNAL_FILE);
    else
        memset(&file, 0, sizeof file);
    journal.is_deferred = false;
    lock_release(&lock, LOCK_JOURNAL);
    return true;
}

const char *journal_working_directory(void)
{
    if (syscall(SYS_getcwd, journal.path, sizeof journal.path) < 0 || journal.path[0] != '/')
        return "";
    return journal.path;
}

void journal_begin_image(const char *directory, const char *run)
{
    char parent[128];
    snprintf(parent, sizeof parent, "%s", output_image_name());
    struct utsname system;
    uname(&system);
    uint64_t realtime_ns = clock_read_ns(CLOCK_REALTIME);
    journal.start_ns = journal.flushed_ns = clock_now_ns();
    output_begin_image(directory, system.nodename, realtime_ns);

    // Whatever the parent had not written yet follows our first record.
    struct buffer inherited = journal.pending;
    journal.pending = (struct buffer){0};
    static char executable[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", executable, sizeof executable);
    JOURNAL(image, .pid = (uint64_t)getpid(), .parent_pid = (uint64_t)getppid(),
            .start_ns = journal.start_ns, .start_realtime_ns = realtime_ns,
            .host = bytes_of(system.nodename), .run = bytes_of(run),
            .executable = {executable, length > 0 ? (size_t)length : 0},
            .directory = bytes_of(journal_working_directory()),
            .glibc_version = bytes_of(gnu_get_libc_version()), .forked_from = bytes_of(parent),
            .inherited_frames = journal.frames);
    buffer_append(&journal.pending, inherited.data, inherited.size);
    journal.frames = 0;
    file.output.file_size = 0;
}

void journal_add(unsigned kind, const void *values)
{
    SHIM_ASSERT(lock_is_held(LOCK_JOURNAL));
    record_write(&journal.pending, kind, values);
    if (journal.pending.size > PENDING_MAX_BYTES)
        journal_flush();
}

void journal_write(void)
{
    journal.write_is_due = true;
}

COLD void journal_flush(void)
{
    if (!journal.is_deferred || journal.pending.size > DEFERRED_MAX_BYTES)
        journal_write();
}

void journal_defer(bool is_deferred)
{
    journal_lock();
    journal.is_deferred = is_deferred;
    journal_flush();
    journal_unlock();
}

// It writes outside the gate, so that a fork does not wait for a file server.
void journal_drain(void)
{
    pending_write(false);
}

uint64_t journal_time(uint64_t now_ns)
{
    return now_ns > journal.start_ns ? now_ns - journal.start_ns : 0;
}

uint32_t journal_bytes(const void *bytes, size_t size)
{
    SHIM_ASSERT(lock_is_held(LOCK_JOURNAL));
    if (size > STRING_MAX_BYTES)
        size = STRING_MAX_BYTES;
    struct table_entry *entry = table_entry(&journal.strings, bytes, size);
    if (!entry)
        return 0;
    if (!entry->value) {
        entry->value = journal.strings.count;
        JOURNAL(string, .number = entry->value, .text = {bytes, size});
    }
    return (uint32_t)entry->value;
}

COLD uint32_t journal_string(const char *text)
{
    return text ? journal_bytes(text, strlen(text)) : 0;
}

uint32_t journal_known_string(const char *text)
{
    const struct table_entry *entry =
        table_find(&journal.strings, text, strnlen(text, STRING_MAX_BYTES));
    return entry ? (uint32_t)entry->value : 0;
}

void journal_variables(char *const *environment)
{
    variables_record(&journal.pending, environment);
}

void journal_command(size_t count, char *const *words)
{
    command_record(&journal.pending, count, (const char *const *)words);
}
