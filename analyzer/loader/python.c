#include "analyzer/loader/python.h"

#include "analyzer/base/path.h"
#include "analyzer/loader/soname.h"
#include "analyzer/system/files.h"

static bool holds(struct machine *machine, const char *directory, const char *name)
{
    char *path = path_join(directory, name);
    bool exists = machine_file(machine, path)->exists == ANSWER_YES;
    free(path);
    return exists;
}

char *python_site(const char *path)
{
    static const char *const NAMES[] = {"site-packages", "dist-packages"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        char *parent = path_before(path, NAMES[i]);
        char *site = parent ? text_format("%s/%s", parent, NAMES[i]) : NULL;
        free(parent);
        if (site)
            return site;
    }
    return NULL;
}

char *python_package(struct machine *machine, const char *path)
{
    char *package = path_tidy(path);
    char *site = python_site(package);
    size_t site_length = site ? strlen(site) : 0;
    free(site);
    if (site_length && package[site_length]) {
        package[site_length + 1 + strcspn(package + site_length + 1, "/")] = '\0';
        return package;
    }
    for (;;) {
        char *parent = path_directory(package);
        if (parent[0] != '/' || !parent[1] || !holds(machine, parent, "__init__.py")) {
            free(parent);
            return package;
        }
        free(package);
        package = parent;
    }
}

char *python_module(struct machine *machine, const char *path)
{
    char *package = python_package(machine, path);
    char *tidy = path_tidy(path);
    char *name = text_format("%s", tidy + (path_base(package) - package));
    free(tidy);
    free(package);
    name[path_base(name) - name + (ptrdiff_t)strcspn(path_base(name), ".")] = '\0';
    if (text_ends_with(name, "/__init__"))
        *strrchr(name, '/') = '\0';
    return text_swap(name, '/', '.');
}

bool python_imports(const struct load *load)
{
    const struct request *request = &load->request;
    if (request->kind != REQUEST_OPEN || !strchr(request->name, '/'))
        return false;
    const char *caller = request->requester ? path_base(request->requester) : "";
    return soname_is_python_module(request->name) || text_starts_with(caller, "python") ||
           text_starts_with(caller, "libpython");
}

bool environment_is_conda(struct machine *machine, const char *prefix)
{
    return holds(machine, prefix, "conda-meta");
}

char *environment_of(struct machine *machine, const char *path)
{
    char *prefix = path_tidy(path);
    for (char *slash; (slash = strrchr(prefix, '/')) && slash != prefix;) {
        *slash = '\0';
        if (environment_is_conda(machine, prefix) || holds(machine, prefix, "pyvenv.cfg"))
            return prefix;
    }
    free(prefix);
    return NULL;
}
