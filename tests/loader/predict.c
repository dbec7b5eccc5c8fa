// predict PROGRAM [FLAGS CALLER NAME]...
// Prints what the model expects of that start and those dlopen calls, as observe.c prints what
// the real loader did. The loader's variables are in PREDICT_LIBRARY_PATH and PREDICT_PRELOAD.
#include <stdio.h>
#include <unistd.h>

#include "analyzer/base/path.h"
#include "analyzer/base/text.h"
#include "analyzer/loader/resolve.h"

static void bindings_print(const struct linker *linker, const struct load *load,
                           const struct mapped *object)
{
    mapped_list scope = resolve_scope(linker, load);
    list_each(import, &mapped_symbols(linker, object)->imports) {
        if (!text_starts_with((*import)->name, "sym") || (*import)->flags & SYMBOL_LAZY)
            continue;
        const char *provider = NULL;
        list_each(candidate, &scope)
            if (!provider && symbols_match(mapped_symbols(linker, *candidate), *import))
                provider = (*candidate)->path;
        printf("bound %s %s %s\n", (*import)->name, object->path, provider ? provider : "/");
    }
    list_free(&scope);
}

static void load_print(const struct linker *linker, const struct load *load)
{
    puts(load->succeeded ? "loaded" : "failed");
    list_each(problem, &load->problems) {
        const char *lacking = problem->symbol ? problem->symbol : problem->version;
        printf("problem %s\n", lacking ? lacking : path_base(problem->name));
    }
    list_each(object, &load->added) {
        if (load->succeeded && (*object)->search->requester) {
            printf("object %s\n", (*object)->path);
            bindings_print(linker, load, *object);
        }
    }
}

int main(int argc, char **argv)
{
    struct loader_variables variables = {getenv("PREDICT_LIBRARY_PATH"), getenv("PREDICT_PRELOAD")};
    struct plan *plan = plan_new(machine_here(), argv[1], getcwd(NULL, 0), variables);
    for (int i = 2; i + 2 < argc; i += 3)
        list_push(&plan->requests, (struct request){.kind = REQUEST_OPEN,
                                                    .flags = (int)strtol(argv[i], NULL, 10),
                                                    .requester = *argv[i + 1] ? argv[i + 1] : NULL,
                                                    .name = argv[i + 2],
                                                    .directory = plan->directory});
    struct linker *linker = linker_new(plan, (struct conditions){.variables = plan->variables});
    while (linker->loads.count < plan->requests.count)
        load_print(linker, linker_step(linker));
    linker_free(linker);
    return 0;
}
