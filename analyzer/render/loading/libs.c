#include "analyzer/render/loading/libs.h"

#include "analyzer/base/path.h"
#include "analyzer/base/text.h"
#include "analyzer/render/processes.h"
#include "analyzer/render/terminal.h"
#include "analyzer/system/files.h"
#include "analyzer/system/packages.h"

#define TREE_MAX_DEPTH 64

// Of a running process only the files are known, not how it asked for them.
static const char *rule_of(const struct search *search)
{
    const struct load *load = search->load;
    bool is_guessed = load->request.origin == ORIGIN_UNSEEN && search == load->searches.items[0] &&
                      search->rule == RULE_PATH;
    return is_guessed ? NULL : rule_name(search->rule);
}

static bool is_listed(const struct linker *linker, const struct mapped *object)
{
    return (object->observed || object->search->load->succeeded) && object != linker->executable;
}

static char *path_of(const struct linker *linker, const struct mapped *object)
{
    return object ? machine_tidy(linker->machine, object->path) : NULL;
}

// The kernel maps the interpreter for the executable.
static const struct mapped *requester_of(const struct linker *linker, const struct mapped *object)
{
    if (object->search->load->request.origin == ORIGIN_UNSEEN && !object->parent)
        return NULL;
    return object->search->requester ? object->search->requester : linker->executable;
}

static void rows_print(FILE *out, const struct linker *linker)
{
    int width = (int)strlen(rule_name(RULE_LIBRARY_PATH));
    terminal_line(out, "  %-*s  %s", width, "RULE", "FILE");
    list_each(item, &linker->objects) {
        const struct mapped *object = *item;
        if (!is_listed(linker, object))
            continue;
        const char *link = machine_file(linker->machine, object->path)->link;
        const char *rule = rule_of(object->search);
        const char *remark = object->is_gone    ? "  (unloaded)"
                             : object->observed ? ""
                                                : "  (replayed)";
        terminal_line(out, "  %-*s  %s%s%s%s", width, rule ? rule : "?", path_of(linker, object),
                      link ? " -> " : "", link ? link : "", remark);
    }
}

static void branch_print(FILE *out, const struct linker *linker, const struct search *search,
                         int depth)
{
    const struct mapped *object = search->result;
    const char *rule = rule_of(search);
    int indent = 2 * depth;
    if (!object) {
        terminal_line(out, "%*s%s  %s", indent, "", search->name,
                      search->winner.path    ? "UNUSABLE"
                      : search->is_uncertain ? "?"
                                             : "NOT FOUND");
    } else if (object->search != search) {
        terminal_line(out, "%*s%s  [%s]", indent, "", search->name, rule);
    } else {
        bool by_path = strchr(search->name, '/');
        terminal_line(out, "%*s%s%s%s  [%s]%s", indent, "", by_path ? "" : search->name,
                      by_path ? "" : "  ", path_of(linker, object), rule ? rule : "?",
                      search->load->succeeded || object->parent ? "" : "  FAILED");
        list_each(need, &object->needs)
            if (depth < TREE_MAX_DEPTH)
                branch_print(out, linker, *need, depth + 1);
    }
}

static void tree_print(FILE *out, const struct linker *linker)
{
    list_each(item, &linker->loads) {
        const struct load *load = *item;
        list_each(search, &load->searches)
            if ((search == load->searches.items && (*search)->rule != RULE_ALREADY_LOADED) ||
                ((*search)->rule == RULE_PRELOAD))
                branch_print(out, linker, *search, 1);
    }
}

static bool has_failed(const struct load *load)
{
    return !load->succeeded && load->problems.count;
}

static const char *failure_of(const struct load *load)
{
    const char *message = load->problems.items[0].message;
    return message ? message : "no message was recorded; `gputrace report` replays it";
}

void libs_print(FILE *out, const struct linker *linker, bool as_tree)
{
    const struct process *process = linker->plan->process;
    terminal_line(out, "Process %u: %s  (%s)", process->pid, process_command(process),
                  process->image ? process_ending(process) : "running");
    if (as_tree)
        tree_print(out, linker);
    else
        rows_print(out, linker);
    list_each(load, &linker->loads)
        if (has_failed(*load))
            terminal_line(out, "  failed: %s: %s", path_base((*load)->request.name),
                          failure_of(*load));
    fputc('\n', out);
}

static json_t *needs_json(const struct linker *linker, const struct mapped *object)
{
    json_t *needs = json_array();
    list_each(need, &object->needs) {
        json_t *versions = json_array();
        list_each(version, &object->linkage->version_needs)
            if (text_equal(version->file, (*need)->name))
                json_array_append_new(versions, json_text(version->version));
        json_array_append_new(needs,
                              json_pack("{so so so so}", "name", json_text((*need)->name), "path",
                                        json_text(path_of(linker, (*need)->result)), "rule",
                                        json_text(rule_of(*need)), "versions", versions));
    }
    return needs;
}

static json_t *library_json(const struct linker *linker, const struct mapped *object)
{
    const struct linkage *linkage = object->linkage;
    const char *package = package_label(machine_package(linker->machine, object->path));
    return json_pack("{so so so so so so so so so so sb so ss}", "path",
                     json_text(path_of(linker, object)), "real_path",
                     json_text(machine_file(linker->machine, object->path)->real), "requested_as",
                     json_text(object->search->name), "requester",
                     json_text(path_of(linker, requester_of(linker, object))), "rule",
                     json_text(rule_of(object->search)), "soname", json_text(linkage->soname),
                     "build_id", json_text(linkage->build_id), "rpath", json_text(linkage->rpath),
                     "runpath", json_text(linkage->runpath), "needs", needs_json(linker, object),
                     "unloaded", object->is_gone, "package", json_text(package), "basis",
                     object->observed ? "observed" : "replayed");
}

json_t *libs_json(const struct linker *linker)
{
    json_t *libraries = json_array();
    list_each(object, &linker->objects)
        if (is_listed(linker, *object))
            json_array_append_new(libraries, library_json(linker, *object));
    json_t *failed = json_array();
    list_each(load, &linker->loads)
        if (has_failed(*load))
            json_array_append_new(
                failed, json_pack("{so so so}", "requested_as", json_text((*load)->request.name),
                                  "requester",
                                  json_text(path_of(linker, (*load)->searches.items[0]->requester)),
                                  "error", json_text((*load)->problems.items[0].message)));
    json_t *process = process_json(linker->plan->process);
    json_object_set_new(process, "needs", needs_json(linker, linker->executable));
    json_object_set_new(process, "libraries", libraries);
    json_object_set_new(process, "failed", failed);
    return process;
}
