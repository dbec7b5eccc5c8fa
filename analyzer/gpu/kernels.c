#include "analyzer/gpu/kernels.h"

#include <assert.h>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/gpu/phases.h"
#include "analyzer/gpu/place.h"
#include "analyzer/model/names.h"

static void group_add(struct site_group *group, struct site *site)
{
    list_push(&group->sites, site);
    tally_add(&group->all, &site->totals.all);
    tally_add(&group->steady, &site->totals.steady);
    histogram_merge(&group->durations, &site->totals.durations);
    histogram_merge(&group->durations, &site->totals.unsteady_durations);
    group->total_ns += site->total_ns;
}

static int site_compare(const void *a, const void *b)
{
    const struct site *first = *(struct site *const *)a;
    const struct site *second = *(struct site *const *)b;
    int order = ORDER_OF(second->total_ns, first->total_ns);
    if (!order)
        order = ORDER_OF(second->totals.all.count, first->totals.all.count);
    return order ? order : ORDER_OF(first->identity, second->identity);
}

// A kernel begins with its group, so this sorts both.
static int group_compare(const void *a, const void *b)
{
    const struct site_group *first = *(struct site_group *const *)a;
    const struct site_group *second = *(struct site_group *const *)b;
    int order = ORDER_OF(second->total_ns, first->total_ns);
    if (!order)
        order = ORDER_OF(second->all.count, first->all.count);
    return order ? order : strcmp(first->label, second->label);
}

bool site_computes(const struct site *site)
{
    return site->kernel && site->kernel->category != CATEGORY_COMMUNICATION;
}

// The runtime of CUDA 11 loads code by a private route. nvcc puts a kernel and the host function
// that launches it in one file, so there the caller stands in.
const char *site_library(const struct site *site)
{
    const struct kernel_code *code = site->code;
    if (!code || code->file)
        return code ? code->file : NULL;
    return code->object ? object_tidy_path(site->process, code->object) : site_caller_library(site);
}

// A site whose library is unknown joins the first kernel of its name.
void kernel_adopt(struct site_table *table, struct site *site)
{
    struct map *kernel_of = &table->kernel_of;
    const char *library = site_library(site);
    uint64_t name = hash_text(0, site->name);
    uint64_t key = library ? hash_text(name, library) : name;
    struct kernel *kernel = map_pointer(kernel_of, key);
    if (!kernel) {
        kernel = NEW(struct kernel);
        kernel->mangled = site->name;
        kernel->name = name_demangle(site->name);
        kernel->short_name =
            site->kind == EVENT_KERNEL ? kernel_short_name(kernel->name) : kernel->name;
        kernel->category = kernel_category(kernel->name);
        kernel->library = library;
        kernel->code = site->code;
        kernel->process = site->process;

        map_set_pointer(kernel_of, key, kernel);
        if (!map_get(kernel_of, name))
            map_set_pointer(kernel_of, name, kernel);
    }
    site->kernel = kernel;
}

static void site_assign(struct site_table *table, struct site *site, kernel_list *kernels)
{
    kernel_adopt(table, site);
    if (!site->kernel->group.sites.count)
        list_push(kernels, site->kernel);
    group_add(&site->kernel->group, site);
}

double site_mean_ns(const struct site *site)
{
    const struct tally *all = &site->totals.all;
    double ns = tally_mean_ns(&site->totals.steady) ?: tally_mean_ns(all);
    return ns > 0 || !site->kernel || all->in_replay ? ns : tally_mean_ns(&site->kernel->group.all);
}

uint64_t site_whole_ns(const struct site *site)
{
    return tally_whole_ns(&site->totals.all, site_mean_ns(site));
}

uint64_t site_steady_ns(const struct site *site)
{
    struct tally steady = site->totals.steady;
    steady.outside_sample = steady.count - steady.timed - steady.in_replay;
    return tally_whole_ns(&steady, site_mean_ns(site));
}

