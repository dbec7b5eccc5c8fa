#include "preload/base/linkmap.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/base/dynamic.h"
#include "preload/base/gate.h"
#include "preload/base/hot.h"
#include "preload/base/lock.h"

static struct gate gate;
// The lock that dl_iterate_phdr takes. Set by the constructor; NULL if it was not found.
static const pthread_mutex_t *lists_lock;
// Set in a forked child, before it has a second thread.
static bool lock_is_orphaned;

const struct link_map *linkmap_self(void)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map;
}

// No lock is needed: libc was loaded at start, so the walk ends among objects that never go.
COLD void *linkmap_next_symbol(const char *name)
{
    const struct link_map *self = linkmap_self();
    void *address = NULL;
    for (const struct link_map *map = self ? self->l_next : NULL; map && !address;
         map = map->l_next)
        address = dynamic_function(map, name);
    // We come after libc if it was preloaded, or if the program opened us.
    for (const struct link_map *map = _r_debug.r_map->l_next; map && map != self && !address;
         map = map->l_next)
        address = dynamic_function(map, name);
    return address;
}

// The lock is a field of the loader's private _rtld_global, at an offset that differs between
// versions. While we hold it, it is the last recursive mutex there that is held.
static int lists_lock_find(struct dl_phdr_info *info, size_t info_size, void *unused)
{
    (void)info, (void)info_size, (void)unused;
    size_t size = 0;
    const char *state = NULL;
    for (const struct link_map *map = _r_debug.r_map; map && !state; map = map->l_next)
        if (map->l_addr == _r_debug.r_ldbase)
            state = dynamic_variable(map, "_rtld_global", &size);
    for (size_t at = 0; state && at + sizeof(pthread_mutex_t) <= size;
         at += _Alignof(pthread_mutex_t)) {
        const pthread_mutex_t *lock = (const void *)(state + at);
        if (lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE && lock->__data.__count == 1 &&
            lock->__data.__owner == syscall(SYS_gettid))
            lists_lock = lock;
    }
    return 1;
}

void linkmap_init(void)
{
    dl_iterate_phdr(lists_lock_find, NULL);
}

// In every release of glibc, it comes just before the lock of the lists.
COLD struct load_lock linkmap_load_lock(void)
{
    if (!lists_lock || lists_lock[-1].__data.__kind != PTHREAD_MUTEX_RECURSIVE)
        return (struct load_lock){0};
    int owner = __atomic_load_n(&lists_lock[-1].__data.__owner, __ATOMIC_RELAXED);
    bool is_held_here = owner && owner == syscall(SYS_gettid);
    return (struct load_lock){is_held_here, owner && !is_held_here,
                              __atomic_load_n(&lists_lock[-1].__data.__lock, __ATOMIC_RELAXED) > 1};
}

bool linkmap_enter(void)
{
    SHIM_ASSERT(lock_may_be_taken(LOCK_JOURNAL_FILE));
    if (lock_is_orphaned)
        return false;
    gate_enter(&gate);
    return true;
}

void linkmap_leave(void)
{
    gate_leave(&gate);
}

void linkmap_before_fork(void)
{
    gate_close(&gate);
}

void linkmap_after_fork_in_parent(void)
{
    gate_open(&gate);
}

void linkmap_after_fork(void)
{
    gate = (struct gate){0};
    lock_is_orphaned = lists_lock && lists_lock->__data.__lock;
}

struct held_work {
    void (*work)(unsigned long long changes, void *context);
    void *context;
};

static int work_run(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    const struct held_work *held = data;
    // dlpi_subs is wrong when there are several namespaces, but it still moves with each unload.
    held->work((info->dlpi_adds << 32) + info->dlpi_subs, held->context);
    return 1;
}

void linkmap_hold(void (*work)(unsigned long long changes, void *context), void *context)
{
    if (!linkmap_enter())
        return;
    struct held_work held = {work, context};
    dl_iterate_phdr(work_run, &held);
    linkmap_leave();
}

// struct r_debug_extended, which older headers lack.
struct namespace_debug {
    struct r_debug base;
    const struct namespace_debug *next;
};

const struct link_map *linkmap_first(unsigned namespace)
{
    if (namespace == 0)
        return _r_debug.r_map;
    // _r_debug may be the executable's copy, made at start; DT_DEBUG points to the loader's own.
    const struct namespace_debug *debug = (const void *)dynamic_value(_r_debug.r_map, DT_DEBUG);
    for (; debug && namespace; namespace --)
        debug = debug->base.r_version >= 2 ? debug->next : NULL;
    return debug ? debug->base.r_map : NULL;
}

struct loader_name {
    const char *name;
    const struct loader_name *next;
};

// The private fields after the public ones, unchanged since glibc 2.4. Only they tell that
// libcblas.so.3 was satisfied by an object which is libopenblas.so.0 in every public field.
struct loader_link_map {
    struct link_map public;
    const struct loader_link_map *real;
    long namespace;
    const struct loader_name *names;
};

static const struct loader_name *names_of(const struct link_map *map)
{
    const struct loader_link_map *whole = (const void *)map;
    return whole->real == whole ? whole->names : NULL;
}

bool linkmap_has_name(const struct link_map *map, const char *name)
{
    for (const struct loader_name *known = names_of(map); known; known = known->next)
        if (strcmp(known->name, name) == 0)
            return true;
    const char *soname = dynamic_string(map, DT_SONAME);
    return strcmp(map->l_name, name) == 0 || (soname && strcmp(soname, name) == 0);
}

const char *linkmap_first_name(const struct link_map *map)
{
    const struct loader_name *first = names_of(map);
    return first ? first->name : map->l_name;
}

struct segment_search {
    const struct link_map *map;
    const Elf64_Phdr *segments;
    size_t count;
};

static int segments_match(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct segment_search *search = data;
    if (info->dlpi_addr != search->map->l_addr || info->dlpi_name != search->map->l_name)
        return 0;
    search->segments = info->dlpi_phdr;
    search->count = info->dlpi_phnum;
    return 1;
}

size_t linkmap_segments(const struct link_map *map, const Elf64_Phdr **segments)
{
    struct segment_search search = {.map = map};
    if (!dl_iterate_phdr(segments_match, &search)) {
        // It shows our namespace alone. Elsewhere the ELF header is at the load address, unless
        // the object was prelinked.
        const Elf64_Ehdr *header = (const void *)map->l_addr;
        unsigned char resident;
        if (header && syscall(SYS_mincore, header, 1, &resident) == 0 &&
            memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
            search.segments = (const void *)(map->l_addr + header->e_phoff);
            search.count = header->e_phnum;
        }
    }
    *segments = search.segments;
    return search.count;
}
