// PyTorch's tensors. Its caching allocator tells libc10 of each block that it gives out, takes back
// or refuses, whether or not a profiler is on. The calls come under the allocator's lock.
#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/core/guard.h"
#include "preload/core/source.h"
#include "preload/hook/entries.h"
#include "preload/hook/table.h"
#include "preload/record/ring.h"
#include "preload/record/settings.h"
#include "preload/sources/driver/session.h"
#include "preload/stack/python.h"

// A c10::Device is a byte for its type, and then one for its index.
#define DEVICE_TYPE_CUDA 1

// `totals` are the last three arguments: allocated, reserved and the device.
static void tensor_record(enum tensor_action action, uint64_t address, uint64_t bytes,
                          const uint64_t *totals)
{
    if ((uint8_t)totals[2] != DEVICE_TYPE_CUDA || !session_is_running() || !guard_enter())
        return;
    struct event event;
    event.kind = EVENT_TENSOR;
    event.field_count = 0;
    event.tensor = (struct event_tensor){
        .time_ns = clock_now_ns() / EVENT_TENSOR_TICK_NS * EVENT_TENSOR_TICK_NS,
        .action = action,
        .device = (uint8_t)(totals[2] >> 8),
        .address = address,
        .bytes = bytes,
        .python_frame = action == TENSOR_FREED ? 0 : python_stack_record(),
        .allocated_bytes = totals[0],
        .reserved_bytes = totals[1]};
    ring_append(&event);
    guard_leave();
}

// (void *address, int64_t change, totals)
static HOT uint64_t usage_handle(const struct entry *entry, struct arguments *arguments)
{
    const uint64_t *values = arguments->integer;
    bool is_free = (int64_t)values[1] < 0;
    tensor_record(is_free ? TENSOR_FREED : TENSOR_ALLOCATED, values[0], is_free ? 0 : values[1],
                  values + 2);
    return entry_forward_six(entry, arguments);
}

// (int64_t bytes, totals)
static uint64_t refusal_handle(const struct entry *entry, struct arguments *arguments)
{
    tensor_record(TENSOR_REFUSED, 0, arguments->integer[0], arguments->integer + 1);
    return entry_forward(entry, arguments);
}

// The names hold the signatures, so a release that changes one is simply not hooked.
static const struct hook HOOKS[] = {
    {"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", .handle = usage_handle,
     .is_wanted = settings_want_everything},
    {"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", .handle = refusal_handle},
    {0},
};

SOURCE(tensors_source) = {.soname = "libc10.so",
                          .hooks = &(struct hook_table){"_ZN3c1027report", .hooks = HOOKS}};
