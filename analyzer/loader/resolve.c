#include "analyzer/loader/resolve.h"

#include <dlfcn.h>

#include "analyzer/base/path.h"
#include "analyzer/base/strings.h"

const struct search *mapped_need(const struct mapped *object, const char *name)
{
    for (size_t i = 0; i < object->needs.count; i++)
        if (text_equal(object->linkage->needed.items[i], name))
            return object->needs.items[i];
    return NULL;
}

// A version need names a file, which patchelf may have taken out of the object's own list.
static const struct search *provider_of(const struct linker *linker, const struct mapped *object,
                                        const char *file)
{
    const struct search *search = mapped_need(object, file);
    const struct mapped *loaded = search ? NULL : linker_find(linker, object->namespace, file);
    return loaded ? loaded->search : search;
}

// From a file that defines no versions at all, ld.so accepts any with a warning.
static bool lacks_version(const struct mapped *provider, const char *version)
{
    return provider->linkage->versions.count &&
           !strings_contain(&provider->linkage->versions, version);
}

void resolve_versions(struct linker *linker, struct load *load)
{
    list_each(item, &load->added) {
        const struct mapped *object = *item;
        list_each(need, &object->linkage->version_needs) {
            const struct search *search = provider_of(linker, object, need->file);
            if (need->weak || !search || !search->result ||
                !lacks_version(search->result, need->version))
                continue;
            list_push(&load->problems, (struct problem){.kind = PROBLEM_VERSION,
                                                        .name = need->file,
                                                        .requester = object->path,
                                                        .library = search->result->path,
                                                        .version = need->version,
                                                        .search = search});
        }
    }
}

const struct symbols *mapped_symbols(const struct linker *linker, const struct mapped *object)
{
    return object->elf ? machine_symbols(linker->machine, object->file) : NULL;
}

static void scope_add(mapped_list *scope, const mapped_list *objects, int namespace)
{
    size_t earlier = scope->count;
    list_each(object, objects) {
        bool wanted = namespace == (*object)->namespace || !(*object)->search->requester;
        for (size_t i = 0; wanted && i < earlier; i++)
            wanted = scope->items[i] != *object;
        if (wanted)
            list_push(scope, *object);
    }
}

mapped_list resolve_scope(const struct linker *linker, const struct load *load)
{
    mapped_list scope = {0};
    mapped_list global = {0};
    int namespace = load->request.namespace;
    list_each(object, &linker->global)
        if ((*object)->namespace == namespace)
            list_push(&global, *object);
    bool local_first = load->request.flags & RTLD_DEEPBIND;
    scope_add(&scope, local_first ? &load->scope : &global, namespace);
    scope_add(&scope, local_first ? &global : &load->scope, namespace);
    list_free(&global);
    return scope;
}

struct lookup {
    struct linker *linker;
    struct load *load;
    mapped_list scope;
    LIST(const struct symbols *) tables; // in step with `scope`
};

static bool resolves(const struct lookup *lookup, const struct mapped *object,
                     const struct symbol *import, const struct search *expected)
{
    const struct glibc *glibc = lookup->linker->glibc;
    for (size_t i = 0; i < lookup->tables.count; i++) {
        const struct mapped *candidate = lookup->scope.items[i];
        bool is_expected = expected && expected->result == candidate;
        if (candidate == object || !symbols_match(lookup->tables.items[i], import)) {
            if (is_expected && glibc && glibc->pins_versioned_symbols)
                return false;
            continue;
        }
        return !is_expected || lookup->tables.items[i]->is_versioned || !glibc ||
               !glibc->asserts_versions;
    }
    return import->flags & SYMBOL_WEAK;
}

static bool version_is_reported(const struct load *load, const struct mapped *object,
                                const char *version)
{
    list_each(problem, &load->problems)
        if (problem->kind == PROBLEM_VERSION && problem->requester == object->path &&
            text_equal(problem->version, version))
            return true;
    return false;
}

static void imports_resolve(struct lookup *lookup, const struct mapped *object, bool lazy)
{
    const struct symbols *symbols = mapped_symbols(lookup->linker, object);
    if (!symbols)
        return;
    bool binds_now = object->elf->binds_now || lookup->linker->plan->binds_now ||
                     lookup->load->request.flags & RTLD_NOW;
    list_each(item, &symbols->imports) {
        const struct symbol *import = *item;
        if (lazy != (import->flags & SYMBOL_LAZY && !binds_now))
            continue;
        const struct search *expected =
            import->file ? provider_of(lookup->linker, object, import->file) : NULL;
        if (resolves(lookup, object, import, expected) ||
            version_is_reported(lookup->load, object, import->version))
            continue;
        list_push(&lookup->load->problems,
                  (struct problem){.kind = PROBLEM_SYMBOL,
                                   .name = import->file,
                                   .requester = object->path,
                                   .library =
                                       expected && expected->result ? expected->result->path : NULL,
                                   .version = import->version,
                                   .symbol = import->name,
                                   .search = expected});
    }
}

void resolve_symbols(struct linker *linker, struct load *load, bool lazy)
{
    // Any symbol might be in an object that is missing or unknown.
    list_each(search, &load->searches)
        if (!(*search)->result && (*search)->rule != RULE_PRELOAD)
            return;
    if (!load->added.count || !load->scope.count)
        return;
    struct lookup lookup = {linker, load, resolve_scope(linker, load), {0}};
    bool known = true;
    list_each(object, &lookup.scope) {
        static uint32_t empty_bucket;
        static const struct symbols NONE = {.buckets = &empty_bucket};
        const struct symbols *symbols = (*object)->file ? mapped_symbols(linker, *object) : &NONE;
        known &= symbols != NULL;
        list_push(&lookup.tables, symbols);
    }
    for (size_t i = 0; known && i < load->added.count; i++)
        imports_resolve(&lookup, load->added.items[i], lazy);
    list_free(&lookup.tables);
    list_free(&lookup.scope);
}

void resolve_lookup(struct linker *linker, struct load *load, const struct mapped *object)
{
    struct symbol reference = symbol_reference(load->request.symbol, NULL);
    list_each(member, &load->scope) {
        const struct symbols *symbols = mapped_symbols(linker, *member);
        load->succeeded |= symbols && symbols_match(symbols, &reference);
    }
    if (!load->succeeded)
        list_push(&load->problems, (struct problem){.kind = PROBLEM_SYMBOL,
                                                    .name = path_base(object->search->name),
                                                    .requester = load->request.requester,
                                                    .library = object->path,
                                                    .symbol = load->request.symbol,
                                                    .search = object->search});
}
