#include "analyzer/loader/plan.h"

#include <dlfcn.h>

#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"

const char *preload_without_shim(const char *preload)
{
    string_list entries = strings_words(preload, " :");
    string_list others = {0};
    list_each(entry, &entries)
        if (!path_is_shim(*entry))
            list_push(&others, *entry);
    const char *result = others.count ? strings_join(&others, ":") : NULL;
    list_free(&others);
    strings_free(&entries);
    return result;
}

struct plan *plan_new(struct machine *machine, const char *executable, const char *directory,
                      struct loader_variables variables)
{
    struct plan *plan = NEW(struct plan);
    plan->machine = machine;
    plan->executable = executable;
    plan->directory = directory;
    plan->variables = variables;
    plan->variables.preload = preload_without_shim(variables.preload);
    list_push(&plan->requests, (struct request){.kind = REQUEST_START,
                                                .name = executable ? executable : "",
                                                .directory = directory,
                                                .flags = RTLD_LAZY | RTLD_GLOBAL});
    return plan;
}

struct loader_variables plan_variables_of(const struct process *process)
{
    return (struct loader_variables){process_variable(process, "LD_LIBRARY_PATH"),
                                     process_variable(process, "LD_PRELOAD")};
}

struct plan *plan_for_process(const struct process *process)
{
    const struct object *executable = process_object_with(process, OBJECT_EXECUTABLE);
    const struct object *interpreter = process_object_with(process, OBJECT_INTERPRETER);
    struct plan *plan =
        plan_new(process->machine, executable ? executable->path : process->executable,
                 process->directory, plan_variables_of(process));
    const char *bind_now = process_variable(process, "LD_BIND_NOW");
    plan->process = plan->settings = process;
    plan->interpreter = interpreter ? interpreter->path : NULL;
    plan->binds_now = bind_now && *bind_now;
    plan->requests.items[0].inherited = process->forked;
    return plan;
}

void plan_add_import(struct plan *plan, const char *path, enum request_origin origin)
{
    list_push(&plan->requests, (struct request){.kind = REQUEST_OPEN,
                                                .origin = origin,
                                                .name = path,
                                                .directory = plan->directory,
                                                .flags = RTLD_NOW});
}

bool plan_equal(const struct plan *a, const struct plan *b)
{
    bool equal = a->machine == b->machine && a->requests.count == b->requests.count &&
                 text_equal(a->variables.library_path, b->variables.library_path) &&
                 text_equal(a->variables.preload, b->variables.preload);
    for (size_t i = 0; equal && i < a->requests.count; i++)
        equal = a->requests.items[i].flags == b->requests.items[i].flags &&
                text_equal(a->requests.items[i].name, b->requests.items[i].name) &&
                text_equal(a->requests.items[i].directory, b->requests.items[i].directory);
    return equal;
}
