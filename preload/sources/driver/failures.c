#include "preload/sources/driver/failures.h"

#include <stdlib.h>

#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/record/journal.h"
#include "preload/record/ring.h"
#include "preload/sources/cupti/timing.h"
#include "preload/sources/driver/code.h"
#include "preload/sources/driver/driver.h"
#include <stdatomic.h>

// Without a ring each event costs a write. A probe that fails once should not leave a ring behind.
#define FAILURES_WITHOUT_RING 16
#define LOG_BYTES 2048

// Guarded by the journal's lock. A forked child keeps them.
static struct table numbers;
static unsigned occurrences;

// The driver may not have started, so `driver` cannot be used.
static const char *result_name(const struct driver_call *call, CUresult result)
{
    __typeof__(cuGetErrorName) *get_name = driver_function(call->entry->real, "cuGetErrorName");
    const char *name = NULL;
    return get_name && get_name(result, &name) == CUDA_SUCCESS ? name : NULL;
}

// From CUDA 12.9. The driver gives the latest lines that fit. Only one thread ever comes here.
static void log_record(const struct driver_call *call)
{
    static char text[LOG_BYTES];
    CUresult (*dump)(void *from, char *into, size_t *size, unsigned flags) =
        driver_function(call->entry->real, "cuLogsDumpToMemory");
    if (!dump || dump(NULL, text, &(size_t){sizeof text - 1}, 0) != CUDA_SUCCESS || !*text)
        return;
    journal_lock();
    JOURNAL(driver_log, .text = bytes_of(text));
    journal_flush();
    journal_unlock();
}

COLD void failure_record(struct driver_call *call, CUresult result)
{
    // The handle may be what was wrong.
    call->kernel_handle = call->site_key = 0;
    call_describe_site(call);
    struct event_failure *event = &call->event.failure;
    struct code_blame blame = code_blame(call);
    uint64_t key[] = {event->call.function,     result,       event->call.native_stack,
                      event->call.python_frame, blame.kernel, blame.object};

    journal_lock();
    struct table_entry *number = table_entry(&numbers, key, sizeof key);
    event->failure = number ? number->value : 0;
    journal_flush();
    bool frequent = ++occurrences > FAILURES_WITHOUT_RING;
    journal_unlock();

    if (number && !event->failure) {
        static uint32_t last_number;
        const char *name = result_name(call, result);
        // Programs often set it themselves, before the driver reads it.
        const char *mask = getenv("CUDA_VISIBLE_DEVICES");
        journal_lock();
        event->failure = number->value = ++last_number;
        JOURNAL(failure, .number = event->failure, .time = journal_time(event->call.start_ns),
                .function = event->call.function, .result = result,
                .result_name = journal_string(name), .kernel = blame.kernel,
                .native_stack = event->call.native_stack, .python_frame = event->call.python_frame,
                .object = blame.object, .has_read_mask = true, .mask = journal_string(mask));
        journal_flush();
        journal_unlock();
    }
    if (frequent)
        ring_open();
    if (call->function && call->function->flags & FUNCTION_ALLOCATES)
        event->bytes = call_size(call);
    call_append(call, EVENT_FAILURE);
    static atomic_bool has_faulted;
    if (!result_is_fault(result) || timing_is_inherited() || atomic_exchange(&has_faulted, true))
        return;
    log_record(call); // before CUPTI's own calls add to it
    if (timing_try_lock()) {
        timing_flush_after_fault();
        timing_unlock();
    }
}
