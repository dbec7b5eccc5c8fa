#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/base/text.h"
#include "analyzer/loader/soname.h"
#include "analyzer/render/json.h"
#include "analyzer/render/loading/why.h"
#include "analyzer/render/terminal.h"
#include "analyzer/system/files.h"
#include "analyzer/views/libraries.h"

#define REUSERS_SHOWN 5
#define NAMES_IN_FULL 2

void why_answer_add(json_t *answers, json_t *answer)
{
    size_t i;
    json_t *known;
    json_array_foreach(answers, i, known) {
        if (json_equal(known, answer)) {
            json_decref(answer);
            return;
        }
    }
    json_array_append_new(answers, answer);
}

const char *why_text(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

static bool name_matches(const char *file, const char *name, enum why_match match)
{
    const char *base = path_base(file);
    if (match == WHY_LOOSE)
        return strcasestr(base, name) == base ||
               (text_starts_with(base, "lib") && strcasestr(base, name) == base + strlen("lib"));
    return text_equal(file, name) || text_equal(base, name) ||
           (soname_major(name) < 0 && !strchr(name, '/') && soname_same_stem(base, name));
}

static bool search_matches(struct machine *machine, const struct search *search, const char *name,
                           enum why_match match)
{
    const char *real = search->result ? machine_file(machine, search->result->path)->real : NULL;
    return name_matches(search->name, name, match) || (real && name_matches(real, name, match)) ||
           (search->result && text_equal(machine_tidy(machine, search->result->path), name));
}

void why_library(json_t *answers, struct linker *linker, const char *name, enum why_match match)
{
    list_each(load, &linker->loads)
        list_each(search, &(*load)->searches)
            if ((*search)->rule != RULE_ALREADY_LOADED &&
                search_matches(linker->machine, *search, name, match))
                why_answer_add(answers,
                               view_json(search_view, *search, (struct scope){.linker = linker}));
}

static void stages_print(FILE *out, json_t *stages)
{
    size_t i;
    json_t *stage;
    const char *place = NULL;
    json_array_foreach(stages, i, stage) {
        const char *path = why_text(stage, "path", NULL);
        if (!path)
            terminal_line(out, "    %s: %s", why_text(stage, "place", ""),
                          why_text(stage, "outcome", ""));
        else if (!text_equal(place, why_text(stage, "place", "")))
            terminal_line(out, "    %s", why_text(stage, "place", ""));
        if (path)
            terminal_line(out, "      %s: %s", path, why_text(stage, "outcome", ""));
        place = why_text(stage, "place", "");
    }
}

static void result_print(FILE *out, json_t *answer)
{
    const char *name = why_text(answer, "name", "");
    const char *path = why_text(answer, "path", NULL);
    const char *real = why_text(answer, "real_path", path);
    if (json_object_get(answer, "is_under_fix"))
        terminal_line(out, "When it was run again with the fix:");
    if (path)
        terminal_line(out, "%s => %s, by the rule %s", path_base(name), path,
                      why_text(answer, "rule", "that is unknown"));
    else
        terminal_line(out, "%s => not loaded", name);
    if (!text_equal(real, path))
        terminal_line(out, "  which is %s", real);
    if (why_text(answer, "package", NULL))
        terminal_line(out, "  from %s", why_text(answer, "package", ""));
    if (why_text(answer, "error", NULL))
        terminal_line(out, "  the load failed: %s", why_text(answer, "error", ""));
}

static void search_print(FILE *out, json_t *answer)
{
    terminal_line(out, "  asked for by %s", why_text(answer, "requester", "the kernel"));
    json_t *reusers = json_object_get(answer, "reused_by");
    for (size_t i = 0; i < json_array_size(reusers) && i < REUSERS_SHOWN; i++)
        terminal_line(out, "  already loaded for %s",
                      json_string_value(json_array_get(reusers, i)));
    if (json_array_size(reusers) > REUSERS_SHOWN)
        terminal_line(out, "  and for %zu more", json_array_size(reusers) - REUSERS_SHOWN);
    terminal_line(out, "  the search:");
    stages_print(out, json_object_get(answer, "stages"));
    fputc('\n', out);
}

// cuDNN, for one, tries libcudnn_ops.so.9.19.0 and libcudnn_ops.so.9.19 before libcudnn_ops.so.9.
static bool is_found_by_another_name(json_t *answers, json_t *answer)
{
    const char *name = why_text(answer, "name", "");
    size_t i;
    json_t *other;
    json_array_foreach(answers, i, other) {
        const char *other_name = why_text(other, "name", "");
        if (!why_text(answer, "path", NULL) && why_text(other, "path", NULL) &&
            !text_equal(name, other_name) && soname_same_stem(name, other_name) &&
            text_equal(why_text(answer, "requester", NULL), why_text(other, "requester", NULL)))
            return true;
    }
    return false;
}

void why_library_print(FILE *out, json_t *answers)
{
    json_t *shown = json_array();
    string_list names = {0};
    size_t i;
    json_t *answer;
    json_array_foreach(answers, i, answer) {
        if (is_found_by_another_name(answers, answer))
            continue;
        json_array_append(shown, answer);
        strings_add(&names, path_base(why_text(answer, "name", "")));
    }
    bool is_brief = names.count > NAMES_IN_FULL;
    json_array_foreach(shown, i, answer) {
        result_print(out, answer);
        if (!is_brief)
            search_print(out, answer);
    }
    size_t probes = json_array_size(answers) - json_array_size(shown);
    if (probes)
        terminal_line(out, "Other names for these were tried first, %zu in all; --json lists them.",
                      probes);
    if (is_brief)
        terminal_line(out, "For each place that was searched, give the whole name, such as %s.",
                      names.items[0]);
    list_free(&names);
    json_decref(shown);
}