uint64_t group_hidden_ns(const struct site_group *group)
{
    uint64_t ns = 0;
    list_each(site, &group->sites)
        ns = MAX(ns, (*site)->hidden_ns);
    return ns;
}

static uint64_t sites_error_ns(const site_list *sites, bool is_steady)
{
    struct total_error error = {0};
    list_each(site, sites) {
        const struct site_totals *totals = &(*site)->totals;
        total_error_add(&error, &totals->spread, is_steady ? &totals->steady : &totals->all,
                        site_mean_ns(*site));
    }
    return total_error_ns(&error);
}

uint64_t group_error_ns(const struct site_group *group)
{
    return sites_error_ns(&group->sites, false) + group_hidden_ns(group);
}

uint64_t group_steady_error_ns(const struct site_group *group)
{
    return sites_error_ns(&group->sites, true) + group_hidden_ns(group);
}

uint64_t group_steady_ns(const struct site_group *group)
{
    uint64_t ns = 0;
    list_each(site, &group->sites)
        ns += site_steady_ns(*site);
    return ns;
}

static void kernel_total(struct kernel *kernel)
{
    list_each(item, &kernel->group.sites) {
        struct site *site = *item;
        site->total_ns = site_whole_ns(site);
        kernel->group.total_ns += site->total_ns;
    }
    list_sort(&kernel->group.sites, site_compare);
}

static int name_compare(const void *a, const void *b)
{
    const struct kernel *first = *(struct kernel *const *)a;
    const struct kernel *second = *(struct kernel *const *)b;
    int order = strcmp(first->short_name, second->short_name);
    if (!order)
        order = strcmp(first->name, second->name);
    return order ? order
                 : strcmp(first->library ? first->library : "",
                          second->library ? second->library : "");
}

// Numbered by full name, not by time, so that two runs of one program agree.
static void short_names_number(kernel_list *kernels)
{
    list_sort(kernels, name_compare);
    const char *shared = NULL;
    unsigned sharing = 0;
    list_each(item, kernels) {
        struct kernel *kernel = *item;
        sharing = text_equal(kernel->short_name, shared) ? sharing + 1 : 1;
        shared = kernel->short_name;
        if (sharing > 1)
            kernel->short_name = text_format("%s#%u", shared, sharing);
        kernel->group.label = kernel->short_name;
    }
}

kernel_list kernels_collect(struct site_table *table, const site_list *sites)
{
    kernel_list kernels = {0};

    for (int with_library = 1; with_library >= 0; with_library--)
        list_each(site, sites)
            if ((*site)->name && (*site)->totals.all.count &&
                (site_library(*site) != NULL) == with_library)
                site_assign(table, *site, &kernels);
    list_each(kernel, &kernels)
        kernel_total(*kernel);
    short_names_number(&kernels);
    list_sort(&kernels, group_compare);
    return kernels;
}

kernel_list kernels_in_steady_steps(const kernel_list *kernels)
{
    kernel_list steady = {0};
    list_each(kernel, kernels) {
        if (!(*kernel)->group.steady.count)
            continue;
        struct kernel *copy = memory_copy(*kernel, sizeof *copy);
        struct site_group *group = &copy->group;
        *group = (struct site_group){.label = group->label};
        list_each(site, &(*kernel)->group.sites) {
            if (!(*site)->totals.steady.count || task_compiles((*site)->totals.task))
                continue;
            struct site *own = memory_copy(*site, sizeof *own);
            own->totals.all = own->totals.steady;
            own->totals.unsteady_durations = (struct histogram){0};
            own->total_ns = site_whole_ns(own);
            group_add(group, own);
        }
        list_sort(&group->sites, site_compare);
        if (group->sites.count)
            list_push(&steady, copy);
        else
            free(copy);
    }
    list_sort(&steady, group_compare);
    return steady;
}

static char *dimensions_label(const uint32_t size[3])
{
    if (size[2] > 1)
        return text_format("%ux%ux%u", size[0], size[1], size[2]);
    return size[1] > 1 ? text_format("%ux%u", size[0], size[1]) : text_format("%u", size[0]);
}

