#include "preload/sources/cupti/windows.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/files.h"
#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/record/journal.h"
#include "preload/record/settings.h"
#include "preload/sources/cupti/timing.h"

// Guarded by the timing lock. A forked child does not use CUPTI.
static struct {
    bool open;
    atomic_bool marked; // needs no lock
    uint64_t capture_id;
    uint64_t capture_end_ns;
} windows;

// A forked child cannot use CUDA.
static HOT_DATA atomic_int open_captures;

void windows_capture_begin(void)
{
    open_captures++;
}

// Its beginning may have come by a route that we do not see.
void windows_capture_end(void)
{
    for (int open = open_captures; open > 0;)
        if (atomic_compare_exchange_weak(&open_captures, &open, open - 1))
            break;
}

bool windows_capture_is_open(void)
{
    return open_captures > 0;
}

static enum timing_cause cause_due(void)
{
    uint64_t now_ns = clock_now_ns();
    if (settings.timing == TIMING_MODE_ALL)
        return TIMED_ALWAYS;
    if (now_ns < windows.capture_end_ns)
        return TIMED_CAPTURE;
    if (windows.marked && settings.timing != TIMING_MODE_OFF)
        return TIMED_BY_PROGRAM;
    return TIMED_NOT;
}

void windows_apply(void)
{
    // Switching makes CUPTI call the driver, which could spoil a graph that is being captured.
    if (windows.open && !windows_capture_is_open())
        timing_set(cause_due());
}

void windows_open(void)
{
    windows.open = true;
    if (settings.timing == TIMING_MODE_OFF || settings.timing == TIMING_MODE_MARKED)
        timing_record_state(TIMING_DISABLED, settings.timing == TIMING_MODE_OFF ? "off" : "marked");
    windows_apply();
}

void windows_close(void)
{
    windows.open = false;
    timing_stop();
}

struct capture_request windows_read_request(bool is_remote)
{
    // NFS remembers for up to a minute that a name was absent, unless its directory is opened.
    long directory = is_remote ? syscall(SYS_openat, AT_FDCWD, settings.directory,
                                         O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                               : -1;
    if (directory >= 0)
        syscall(SYS_close, directory);
    char path[PATH_MAX];
    char text[CAPTURE_REQUEST_BYTES] = "";
    snprintf(path, sizeof path, "%s/" CAPTURE_REQUEST, settings.directory);
    if (readlink(path, text, sizeof text - 1) < 0)
        return (struct capture_request){0};
    char *rest;
    uint64_t id = strtoull(text, &rest, 10);
    return *rest == '+' ? (struct capture_request){id, strtoull(rest + 1, NULL, 10),
                                                   strstr(rest, CAPTURE_COUNTERS) != NULL}
                        : (struct capture_request){0};
}

void windows_take_request(struct capture_request request)
{
    if (request.id && !request.duration_ns)
        windows.capture_end_ns = 0;
    if (!request.id || request.id == windows.capture_id || windows_capture_is_open())
        return;
    // Starting CUPTI can take a second, which must not come out of the window.
    uint64_t earlier_end_ns = windows.capture_end_ns;
    windows.capture_id = request.id;
    windows.capture_end_ns = request.duration_ns ? UINT64_MAX : 0;
    windows_apply();
    uint64_t now_ns = clock_now_ns();
    windows.capture_end_ns = MAX(earlier_end_ns, now_ns + request.duration_ns);
    journal_lock();
    JOURNAL(capture, .time = journal_time(now_ns), .request = request.id);
    journal_flush();
    journal_unlock();
}

void windows_mark(bool started)
{
    windows.marked = started;
    // Failing that, the background thread applies it.
    if (timing_try_lock()) {
        windows_apply();
        timing_unlock();
    }
}
