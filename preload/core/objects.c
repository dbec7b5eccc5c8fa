#include "preload/core/objects.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/base/clock.h"
#include "preload/base/dynamic.h"
#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/base/lock.h"
#include "preload/base/table.h"
#include "preload/core/describe.h"
#include "preload/core/source.h"
#include "preload/record/journal.h"

// A file that has been unloaded.
struct reload {
    uint64_t identity;
    uint32_t unloads;
    uint32_t number;
};

// Guarded by the journal's lock. A forked child keeps them.
static struct table reloads; // by the hash of a name
static struct buffer known;  // of struct object, in the order of their serials
static uint32_t last_serial;
static uint32_t last_number;
static uint32_t generation;
static unsigned long long scanned_changes;
static uint64_t expected_name; // the hash of a file's name without its directory, or 0

struct object *objects_all(size_t *count)
{
    SHIM_ASSERT(lock_is_held(LOCK_JOURNAL));
    *count = known.size / sizeof(struct object);
    return (struct object *)known.data;
}

#define OBJECT_WHERE(condition)                                                 \
    size_t count;                                                               \
    for (struct object *object = objects_all(&count); count; count--, object++) \
        if (condition)                                                          \
            return object;                                                      \
    return NULL

// The kernel leaves gaps between the segments of ld.so and the executable, and others fill them.
struct object *objects_at_address(const void *address)
{
    struct object *innermost = NULL;
    size_t count;
    for (struct object *object = objects_all(&count); count; count--, object++)
        if ((uintptr_t)address >= object->start && (uintptr_t)address < object->end &&
            (!innermost || object->start > innermost->start))
            innermost = object;
    return innermost;
}

struct object *objects_with_handle(const void *handle)
{
    OBJECT_WHERE(object->map == handle);
}

struct object *objects_of_source(const struct source *source)
{
    OBJECT_WHERE(object->source == source);
}

uint32_t objects_generation(void)
{
    return generation;
}

static const struct source *source_of(const struct link_map *map)
{
    const char *soname = dynamic_string(map, DT_SONAME);
    sources_with(source, soname)
        if (soname && strncmp(soname, (*source)->soname, strlen((*source)->soname)) == 0)
            return *source;
    return NULL;
}

// The number that this file had when it was last recorded, if it is not to be recorded again.
// Otherwise 0, and it is taken to get the next number.
static uint32_t reload_number(const struct link_map *map, uint64_t name_hash)
{
    struct reload *reload = table_item(&reloads, &name_hash, sizeof name_hash, 0);
    if (!reload)
        return 0;
    struct stat file = {0};
    syscall(SYS_newfstatat, AT_FDCWD, map->l_name, &file, 0);
    uint64_t identity = hash_mix(hash_bytes(&file.st_mtim, sizeof file.st_mtim), file.st_ino);
    if (identity == reload->identity && reload->unloads >= REPEATS_RECORDED)
        return reload->number;
    reload->identity = identity;
    reload->number = last_number + 1;
    return 0;
}

static void object_add(const struct link_map *map, unsigned namespace, uint64_t name_hash)
{
    uint32_t earlier_number = reload_number(map, name_hash);
    struct object object = {.map = map,
                            .base = map->l_addr,
                            .start = UINTPTR_MAX,
                            .name_hash = name_hash,
                            .serial = ++last_serial,
                            .number = earlier_number ? earlier_number : ++last_number,
                            .is_repeat = earlier_number != 0,
                            .namespace = (uint8_t) namespace,
                            .source = source_of(map),
                            .loaded_at_start = !scanned_changes,
                            .seen = true};
    const Elf64_Phdr *segment;
    for (size_t count = linkmap_segments(map, &segment); count; count--, segment++) {
        uintptr_t start = map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < object.start)
            object.start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > object.end)
            object.end = start + segment->p_memsz;
    }
    buffer_append(&known, &object, sizeof object);
}

// A link map's memory and addresses are reused, so the name has to agree as well.
static void object_mark_or_add(const struct link_map *map, unsigned namespace, size_t *position)
{
    uint64_t name_hash = hash_bytes(map->l_name, strlen(map->l_name));
    size_t count;
    struct object *objects = objects_all(&count);
    for (size_t tried = 0; tried < count; tried++) {
        struct object *object = &objects[(*position)++ % count];
        if (object->map == map && object->base == map->l_addr && object->name_hash == name_hash) {
            object->seen = true;
            return;
        }
    }
    object_add(map, namespace, name_hash);
}

static void unseen_remove(uint64_t time)
{
    size_t count;
    size_t kept = 0;
    struct object *objects = objects_all(&count);
    for (size_t i = 0; i < count; i++) {
        if (objects[i].seen) {
            objects[i].seen = false;
            objects[kept++] = objects[i];
            continue;
        }
        SOURCES_CALL(object_removed, &objects[i]);
        if (objects[i].is_repeat)
            continue;
        struct reload *reload =
            table_item(&reloads, &objects[i].name_hash, sizeof(uint64_t), sizeof *reload);
        if (reload)
            reload->unloads++;
        generation++;
        JOURNAL(unload, .object = objects[i].number, .time = time, .start = objects[i].start,
                .end = objects[i].end);
    }
    known.size = kept * sizeof *objects;
}

static uint64_t file_name_hash(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return hash_bytes(name, strlen(name));
}

void objects_expect_for_tracer(const char *path)
{
    journal_lock();
    expected_name = path ? file_name_hash(path) : 0;
    journal_unlock();
}

static void changes_record(unsigned flags)
{
    uint32_t last_old = last_serial;
    size_t position = 0;
    for (unsigned namespace = 0; namespace < LINKMAP_MAX_NAMESPACES; namespace ++)
        for (const struct link_map *map = linkmap_first(namespace); map; map = map->l_next)
            if (map->l_ld) // the loader's stand-in in other namespaces has none
                object_mark_or_add(map, namespace, &position);
    uint64_t time = journal_time(clock_now_ns());
    unseen_remove(time);
    size_t count;
    for (struct object *object = objects_all(&count); count; count--, object++) {
        if (object->serial <= last_old)
            continue;
        if (!object->is_repeat) {
            generation++;
            bool is_expected =
                expected_name && file_name_hash(object->map->l_name) == expected_name;
            describe_object(object, time, is_expected ? OBJECT_FOR_TRACER : flags);
        }
        SOURCES_CALL(object_added, object);
    }
}

struct scan {
    unsigned flags;
    void (*work)(void *context);
    void *context;
};

static void scan_run(unsigned long long changes, void *context)
{
    const struct scan *scan = context;
    journal_lock();
    if (changes != scanned_changes)
        changes_record(scan->flags);
    scanned_changes = changes;
    if (scan->work)
        scan->work(scan->context);
    journal_unlock();
}

void objects_scan(void)
{
    linkmap_hold(scan_run, &(struct scan){0});
}

void objects_scan_for_tracer(void)
{
    linkmap_hold(scan_run, &(struct scan){.flags = OBJECT_FOR_TRACER});
}

COLD void objects_hold(void (*work)(void *context), void *context)
{
    linkmap_hold(scan_run, &(struct scan){.work = work, .context = context});
}
