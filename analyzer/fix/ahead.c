#include "analyzer/fix/ahead.h"

#include "analyzer/base/strings.h"
#include "analyzer/loader/python.h"
#include "analyzer/loader/soname.h"

#define PLAN_MAX_ADDED 400

static void import_add(struct plan *plan, const char *path, enum request_origin origin)
{
    size_t added = 0;
    list_each(request, &plan->requests) {
        if (text_equal(request->name, path))
            return;
        added += request->origin == origin;
    }
    if (added < PLAN_MAX_ADDED || origin == ORIGIN_MADE)
        plan_add_import(plan, path, origin);
}

void plan_add_package(struct plan *plan, const char *package, enum request_origin origin, bool all)
{
    const string_list *files = machine_libraries(plan->machine, package);
    list_each(file, files)
        if (soname_is_importable(*file))
            import_add(plan, *file, origin);
    list_each(file, files)
        if (all)
            import_add(plan, *file, origin);
}

static void most_demanding_add(struct plan *plan, const char *site, const struct problem *problem)
{
    const char *newest = problem->version;
    const char *demanding = NULL;
    size_t family = strcspn(newest, "0123456789");
    list_each(file, machine_libraries(plan->machine, site)) {
        const struct elf_file *elf = machine_elf(plan->machine, *file);
        if (!elf)
            continue;
        list_each(need, &elf->linkage.version_needs) {
            if (text_equal(need->file, problem->name) &&
                strncmp(need->version, newest, family) == 0 &&
                strverscmp(need->version, newest) > 0) {
                newest = need->version;
                demanding = *file;
            }
        }
    }
    if (demanding)
        import_add(plan, demanding, ORIGIN_ENVIRONMENT);
}

void plan_look_ahead(struct plan *plan, const struct load *failed)
{
    const struct call *call = failed->request.call;
    string_list packages = {0};
    if (failed->request.kind == REQUEST_OPEN && failed->request.name[0] == '/')
        strings_adopt(&packages, python_package(plan->machine, failed->request.name));
    for (const struct python_frame *frame = call ? call->python_frame : NULL; frame;
         frame = frame->caller)
        if (frame->file[0] == '/' && text_equal(frame->function, "<module>"))
            strings_adopt(&packages, python_package(plan->machine, frame->file));
    list_each(package, &packages)
        plan_add_package(plan, *package, ORIGIN_NEXT, true);
    char *site = packages.count ? python_site(packages.items[0]) : NULL;
    list_each(problem, &failed->problems)
        if (site && problem->kind == PROBLEM_VERSION && !soname_is_glibc(problem->name))
            most_demanding_add(plan, site, problem);
    free(site);
    strings_free(&packages);
}
