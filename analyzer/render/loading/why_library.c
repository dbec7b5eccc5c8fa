#include "analyzer/render/loading/why.h"

#include "analyzer/base/path.h"
#include "analyzer/base/text.h"
#include "analyzer/loader/search.h"
#include "analyzer/loader/soname.h"
#include "analyzer/render/terminal.h"
#include "analyzer/system/files.h"
#include "analyzer/system/packages.h"

#define REUSERS_SHOWN 5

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
    return match == WHY_ALL || text_equal(file, name) || text_equal(base, name) ||
           (soname_major(name) < 0 && !strchr(name, '/') && soname_same_stem(base, name));
}

static bool search_matches(struct machine *machine, const struct search *search, const char *name,
                           enum why_match match)
{
    const char *real = search->result ? machine_file(machine, search->result->path)->real : NULL;
    return name_matches(search->name, name, match) || (real && name_matches(real, name, match)) ||
           (search->result && text_equal(machine_tidy(machine, search->result->path), name));
}

static const char *outcome_of(struct machine *machine, const struct search *search,
                              const struct attempt *attempt, bool ended)
{
    if (!ended && attempt->path && text_equal(attempt->path, search->winner.path) && search->result)
        return "chosen";
    if (attempt->verdict == VERDICT_UNKNOWN)
        return "unknown";
    if (attempt->verdict == VERDICT_ABSENT)
        return "not there";
    if (attempt->verdict == VERDICT_USABLE)
        return ended ? "there, but too late" : "there";
    return text_format("%s: it %s",
                       ended                                 ? "not reached"
                       : attempt->verdict == VERDICT_SKIPPED ? "skipped"
                                                             : "ends the search",
                       search_fault(machine, attempt->file));
}

static void stage_add(json_t *stages, enum rule rule, const char *place, const char *path,
                      const char *outcome)
{
    json_array_append_new(stages, json_pack("{so so so so}", "rule", json_text(rule_name(rule)),
                                            "place", json_text(place), "path", json_text(path),
                                            "outcome", json_text(outcome)));
}

// For a stage that had no file to try.
static void idle_stage_add(json_t *stages, enum rule rule, const struct search *search)
{
    const struct linkage *linkage = search->requester->linkage;
    if (rule == RULE_RPATH)
        stage_add(stages, rule, "RPATH", NULL,
                  linkage->runpath ? "skipped: the requester has a RUNPATH" : "none");
    else if (rule == RULE_LIBRARY_PATH)
        stage_add(stages, rule, "LD_LIBRARY_PATH", NULL, "not set");
    else if (rule == RULE_RUNPATH)
        stage_add(stages, rule, "RUNPATH", NULL, "none");
}

static json_t *stages_json(struct linker *linker, const struct search *search)
{
    json_t *stages = json_array();
    attempt_list attempts = search_attempts(linker, search, true);
    enum rule next = RULE_RPATH;
    bool ended = false;
    list_each(attempt, &attempts) {
        for (; search->requester && next <= attempt->rule; next++)
            if (next < attempt->rule)
                idle_stage_add(stages, next, search);
        stage_add(stages, attempt->rule, attempt_place(linker->machine, attempt),
                  attempt->path ? machine_tidy(linker->machine, attempt->path) : NULL,
                  outcome_of(linker->machine, search, attempt, ended));
        ended |= attempt->path && text_equal(attempt->path, search->winner.path);
    }
    list_free(&attempts);
    return stages;
}

static json_t *reusers_json(const struct linker *linker, const struct search *first)
{
    json_t *reusers = json_array();
    list_each(load, &linker->loads)
        list_each(search, &(*load)->searches)
            if (*search != first && first->result && (*search)->result == first->result &&
                (*search)->requester)
                why_answer_add(
                    reusers, json_text(machine_tidy(linker->machine, (*search)->requester->path)));
    return reusers;
}

static json_t *search_json(struct linker *linker, const struct search *search)
{
    struct machine *machine = linker->machine;
    const char *path = search->result ? search->result->path : NULL;
    const struct load *load = search->load;
    const char *error =
        load->problems.count && !load->succeeded ? load->problems.items[0].message : NULL;
    return json_pack(
        "{so so so so so so so so so}", "name", json_text(search->name), "requester",
        json_text(search->requester ? machine_tidy(machine, search->requester->path) : NULL),
        "path", json_text(path ? machine_tidy(machine, path) : NULL), "real_path",
        json_text(path ? machine_file(machine, path)->real : NULL), "package",
        json_text(path ? package_label(machine_package(machine, path)) : NULL), "rule",
        json_text(rule_name(search->rule)), "error", json_text(error), "stages",
        stages_json(linker, search), "reused_by", reusers_json(linker, search));
}

void why_library(json_t *answers, struct linker *linker, const char *name, enum why_match match)
{
    list_each(load, &linker->loads)
        list_each(search, &(*load)->searches)
            if ((*search)->rule != RULE_ALREADY_LOADED &&
                search_matches(linker->machine, *search, name, match))
                why_answer_add(answers, search_json(linker, *search));
}

static void stages_print(FILE *out, json_t *stages)
{
    size_t i;
    json_t *stage;
    const char *place = NULL;
    json_array_foreach(stages, i, stage) {
        const char *path = why_text(stage, "path", NULL);
        if (!path)
            terminal_line(out, "  %s: %s", why_text(stage, "place", ""),
                          why_text(stage, "outcome", ""));
        else if (!text_equal(place, why_text(stage, "place", "")))
            terminal_line(out, "  %s", why_text(stage, "place", ""));
        if (path)
            terminal_line(out, "      %s: %s", path, why_text(stage, "outcome", ""));
        place = why_text(stage, "place", "");
    }
}

static void answer_print(FILE *out, json_t *answer)
{
    const char *path = why_text(answer, "path", NULL);
    const char *real = why_text(answer, "real_path", path);
    terminal_line(out, "%s, asked for by %s", why_text(answer, "name", ""),
                  why_text(answer, "requester", "the kernel"));
    stages_print(out, json_object_get(answer, "stages"));
    terminal_line(out, "  => %s%s%s", path ? path : "not loaded", path ? ", by the rule " : "",
                  path ? why_text(answer, "rule", "that is unknown") : "");
    if (!text_equal(real, path))
        terminal_line(out, "     which is %s", real);
    if (why_text(answer, "package", NULL))
        terminal_line(out, "     from %s", why_text(answer, "package", ""));
    if (why_text(answer, "error", NULL))
        terminal_line(out, "     the load failed: %s", why_text(answer, "error", ""));
    json_t *reusers = json_object_get(answer, "reused_by");
    for (size_t i = 0; i < json_array_size(reusers) && i < REUSERS_SHOWN; i++)
        terminal_line(out, "     already loaded for %s",
                      json_string_value(json_array_get(reusers, i)));
    if (json_array_size(reusers) > REUSERS_SHOWN)
        terminal_line(out, "     and for %zu more", json_array_size(reusers) - REUSERS_SHOWN);
    fputc('\n', out);
}

void why_library_print(FILE *out, json_t *answers)
{
    size_t i;
    json_t *answer;
    json_array_foreach(answers, i, answer)
        answer_print(out, answer);
}
