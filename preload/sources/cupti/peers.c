#include "preload/sources/cupti/peers.h"

#include <stdatomic.h>

#include "preload/base/hot.h"
#include "preload/sources/cupti/timing.h"
#include "preload/sources/cupti/windows.h"

// A forked child does not use CUPTI.
static struct {
    atomic_int first_device; // its ordinal + 1
    atomic_bool expected;
    atomic_bool asked_for;
} peers;

void peers_resume(void)
{
    // Switching makes CUPTI call the driver, which could spoil a graph that is being captured.
    if (!peers.expected || peers.asked_for || windows_capture_is_open() || timing_is_inherited() ||
        !timing_try_lock())
        return;
    timing_add_peer_copies();
    peers.asked_for = true;
    timing_unlock();
}

COLD void peers_expect(void)
{
    peers.expected = true;
    peers_resume();
}

void peers_note_device(CUdevice device)
{
    int first = 0;
    if (!atomic_compare_exchange_strong(&peers.first_device, &first, device + 1) &&
        first != device + 1)
        peers_expect();
}
