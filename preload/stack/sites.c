#include "preload/stack/sites.h"

#include <stdatomic.h>
#include <string.h>

#include "preload/base/hot.h"
#include "preload/base/memory.h"
#include "preload/base/thread.h"
#include "preload/core/objects.h"
#include "preload/core/source.h"
#include "preload/record/journal.h"
#include "preload/stack/native.h"

// 7.5 MiB. When they run out all are forgotten, and those in use come back.
#define SITE_COUNT 24576
#define BUCKET_COUNT 8192

// gcc warns that ThreadSanitizer does not model a fence, even where it is switched off.
#ifdef __SANITIZE_THREAD__
#define READ_FENCE() atomic_signal_fence(memory_order_acquire)
#else
#define READ_FENCE() atomic_thread_fence(memory_order_acquire)
#endif

// A framework pushes our data out of the caches and the TLB between any two launches. So sites lie
// in the order of their first use, and each remembers which came next. They count from 1.
struct site {
    uint64_t key;
    uint16_t next;              // in its bucket
    _Atomic uint16_t successor; // only a hint
    struct site_facts facts;
    struct stack_marks marks;
} __attribute__((aligned(CACHE_LINE_BYTES)));

// Written under the journal's lock, while `version` is odd. A forked child keeps them.
static HOT_DATA atomic_uint version;
static HOT_DATA struct sites {
    struct site all[SITE_COUNT];
    uint16_t buckets[BUCKET_COUNT];
    uint16_t used;
} * _Atomic sites;

// Stopping at the first difference keeps the reads within frames that are really there.
__attribute__((no_sanitize("address", "thread"))) static bool
marks_hold(const uint64_t *above, const struct stack_mark *mark, uint32_t count)
{
    for (; count; count--, mark++)
        if (address_digest(above[mark->distance]) != mark->digest)
            return false;
    return true;
}

// Marks are copied several at a time.
typedef uint32_t mark_group __attribute__((vector_size(16), aligned(2), may_alias));
#define GROUP_MARKS (sizeof(mark_group) / sizeof(struct stack_mark))
_Static_assert(STACK_MAX_FRAMES % GROUP_MARKS == 0, "the last group is whole");

enum search {
    SITE_ABSENT,
    SITE_FOUND,
    SITE_DISTURBED, // by a writer
};

struct wanted {
    uint64_t key;
    const void *anchor;
    bool trusts_key;
    unsigned version;
};

// A site is copied before it is believed: half of another one could lead outside the stack.
__attribute__((no_sanitize("thread"))) static inline enum search
site_try(const volatile struct site *site, const struct wanted *wanted, struct site_facts *facts)
{
    struct stack_mark marks[STACK_MAX_FRAMES];
    bool may_match = site->key == wanted->key && site->marks.above == wanted->anchor;
    uint32_t count =
        may_match && !wanted->trusts_key ? site->marks.count % (STACK_MAX_FRAMES + 1) : 0;
    for (size_t i = 0; i < count; i += GROUP_MARKS)
        *(mark_group *)&marks[i] = *(const volatile mark_group *)&site->marks.mark[i];
    *facts = site->facts;
    READ_FENCE();
    if (wanted->version % 2 ||
        atomic_load_explicit(&version, memory_order_relaxed) != wanted->version)
        return SITE_DISTURBED;
    return may_match && marks_hold(wanted->anchor, marks, count) ? SITE_FOUND : SITE_ABSENT;
}

static void successor_prefetch(const struct sites *all, unsigned number, bool trusts_key)
{
    const char *next =
        (const char *)&all
            ->all[atomic_load_explicit(&all->all[number].successor, memory_order_relaxed)];
    for (size_t at = 0; at < (trusts_key ? 1 : sizeof(struct site)); at += CACHE_LINE_BYTES)
        __builtin_prefetch(next + at);
}

__attribute__((no_sanitize("thread"))) static enum search site_search(struct wanted wanted,
                                                                      struct site_facts *facts)
{
    wanted.version = atomic_load_explicit(&version, memory_order_acquire);
    struct sites *all = sites;
    if (!all)
        return SITE_ABSENT;
    _Atomic uint16_t *hint = &all->all[thread_state.last_site].successor;
    unsigned number = atomic_load_explicit(hint, memory_order_relaxed);
    enum search search = site_try(&all->all[number], &wanted, facts);
    if (search == SITE_ABSENT) {
        const volatile uint16_t *link = &all->buckets[wanted.key % BUCKET_COUNT];
        for (; search == SITE_ABSENT && (number = *link); link = &all->all[number].next)
            search = site_try(&all->all[number], &wanted, facts);
        if (search == SITE_FOUND)
            atomic_store_explicit(hint, (uint16_t)number, memory_order_relaxed);
    }
    if (search == SITE_FOUND) {
        thread_state.last_site = (uint16_t)number;
        successor_prefetch(all, number, wanted.trusts_key);
    }
    return search;
}

bool site_find(uint64_t key, const void *anchor, bool trusts_key, struct site_facts *facts)
{
    struct wanted wanted = {key, anchor, .trusts_key = trusts_key};
    enum search search = site_search(wanted, facts);
    if (search == SITE_DISTURBED) {
        journal_lock();
        search = site_search(wanted, facts);
        journal_unlock();
    }
    return search == SITE_FOUND;
}

// A hint may still lead to any of them.
static void sites_forget(void)
{
    for (; sites->used; sites->used--)
        sites->all[sites->used].marks.above = NULL;
    memset(sites->buckets, 0, sizeof sites->buckets);
}

// The next library may be loaded at the same address.
static void sites_object_removed(const struct object *object)
{
    if (!sites || !object->is_in_call_site)
        return;
    version++;
    sites_forget();
    version++;
}

SOURCE(sites_source) = {.object_removed = sites_object_removed};

// The newest goes first: what it displaces was more likely part of the program's start.
static void site_keep(struct site *site)
{
    if (!sites)
        sites = memory_map(sizeof *sites);
    if (!sites)
        return;
    if (sites->used == SITE_COUNT - 1)
        sites_forget();
    uint16_t *bucket = &sites->buckets[site->key % BUCKET_COUNT];
    struct site *kept = &sites->all[++sites->used];
    kept->key = site->key;
    kept->next = *bucket;
    kept->facts = site->facts;
    kept->marks = site->marks;
    thread_state.last_site = *bucket = sites->used;
}

COLD void site_learn(uint64_t key, const void *anchor, struct site_facts *facts)
{
    struct site site = {.key = key, .marks.above = anchor};
    objects_scan();
    facts->native_stack = native_stack_record_marking(&site.marks);
    site.facts = *facts;
    journal_lock();
    journal_flush();
    journal_unlock();
    // Only now may another thread's event refer to those facts.
    journal_lock();
    version++;
    site_keep(&site);
    version++;
    journal_unlock();
}
