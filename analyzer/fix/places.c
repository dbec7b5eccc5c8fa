#include "analyzer/fix/places.h"

#include <ctype.h>

#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/loader/python.h"
#include "analyzer/loader/search.h"
#include "analyzer/system/files.h"

#define WHEELS_OF_PREFIX "lib/python3*/site-packages/nvidia/*/lib"

struct survey {
    struct linker *linker;
    place_list places;
    string_list sites;
    string_list prefixes;
};

static void place_push(struct survey *survey, const char *root, const char *pattern, bool is_vast)
{
    if (!root || root[0] != '/')
        return;
    struct copy_place place = {
        linker_keep(survey->linker, machine_tidy(survey->linker->machine, root)),
        linker_keep(survey->linker, text_format("%s", pattern)), is_vast};
    list_each(known, &survey->places)
        if (text_equal(known->root, place.root) && text_equal(known->pattern, pattern))
            return;
    list_push(&survey->places, place);
}

// `patterns` are separated by spaces.
static void places_add(struct survey *survey, const char *root, const char *patterns)
{
    string_list words = strings_words(patterns, " ");
    list_each(pattern, &words)
        place_push(survey, root, *pattern, false);
    strings_free(&words);
}

static const char *parent_of(struct survey *survey, const char *path)
{
    return path ? linker_keep(survey->linker, path_directory(path)) : NULL;
}

static void beside_add(struct survey *survey, const char *file)
{
    if (!file)
        return;
    place_push(survey, parent_of(survey, file), "", false);
    place_push(survey, parent_of(survey, machine_file(survey->linker->machine, file)->real), "",
               false);
}

static const char *variable(const struct survey *survey, const char *name)
{
    const struct process *process = survey->linker->plan->settings;
    return process ? process_variable(process, name) : NULL;
}

static void environment_note(struct survey *survey, const char *path)
{
    if (!path)
        return;
    char *site = python_site(path);
    char *prefix = environment_of(survey->linker->machine, site ? site : path);
    if (site)
        strings_add(&survey->sites, linker_keep(survey->linker, site));
    if (prefix)
        strings_add(&survey->prefixes, linker_keep(survey->linker, prefix));
}

static void own_environments_add(struct survey *survey, const struct problem *problem)
{
    environment_note(survey, problem->requester);
    environment_note(survey, survey->linker->plan->executable);
    const struct call *call = problem->search ? problem->search->load->request.call : NULL;
    for (const struct python_frame *frame = call ? call->python_frame : NULL; frame;
         frame = frame->caller)
        if (path_in_packages(frame->file))
            environment_note(survey, frame->file);
    const char *active[] = {variable(survey, "VIRTUAL_ENV"), variable(survey, "CONDA_PREFIX")};
    for (size_t i = 0; i < COUNT_OF(active); i++)
        if (active[i] && active[i][0] == '/')
            strings_add(&survey->prefixes, active[i]);
    list_each(site, &survey->sites)
        places_add(survey, *site, "nvidia/*/lib */lib *.libs *_libs");
    list_each(prefix, &survey->prefixes)
        places_add(survey, *prefix, "lib lib64 targets/*-linux/lib " WHEELS_OF_PREFIX);
}

static void list_add(struct survey *survey, const char *list, const struct mapped *owner)
{
    string_list entries = strings_words(list, ":;");
    list_each(entry, &entries)
        place_push(survey, search_expand(survey->linker, *entry, owner), "", false);
    strings_free(&entries);
}

static void search_paths_add(struct survey *survey, const struct problem *problem)
{
    struct linker *linker = survey->linker;
    if (problem->search) {
        attempt_list attempts = search_attempts(linker, problem->search, true);
        list_each(attempt, &attempts)
            place_push(survey, parent_of(survey, attempt->path), "", false);
        list_free(&attempts);
    }
    list_each(item, &linker->objects) {
        const struct mapped *object = *item;
        list_add(survey, object->linkage->rpath, object);
        list_add(survey, object->linkage->runpath, object);
        place_push(survey, object->origin, "", false);
    }
    const struct call *call = problem->search ? problem->search->load->request.call : NULL;
    list_add(survey, call ? call->library_path : NULL, linker->executable);
}