char *shape_label(const struct shape *shape)
{
    if (!shape_blocks(shape))
        return text_format("other shapes");
    char *grid = dimensions_label(shape->grid);
    char *block = dimensions_label(shape->block);
    char *label = text_format("grid %s block %s", grid, block);
    free(grid);
    free(block);
    return label;
}

static char *label_or(const char *label, const char *otherwise)
{
    return text_format("%s", label ? label : otherwise);
}

static char *site_label(struct site *site, enum grouping by)
{
    const char *operation = by >= BY_OPERATION ? site_operation(site) : NULL;
    if (site->kind == EVENT_GRAPH_LAUNCH &&
        (by == BY_LIBRARY || by == BY_CATEGORY || by == BY_OPERATION || by == BY_SHAPE))
        return label_or(REPLAYS_NAME, "");
    switch (by) {
    case BY_KERNEL:
        return label_or(site->kernel->short_name, "");
    case BY_LIBRARY:
        return label_or(site->kernel->library, "(unknown)");
    case BY_RANGE:
        return label_or(site->range, "(no range)");
    case BY_SHAPE:
        return shape_label(&site->shape);
    case BY_CATEGORY:
        return label_or(kernel_category_name(site->kernel->category), "");
    case BY_PHASE:
        return label_or(loop_phase_name(site->phase), "");
    case BY_MODULE: {
        char *module = site_module(site);
        return module ? module : label_or(NULL, "(no module)");
    }
    case BY_FUNCTION:
        return site_function(site);
    case BY_OPERATION:
        return label_or(operation, "(unknown)");
    default:
        return text_format("%s%s%s", site_place(site)->label, operation ? " " : "",
                           operation ? operation : "");
    }
}

group_list sites_group(const site_list *sites, enum grouping by)
{
    group_list groups = {0};
    struct map group_of = {0};
    list_each(item, sites) {
        struct site *site = *item;
        if (!site->kernel)
            continue;
        char *label = site_label(site, by);
        // Two files may have one base name, and two kernels one shape.
        const void *owner = by == BY_SHAPE ? site->kernel : NULL;
        if (by == BY_LINE || by == BY_LINE_AND_OPERATION)
            owner = site_place(site);
        uint64_t key = hash_text((uintptr_t)owner, label);
        struct site_group *group = map_pointer(&group_of, key);
        if (group) {
            free(label);
        } else {
            group = NEW(struct site_group);
            group->label = label;
            map_set_pointer(&group_of, key, group);
            list_push(&groups, group);
        }
        group_add(group, site);
    }
    map_free(&group_of);
    list_each(group, &groups)
        list_sort(&(*group)->sites, site_compare);
    list_sort(&groups, group_compare);
    return groups;
}

void groups_free(group_list *groups)
{
    list_each(group, groups) {
        free((char *)(*group)->label);
        list_free(&(*group)->sites);
        histogram_free(&(*group)->durations);
        free(*group);
    }
    list_free(groups);
}

// As other tools know them.
static const char *const COPY_NAMES[] = {"Memcpy Unknown",
                                         [COPY_TO_DEVICE] = "Memcpy HtoD",
                                         [COPY_TO_HOST] = "Memcpy DtoH",
                                         [COPY_WITHIN_DEVICE] = "Memcpy DtoD",
                                         [COPY_WITHIN_HOST] = "Memcpy HtoH",
                                         [COPY_BETWEEN_DEVICES] = "Memcpy PtoP"};

const char *direction_name(enum copy_direction direction)
{
    assert(direction < COUNT_OF(COPY_NAMES));
    return direction ? COPY_NAMES[direction] + strlen("Memcpy ") : NULL;
}

const char *site_name(const struct site *site)
{
    if (site->name)
        return site->kernel ? site->kernel->short_name : site->name;
    if (site->kind == EVENT_COPY)
        return COPY_NAMES[site->direction];
    if (site->kind == EVENT_MEMSET)
        return "Memset";
    return site->function ? site->function : "?";
}
