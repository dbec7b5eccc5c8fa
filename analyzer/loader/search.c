#include "analyzer/loader/search.h"

#include <ctype.h>
#include <elf.h>

#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"
#include "analyzer/system/files.h"

struct walk {
    struct linker *linker;
    const struct search *search;
    bool whole;
    bool ended;
    attempt_list attempts;
};

// The length of $NAME or ${NAME} at `text`, or 0.
static size_t token_length(const char *text, const char *name)
{
    bool braced = text[1] == '{';
    if (!text_starts_with(text + 1 + braced, name))
        return 0;
    char next = text[1 + braced + strlen(name)];
    if (braced)
        return next == '}' ? strlen(name) + 3 : 0;
    return isalnum((unsigned char)next) || next == '_' ? 0 : strlen(name) + 1;
}

const char *search_expand(struct linker *linker, const char *text, const struct mapped *object)
{
    if (!strchr(text, '$'))
        return text;
    const struct glibc *glibc = linker->glibc;
    const struct variable tokens[] = {{"ORIGIN", object ? object->origin : NULL},
                                      {"LIB", glibc ? glibc->lib : NULL},
                                      {"PLATFORM", glibc ? glibc->platform : NULL}};
    struct buffer out = {0};
    while (*text) {
        size_t length = 0;
        for (size_t i = 0; *text == '$' && !length && i < COUNT_OF(tokens); i++)
            if (tokens[i].value && (length = token_length(text, tokens[i].name)))
                buffer_append(&out, tokens[i].value, strlen(tokens[i].value));
        if (!length)
            buffer_append(&out, text, ++length);
        text += length;
    }
    char *expanded = text_copy((const char *)out.data, out.size);
    free(out.data);
    return linker_keep(linker, expanded);
}

static enum verdict verdict_of(struct machine *machine, const char *path)
{
    const struct file_facts *file = machine_file(machine, path);
    if (file->exists == ANSWER_UNKNOWN)
        return VERDICT_UNKNOWN;
    if (file->error)
        return file->link || file->exists == ANSWER_YES ? VERDICT_SKIPPED : VERDICT_ABSENT;
    const struct elf_file *elf = machine_elf(machine, path);
    if (!elf)
        return VERDICT_UNKNOWN;
    if (elf->state == ELF_OTHER_CLASS || elf->state == ELF_OTHER_CPU)
        return VERDICT_SKIPPED;
    return elf->state == ELF_SOUND && elf->is_dynamic && !elf->is_program ? VERDICT_USABLE
                                                                          : VERDICT_DAMAGED;
}

static void file_try(struct walk *walk, struct attempt attempt)
{
    if (walk->ended)
        return;
    if (attempt.path && !attempt.file)
        attempt.file = attempt.path;
    if (attempt.path)
        attempt.verdict = verdict_of(walk->linker->machine, attempt.file);
    list_push(&walk->attempts, attempt);
    walk->ended = !walk->whole && attempt.verdict >= VERDICT_DAMAGED;
}

static bool proposed_links_try(struct walk *walk, struct attempt attempt, const char *directory)
{
    const struct conditions *conditions = &walk->linker->conditions;
    if (!conditions->link_directory || !text_starts_with(directory, conditions->link_directory))
        return false;
    if (!text_equal(linker_keep(walk->linker, path_tidy(directory)), conditions->link_directory))
        return true;
    list_each(link, &conditions->links) {
        if (!text_equal(link->name, walk->search->name))
            continue;
        attempt.path = linker_keep(walk->linker, path_join(conditions->link_directory, link->name));
        attempt.file = link->target;
        file_try(walk, attempt);
    }
    return true;
}

static void directory_try(struct walk *walk, struct attempt attempt, const char *directory)
{
    struct linker *linker = walk->linker;
    if (walk->ended || proposed_links_try(walk, attempt, directory))
        return;
    const char *name = walk->search->name;
    if (linker->glibc) {
        const string_list *names =
            machine_subdirectories(linker->machine, linker->glibc, directory);
        list_each(subdirectory, names) {
            attempt.path =
                linker_keep(linker, text_format("%s/%s/%s", directory, *subdirectory, name));
            file_try(walk, attempt);
        }
    }
    attempt.path = linker_keep(linker, path_join(directory, name));
    file_try(walk, attempt);
}

// An empty entry is the working directory, and a relative one starts from there.
static void list_try(struct walk *walk, enum rule rule, const struct mapped *owner,
                     const char *list)
{
    struct linker *linker = walk->linker;
    if (walk->ended)
        return;
    string_list entries = strings_split(list, rule == RULE_LIBRARY_PATH ? ":;" : ":");
    struct attempt attempt = {.rule = rule, .owner = rule == RULE_LIBRARY_PATH ? NULL : owner};
    list_each(entry, &entries) {
        attempt.entry = linker_keep(linker, (char *)*entry);
        attempt.position++;
        char *directory =
            path_join(walk->search->load->request.directory, search_expand(linker, *entry, owner));
        directory_try(walk, attempt, directory);
        free(directory);
    }
    list_free(&entries);
}

