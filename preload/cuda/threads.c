#include "preload/cuda/threads.h"

#include <pthread.h>
#include <string.h>

#include "format/events.h"
#include "preload/record/clock.h"
#include "preload/record/guard.h"
#include "preload/record/table.h"

#define OWNERS_KEPT 128

// The threads that last had one name.
struct owners {
    uint64_t count;
    struct {
        uint64_t since_ns;
        uint32_t id;
    } latest[OWNERS_KEPT];
};

// A forked child starts again from zeros.
static struct {
    pthread_mutex_t lock;
    struct table by_name; // -> struct owners
    struct arena arena;
} threads;

void threads_note_caller(void)
{
    if (thread_state.known_to_cupti)
        return;
    thread_state.known_to_cupti = true;
    uint32_t name = (uint32_t)pthread_self();
    pthread_mutex_lock(&threads.lock);
    struct table_entry *entry = table_entry(&threads.by_name, &name, sizeof name);
    if (entry && !entry->value)
        entry->value = (uintptr_t)arena_take(&threads.arena, sizeof(struct owners));
    struct owners *owners = entry ? (struct owners *)entry->value : NULL;
    if (owners) {
        unsigned at = owners->count++ % OWNERS_KEPT;
        owners->latest[at].since_ns = clock_now_ns();
        owners->latest[at].id = guard_thread_id();
    }
    pthread_mutex_unlock(&threads.lock);
}

uint32_t threads_resolve(uint32_t cupti_name, uint64_t time_ns)
{
    uint32_t id = cupti_name;
    pthread_mutex_lock(&threads.lock);
    const struct table_entry *entry = table_entry(&threads.by_name, &cupti_name, sizeof cupti_name);
    const struct owners *owners = entry ? (const struct owners *)entry->value : NULL;
    for (uint64_t back = 1; owners && back <= owners->count && back <= OWNERS_KEPT; back++) {
        unsigned at = (owners->count - back) % OWNERS_KEPT;
        id = owners->latest[at].id;
        if (owners->latest[at].since_ns <= time_ns + EVENT_CORRELATION_TICK_NS)
            break;
    }
    pthread_mutex_unlock(&threads.lock);
    return id;
}

void threads_after_fork(void)
{
    memset(&threads, 0, sizeof threads);
    thread_state.known_to_cupti = false;
}
