#include "analyzer/render/export/labels.h"

#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/model/kernel_name.h"
#include "analyzer/model/names.h"

const struct kernel_names *kernel_names_of(const char *mangled)
{
    static struct map known;
    struct kernel_names *names = map_pointer(&known, (uintptr_t)mangled);
    if (!names) {
        names = NEW(struct kernel_names);
        names->full = name_demangle(mangled);
        names->brief = kernel_short_name(names->full);
        names->category = kernel_category_name(kernel_category(names->full));
        map_set_pointer(&known, (uintptr_t)mangled, names);
    }
    return names;
}

const char *pool_label(const struct memory_pool *pool)
{
    static struct map known;
    if (pool->is_host)
        return "Pinned host memory";
    if (!map_get(&known, pool->device))
        map_set_pointer(&known, pool->device, text_format("GPU %u memory", pool->device));
    return map_pointer(&known, pool->device);
}

const char *python_stack_label(const struct python_frame *innermost)
{
    static struct map known;
    const char *label = map_pointer(&known, (uintptr_t)innermost);
    if (label || !innermost)
        return label;
    string_list frames = {0};
    for (const struct python_frame *frame = innermost; frame; frame = frame->caller)
        list_push(&frames,
                  text_format("%s (%s:%u)", frame->function, path_base(frame->file), frame->line));
    map_set_pointer(&known, (uintptr_t)innermost, label = strings_join(&frames, " < "));
    strings_free(&frames);
    return label;
}

const char *direction_name(uint64_t direction)
{
    static const char *const NAMES[] = {[COPY_TO_DEVICE] = "HtoD",
                                        [COPY_TO_HOST] = "DtoH",
                                        [COPY_WITHIN_DEVICE] = "DtoD",
                                        [COPY_WITHIN_HOST] = "HtoH",
                                        [COPY_BETWEEN_DEVICES] = "PtoP"};
    return NAME_IN(NAMES, direction);
}

const char *memory_kind_name(uint64_t kind)
{
    static const char *const NAMES[] = {
        [MEMORY_DEVICE] = "device",         [MEMORY_POOL] = "pool",
        [MEMORY_MANAGED] = "managed",       [MEMORY_PINNED] = "pinned",
        [MEMORY_REGISTERED] = "registered", [MEMORY_PHYSICAL] = "physical",
        [MEMORY_MAPPING] = "mapping",       [MEMORY_ARRAY] = "array",
        [MEMORY_PAGEABLE] = "pageable"};
    return NAME_IN(NAMES, kind);
}

const char *transfer_label(const struct site *site)
{
    static const char *labels[COPY_BETWEEN_DEVICES + 1];
    if (site->kind == EVENT_MEMSET)
        return "Memset";
    const char *direction = direction_name(site->direction);
    if (!labels[site->direction])
        labels[site->direction] = text_format("Memcpy %s", direction ? direction : "Unknown");
    return labels[site->direction];
}
