// The page's library trees. Processes that loaded the same files share one.
#include "analyzer/base/text.h"
#include "analyzer/loader/follow.h"
#include "analyzer/render/loading/libs.h"
#include "analyzer/render/page/parts.h"
#include "analyzer/render/processes.h"

#define TREES_SHOWN 32
#define PROCESSES_REPLAYED 256

static json_t *library_json(json_t *listed)
{
    static const char *const KEYS[] = {"path",    "requested_as", "requester", "rule",
                                       "package", "unloaded",     "basis"};
    json_t *library = json_object();
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        json_object_set(library, KEYS[i], json_object_get(listed, KEYS[i]));
    return library;
}

static json_t *tree_json(const struct process *process)
{
    struct linker *linker = linker_follow(process);
    json_t *listing = libs_json(linker);
    linker_free(linker);
    json_t *listed = json_object_get(listing, "libraries");
    json_t *libraries = json_array();
    for (size_t i = 0; i < json_array_size(listed); i++)
        json_array_append_new(libraries, library_json(json_array_get(listed, i)));
    json_t *tree = json_pack("{sO so sO}", "executable", json_object_get(listing, "executable"),
                             "libraries", libraries, "failed", json_object_get(listing, "failed"));
    json_decref(listing);
    return tree;
}

static json_t *group_find(json_t *groups, json_t *tree)
{
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (json_equal(json_object_get(json_array_get(groups, i), "tree"), tree))
            return json_array_get(groups, i);
    return NULL;
}

// False if there is no room for it.
static bool process_add(const struct page *page, json_t *groups, const struct process *process)
{
    json_t *tree = tree_json(process);
    json_t *group = group_find(groups, tree);
    if (!group && json_array_size(groups) < page_limit(page, TREES_SHOWN)) {
        char *command = process_command(process);
        group = json_pack("{so s[] sO}", "command", json_text(command), "pids", "tree", tree);
        json_array_append_new(groups, group);
        free(command);
    }
    json_decref(tree);
    if (group)
        json_array_append_new(json_object_get(group, "pids"), json_count(process->pid));
    return group;
}

json_t *page_libraries_json(struct page *page)
{
    json_t *groups = json_array();
    const struct gpu_process *gpu = page->report->gpu->main;
    // A build or a shell script may start thousands of others before it.
    const struct process *main = gpu ? gpu->source.process : NULL;
    size_t replayed = 0;
    size_t left_out = main && !process_add(page, groups, main);
    list_each(process, &page->report->recording->processes)
        if (*process != main && process_loads_anything(*process))
            left_out += ++replayed > PROCESSES_REPLAYED || !process_add(page, groups, *process);
    return json_pack("{so so}", "groups", groups, "left_out", json_count(left_out));
}
