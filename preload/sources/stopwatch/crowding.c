#include "preload/sources/stopwatch/crowding.h"

#include <stdlib.h>

#include "preload/base/hot.h"
#include "preload/base/thread.h"
#include "preload/record/settings.h"

#define USUAL_QUEUES 8

HOT_DATA atomic_bool crowding_is_possible;

// A forked child cannot use CUDA.
static long queues = USUAL_QUEUES;
static atomic_long streams;

// Of the thread's latest call.
static PER_THREAD(CUstream stream; struct choice * choice;) latest;

void crowding_open(void)
{
    const char *chosen = settings_variable("CUDA_DEVICE_MAX_CONNECTIONS");
    if (chosen && strtol(chosen, NULL, 10) > 0)
        queues = strtol(chosen, NULL, 10);
    crowding_is_possible = queues < USUAL_QUEUES;
}

void crowding_count_stream(int change)
{
    if (atomic_fetch_add(&streams, change) + change >= queues)
        crowding_is_possible = true;
}

void crowding_note_whole_wait(void)
{
    crowding_follow(latest.stream, NULL);
}

bool crowding_follow(CUstream stream, struct choice *choice)
{
    bool continues = stream == latest.stream;
    if (latest.choice && RELAXED(latest.choice->is_followed) != continues)
        SET_RELAXED(latest.choice->is_followed, continues);
    latest.stream = stream;
    latest.choice = choice;
    // Frameworks make dozens of streams that they hardly use, and work in this one.
    bool has_own_queue = stream == CU_STREAM_LEGACY && queues >= USUAL_QUEUES;
    return has_own_queue || (choice && RELAXED(choice->is_followed));
}
