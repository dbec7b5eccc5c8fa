// gputrace why
#include "analyzer/render/loading/why.h"
#include "analyzer/cli/support/command.h"
#include "analyzer/cli/support/why_kernel.h"
#include "analyzer/loader/follow.h"
#include "analyzer/render/json.h"
#include "analyzer/render/terminal.h"
#include "analyzer/views/processes.h"

typedef LIST(struct linker *) linker_list;

static bool answers_print(const struct recording *recording, const char *kind, json_t *answers,
                          bool as_json, void (*print)(FILE *out, json_t *answers))
{
    if (!json_array_size(answers))
        return false;
    if (as_json) {
        json_print(stdout,
                   json_pack("{so so}", "trace", json_text(recording->trace.path), kind, answers));
    } else {
        terminal_line(stdout, "Trace %s%s", recording->trace.path, run_label(recording));
        print(stdout, answers);
    }
    return true;
}

static bool library_answer(const struct recording *recording, const linker_list *linkers,
                           const char *name, enum why_match match, bool as_json)
{
    json_t *answers = json_array();
    LIST(json_t *) under_fix = {0};
    list_each(linker, linkers) {
        size_t known = json_array_size(answers);
        why_library(answers, *linker, name, match);
        const struct run *run = recording_run_of(recording, (*linker)->plan->process);
        bool is_labelled = !as_json && run && run->repeats;
        for (; is_labelled && known < json_array_size(answers); known++)
            list_push(&under_fix, json_array_get(answers, known));
    }
    // Only now, for equal answers are given once.
    list_each(answer, &under_fix)
        json_object_set_new(*answer, "is_under_fix", json_true());
    list_free(&under_fix);
    return answers_print(recording, "searches", answers, as_json, why_library_print);
}

static bool symbol_answer(const struct recording *recording, const linker_list *linkers,
                          const char *name, bool as_json)
{
    json_t *answers = json_array();
    list_each(linker, linkers)
        why_symbol(answers, *linker, name);
    return answers_print(recording, "symbols", answers, as_json, why_symbol_print);
}

static int why_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {{"json", no_argument, NULL, 'j'}, RUN_OPTION, {0}};
    bool as_json = false;
    while (command_option(command, argc, argv, "", OPTIONS) != -1)
        as_json = true;
    if (optind == argc || !*argv[optind])
        command_fail("why needs the name of a library, a symbol or a kernel");
    const char *name = argv[optind++];
    static struct recording recording;
    command_open_trace(command, argc, argv, &recording);
    static linker_list linkers;
    list_each(process, &recording.processes)
        if (process_loads_anything(*process))
            list_push(&linkers, linker_follow(*process));
    if (library_answer(&recording, &linkers, name, WHY_EXACT, as_json) ||
        // A kernel's host stub is a symbol of the same name.
        (recording_has_kernel(&recording, name) && why_kernel(&recording, name, as_json)) ||
        symbol_answer(&recording, &linkers, name, as_json) ||
        library_answer(&recording, &linkers, name, WHY_LOOSE, as_json) ||
        why_kernel(&recording, name, as_json))
        return EXIT_OK;
    command_fail("%s has no library, symbol or kernel called `%s`; `gputrace libs` and `gputrace "
                 "kernels` list them",
                 recording.trace.path, name);
}

const struct command WHY_COMMAND = {
    "why", "say why a library, a symbol or a kernel came from the file that it did",
    "usage: gputrace why [--json] NAME [TRACE]\n\n"
    "For a library (libstdc++.so.6, cudnn): every stage of the search, in order, with what was "
    "found or skipped. For a symbol, mangled or not, or a symbol version: who defines it, and "
    "where each use was bound. For a kernel: the file that holds its code, and who launched "
    "it. For `waits`, or a line such as train.py:41: the stacks that waited for the "
    "GPU.\n\n" RUN_HELP "  --json         print JSON\n",
    why_run};
