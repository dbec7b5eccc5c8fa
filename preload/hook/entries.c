#include "preload/hook/entries.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/param.h>

#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/base/own_stack.h"
#include "preload/base/table.h"
#include "preload/core/guard.h"

// Guarded by the journal's lock; an entry does not change once its thunk is given out. A forked
// child keeps them.
static struct entry entries[THUNK_COUNT];
void *thunk_targets[THUNK_COUNT];
static unsigned entry_count;
static struct table indexes; // real function and name -> index + 1
static struct table names;

static const struct entry *entry_at(const void *address)
{
    uintptr_t index = ((uintptr_t)address - (uintptr_t)thunks) / THUNK_BYTES;
    return index < THUNK_COUNT ? &entries[index] : NULL;
}

void *entry_wrap(const struct entry *wanted)
{
    const struct table_entry *name = table_entry(&names, wanted->name, strlen(wanted->name));
    if (!name || entry_at(wanted->real))
        return wanted->real;
    const void *key[] = {wanted->real, name, wanted->row};
    struct table_entry *index = table_entry(&indexes, key, sizeof key);
    if (index && !index->value && entry_count < THUNK_COUNT) {
        entries[entry_count] = *wanted;
        entries[entry_count].name = name->key;
        thunk_targets[entry_count] = wanted->handle ? NULL : wanted->real;
        index->value = ++entry_count;
    }
    if (!index || !index->value)
        return wanted->real;
    return (void *)(thunks + (index->value - 1) * THUNK_BYTES);
}

// A count of arguments may be too high. Those that would lie past the end of the stack cannot be
// real.
static uint64_t stacked_count(const struct entry *entry, const uint64_t *stacked)
{
    size_t count = MAX(entry->argument_count, THUNK_INTEGERS) - REGISTER_INTEGERS;
    size_t in_page = -(uintptr_t)stacked % SMALLEST_PAGE_BYTES / sizeof *stacked;
    return in_page < count && !stack_page_is_readable(stacked + in_page) ? in_page : count;
}

HOT uint64_t thunk_called(unsigned index, struct arguments *arguments)
{
    const struct entry *entry = &entries[index];
    arguments->stacked_count = stacked_count(entry, arguments->stacked);
    if (entry->handle)
        return entry->handle(entry, arguments);
    uint64_t result = entry_forward(entry, arguments);
    return (uint32_t)result ? thunk_failed(index, result) : result;
}

uint64_t thunk_failed(unsigned index, uint64_t result)
{
    entries[index].failed(&entries[index], (uint32_t)result);
    return result;
}

// Programs find the driver's file by asking where one of its functions lies.
EXPORTED int dladdr(const void *address, Dl_info *info)
{
    const struct entry *entry = entry_at(address);
    return NEXT(dladdr)(entry && entry->real ? entry->real : address, info);
}