// Environment modules keep releases side by side: /apps/gcc/7.3.0/lib64, /apps/gcc/13.2.0/lib64.
static void library_path_neighbours_add(struct survey *survey)
{
    string_list entries = strings_words(survey->linker->plan->variables.library_path, ":;");
    list_each(entry, &entries) {
        const char *home = machine_home(survey->linker->machine);
        bool means_home = text_starts_with(*entry, "~/") || text_starts_with(*entry, "$HOME/") ||
                          text_starts_with(*entry, "${HOME}/");
        if (home && means_home)
            place_push(survey,
                       linker_keep(survey->linker, path_join(home, strchr(*entry, '/') + 1)), "",
                       false);
        const char *prefix = parent_of(survey, linker_keep(survey->linker, path_tidy(*entry)));
        if (text_starts_with(path_base(*entry), "lib") &&
            strpbrk(path_base(prefix), "0123456789") &&
            (isdigit((unsigned char)*path_base(prefix)) || strchr(path_base(prefix), '.')))
            places_add(survey, parent_of(survey, prefix), "*/lib64 */lib");
    }
    strings_free(&entries);
}

static void installations_add(struct survey *survey)
{
    static const char TOOLKIT[] = "lib64 lib extras/CUPTI/lib64 nvvm/lib64";
    static const char TARBALLS[] = "TensorRT*/lib cudnn*/lib";
    places_add(survey, "/",
               "usr/lib/wsl/lib .singularity.d/libs usr/local/nvidia/lib64 "
               "run/opengl-driver/lib usr/lib64-nvidia");
    places_add(survey, variable(survey, "CUDA_HOME"), TOOLKIT);
    places_add(survey, variable(survey, "CUDA_PATH"), TOOLKIT);
    places_add(survey, "/usr/local", "cuda*/lib64 cuda*/lib cuda*/extras/CUPTI/lib64 lib lib64");
    places_add(survey, "/opt", "*/lib64 */lib nvidia/hpc_sdk/*/*/*/lib64");
    places_add(survey, "/usr/local", TARBALLS);
    places_add(survey, machine_home(survey->linker->machine), TARBALLS);
    places_add(survey, survey->linker->plan->directory, TARBALLS);
    library_path_neighbours_add(survey);
}

static void other_environments_add(struct survey *survey)
{
    struct machine *machine = survey->linker->machine;
    const char *home = machine_home(machine);
    string_list roots = {0};
    list_each(prefix, &survey->prefixes) {
        const char *parent = parent_of(survey, *prefix);
        list_push(&roots,
                  text_equal(path_base(parent), "envs") ? parent_of(survey, parent) : *prefix);
        if (parent[1])
            places_add(survey, parent, "*/lib */" WHEELS_OF_PREFIX);
    }
    list_push(&roots, variable(survey, "MAMBA_ROOT_PREFIX"));
    list_push(&roots, parent_of(survey, parent_of(survey, variable(survey, "CONDA_EXE"))));
    if (home) {
        const char *conda = linker_keep(survey->linker, path_join(home, ".conda"));
        list_push(&roots, conda);
        const char *list = linker_keep(survey->linker, path_join(conda, "environments.txt"));
        list_each(prefix, machine_lines(machine, list))
            places_add(survey, *prefix, "lib " WHEELS_OF_PREFIX);
    }
    list_each(root, &roots)
        places_add(survey, *root, "lib envs/*/lib envs/*/" WHEELS_OF_PREFIX);
    static const char *const SPACK[] = {"opt/spack/*/*/lib*", "opt/spack/*/*/*/lib*"};
    for (size_t i = 0; i < COUNT_OF(SPACK); i++)
        place_push(survey, variable(survey, "SPACK_ROOT"), SPACK[i], true);
    // Last, because `conda clean` empties them.
    list_each(root, &roots)
        place_push(survey, *root, "pkgs/*/lib", true);
    string_list caches = strings_words(variable(survey, "CONDA_PKGS_DIRS"), ",");
    list_each(cache, &caches)
        place_push(survey, *cache, "*/lib", true);
    strings_free(&caches);
    list_free(&roots);
}

place_list places_for(struct linker *linker, const struct problem *problem)
{
    struct survey survey = {.linker = linker};
    beside_add(&survey, problem->requester);
    // What is unwanted beside a requester is a stranger to that requester's own installation.
    if (problem->kind == PROBLEM_UNWANTED && problem->requester)
        return survey.places;
    beside_add(&survey, problem->library);
    own_environments_add(&survey, problem);
    search_paths_add(&survey, problem);
    installations_add(&survey);
    other_environments_add(&survey);
    list_free(&survey.sites);
    list_free(&survey.prefixes);
    return survey.places;
}
