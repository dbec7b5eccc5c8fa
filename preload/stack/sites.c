#include "preload/stack/sites.h"

#include <string.h>

#include "preload/loader/objects.h"
#include "preload/record/journal.h"
#include "preload/record/table.h"
#include "preload/stack/native.h"

// 13 MiB when full. Then all are forgotten, and those still in use come back.
#define SITE_COUNT 16384

struct site {
    struct site *next; // in its bucket
    uint64_t hint;
    uint32_t stack;
    struct stack_marks marks;
};

// Guarded by the journal's lock. A forked child keeps it.
static struct sites {
    size_t count;
    struct site *buckets[SITE_COUNT];
    struct site all[SITE_COUNT];
} * sites;

static struct site **bucket_for(const void *anchor, uint64_t hint)
{
    uint64_t key[] = {(uintptr_t)anchor, hint};
    return &sites->buckets[hash_bytes(key, sizeof key) % SITE_COUNT];
}

// Stopping at the first difference keeps the reads within frames that are really there.
static bool marks_hold(const struct stack_marks *marks)
{
    for (uint32_t i = 0; i < marks->count; i++)
        if (marks->above[marks->distance[i]] != marks->address[i])
            return false;
    return true;
}

static const struct site *site_find(const void *anchor, uint64_t hint)
{
    for (const struct site *site = sites ? *bucket_for(anchor, hint) : NULL; site;
         site = site->next)
        if (site->marks.above == anchor && site->hint == hint && marks_hold(&site->marks))
            return site;
    return NULL;
}

static void site_keep(struct site *site)
{
    if (!sites && !(sites = memory_map(sizeof *sites)))
        return;
    if (sites->count == SITE_COUNT) {
        sites->count = 0;
        memset(sites->buckets, 0, sizeof sites->buckets);
    }
    struct site **bucket = bucket_for(site->marks.above, site->hint);
    site->next = *bucket;
    *bucket = &sites->all[sites->count++];
    **bucket = *site;
}

__attribute__((noinline)) static uint32_t site_learn(const void *anchor, uint64_t hint)
{
    struct site site = {.hint = hint, .marks.above = anchor};
    objects_scan();
    site.stack = native_stack_record_marking(&site.marks);
    journal_lock();
    journal_flush();
    site_keep(&site);
    journal_unlock();
    return site.stack;
}

uint32_t site_stack(const void *anchor, uint64_t hint)
{
    journal_lock();
    const struct site *site = site_find(anchor, hint);
    uint32_t stack = site ? site->stack : 0;
    journal_unlock();
    return site ? stack : site_learn(anchor, hint);
}
