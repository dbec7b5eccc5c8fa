#include "preload/sources/driver/session.h"

#include <stdlib.h>
#include <string.h>

#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/base/wait.h"
#include "preload/core/background.h"
#include "preload/core/guard.h"
#include "preload/core/source.h"
#include "preload/record/ring.h"
#include "preload/sources/cupti/control.h"
#include "preload/sources/cupti/timing.h"
#include "preload/sources/cupti/windows.h"
#include "preload/sources/driver/call.h"
#include "preload/sources/driver/driver.h"
#include "preload/sources/driver/lookups.h"
#include "preload/sources/driver/recorders.h"

#define START_WAIT_MS 5000
#define LOADER_WAIT_MS 500

enum phase {
    PHASE_NEW = 0,
    PHASE_OPENING,  // what an event needs
    PHASE_STARTING, // the rest, which may wait for the loader
    PHASE_RUNNING
};

// A forked child starts again from zeros.
static HOT_DATA struct {
    atomic_uint phase;
    atomic_bool attach_is_due; // on the background thread
} session;

static void exit_handle(void)
{
    if (guard_owns_process() && guard_enter()) {
        background_stop();
        guard_leave();
    }
}

// The part of the start that needs the loader's lock.
static void session_attach(void)
{
    driver_pin();
    session.attach_is_due = background_is_running() && !control_attach(driver.version);
    // Registered after the driver's and CUPTI's handlers, so it runs while they still work.
    if (session.attach_is_due)
        return;
    SOURCES_CALL(cuda_started);
    atexit(exit_handle);
}

// The thread that has the loader's lock may be in a constructor that waits for this one.
static bool loader_comes_free(void)
{
    for (unsigned waited = 0; linkmap_load_lock().is_held_elsewhere; waited++) {
        if (waited == LOADER_WAIT_MS)
            return false;
        wait_ms(1);
    }
    return true;
}

static void phase_set(enum phase phase)
{
    session.phase = phase;
    wait_wake_all(&session.phase);
}

COLD void session_start(const void *inside, uint64_t began_ns)
{
    unsigned new = PHASE_NEW;
    if (!atomic_compare_exchange_strong(&session.phase, &new, PHASE_OPENING)) {
        wait_while_equal(&session.phase, PHASE_OPENING, START_WAIT_MS);
        if (!linkmap_load_lock().is_held_here)
            wait_while_equal(&session.phase, PHASE_STARTING, START_WAIT_MS);
        return;
    }
    timing_note_driver();
    driver_open(inside);
    ring_open();
    phase_set(PHASE_STARTING);
    driver_describe(inside, began_ns);
    if (!background_start() || loader_comes_free())
        session_attach();
    else
        session.attach_is_due = true;
    phase_set(PHASE_RUNNING);
}

bool session_is_running(void)
{
    return session.phase == PHASE_RUNNING;
}

void profiler_record(struct driver_call *call)
{
    if (!timing_is_inherited())
        windows_mark(call->function->kind);
}

// Otherwise a CUDA call that CUPTI makes on that thread would break another thread's capture.
static void background_relax(void)
{
    if (driver.exchange_capture_mode)
        driver.exchange_capture_mode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
}

static void session_tick(unsigned count)
{
    (void)count;
    if (session.attach_is_due && !linkmap_load_lock().is_held_elsewhere)
        session_attach();
}

static void session_after_fork(void)
{
    memset(&session, 0, sizeof session);
}

SOURCE(driver_source) = {.after_fork = session_after_fork,
                         .background_begin = background_relax,
                         .tick = session_tick,
                         .soname = "libcuda.so",
                         .hooks = &DRIVER_HOOKS};