// A RUNPATH cancels its own object's RPATH, and for that object's needs every other RPATH too.
static void rpaths_try(struct walk *walk)
{
    const struct mapped *executable = walk->linker->executable;
    const struct mapped *object = walk->search->requester;
    if (object->linkage->runpath)
        return;
    for (; object && object != executable; object = object->parent)
        if (!object->linkage->runpath)
            list_try(walk, RULE_RPATH, object, object->linkage->rpath);
    if (!executable->linkage->runpath)
        list_try(walk, RULE_RPATH, executable, executable->linkage->rpath);
}

static void system_try(struct walk *walk)
{
    const struct glibc *glibc = walk->linker->glibc;
    if (walk->ended)
        return;
    if (!glibc) {
        file_try(walk, (struct attempt){.rule = RULE_CACHE, .verdict = VERDICT_UNKNOWN});
        return;
    }
    bool no_defaults = walk->search->requester->linkage->flags_1 & DF_1_NODEFLIB;
    const char *cached = machine_cached(walk->linker->machine, glibc, walk->search->name);
    list_each(directory, &glibc->default_directories)
        if (no_defaults && cached && path_is_within(cached, *directory))
            cached = NULL;
    file_try(walk, (struct attempt){.rule = RULE_CACHE, .path = cached});
    list_each(directory, &glibc->default_directories)
        if (!no_defaults)
            directory_try(walk, (struct attempt){.rule = RULE_DEFAULT, .entry = *directory},
                          *directory);
}

attempt_list search_attempts(struct linker *linker, const struct search *search, bool whole)
{
    struct walk walk = {.linker = linker, .search = search, .whole = whole};
    const struct mapped *requester = search->requester;
    if (!requester || strchr(search->name, '/')) {
        const char *path = search_expand(linker, search->name, requester);
        path = linker_keep(linker, path_join(search->load->request.directory, path));
        struct attempt attempt = {.rule = RULE_PATH, .path = path};
        list_each(link, &linker->conditions.links)
            if (path_is_within(path, linker->conditions.link_directory) &&
                text_equal(path_base(path), link->name))
                attempt.file = link->target;
        file_try(&walk, attempt);
        return walk.attempts;
    }
    rpaths_try(&walk);
    list_try(&walk, RULE_LIBRARY_PATH, linker->executable,
             linker->conditions.variables.library_path);
    list_try(&walk, RULE_RUNPATH, requester, requester->linkage->runpath);
    system_try(&walk);
    return walk.attempts;
}

static const char *cpu_name(unsigned cpu)
{
    switch (cpu) {
    case EM_X86_64:
        return "x86-64";
    case EM_AARCH64:
        return "64-bit Arm";
    case EM_PPC64:
        return "POWER";
    case EM_RISCV:
        return "RISC-V";
    default:
        return "another CPU";
    }
}

char *search_fault(struct machine *machine, const char *file)
{
    static const char *const FAULTS[ELF_STATE_COUNT] = {
        [ELF_EMPTY] = "is empty",
        [ELF_LFS_POINTER] = "is a Git LFS pointer, not the library itself",
        [ELF_LINKER_SCRIPT] = "is a script for the linker, not a library",
        [ELF_NOT_ELF] = "is not an ELF file",
        [ELF_CUT_SHORT] = "is cut short",
        [ELF_MALFORMED] = "has an ELF header that the loader rejects",
        [ELF_OTHER_CLASS] = "is a 32-bit file"};
    const struct file_facts *facts = machine_file(machine, file);
    if (facts->exists == ANSWER_NO && facts->link)
        return text_format("is a dangling link to %s", facts->link);
    if (facts->error)
        return text_format("cannot be read (%s)", strerror(facts->error));
    if (facts->is_directory)
        return text_format("is a directory");
    const struct elf_file *elf = machine_elf(machine, file);
    if (!elf)
        return text_format("is damaged");
    if (elf->state == ELF_OTHER_CPU)
        return text_format("was built for %s", cpu_name(elf->cpu));
    if (elf->state == ELF_SOUND)
        return text_format(elf->is_program ? "is a program, not a library" : "cannot be loaded");
    return text_format("%s", FAULTS[elf->state]);
}

char *attempt_place(struct machine *machine, const struct attempt *attempt)
{
    switch (attempt->rule) {
    case RULE_RPATH:
    case RULE_RUNPATH:
        return text_format("the %s of %s", attempt->rule == RULE_RPATH ? "RPATH" : "RUNPATH",
                           machine_tidy(machine, attempt->owner->path));
    case RULE_LIBRARY_PATH:
        return text_format("entry %u of LD_LIBRARY_PATH", attempt->position);
    case RULE_CACHE:
        return text_format("ld.so.cache");
    case RULE_DEFAULT:
        return text_format("a default directory");
    default:
        return text_format("the path given");
    }
}
