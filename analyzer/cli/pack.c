// gputrace pack
#include <sys/stat.h>

#include "analyzer/base/text.h"
#include "analyzer/cli/support/command.h"
#include "analyzer/cli/support/packing.h"
#include "analyzer/cli/support/sealing.h"
#include "analyzer/render/output.h"
#include "analyzer/render/terminal.h"
#include "analyzer/trace/packed.h"

static void pack_write(const char *path, const struct recording *recording, bool redacts)
{
    list_each(machine, &recording->machines)
        if ((*machine)->runs.count && !(*machine)->is_here && !(*machine)->is_sealed)
            terminal_line(stderr,
                          "gputrace: the files of %s are not this system's, so they stay unknown: "
                          "pack there to include them",
                          (*machine)->host);
    struct error err = {0};
    if (!redacts)
        umask(S_IRWXG | S_IRWXO); // as private as the directory that it is made from
    // A redacted pack holds less, so it does not replace another.
    const struct output *output =
        redacts ? output_open(path, &err) : output_open_unguarded(path, &err);
    if (output)
        packing_write(output->stream, recording, redacts ? packing_redaction(recording) : NULL);
    if (!output || !outputs_commit(&err))
        command_fail("%s", err.message);
    if (output->partial)
        terminal_line(stdout, "Packed %s into %s (%s%s)", recording->trace.path, path,
                      figure_bytes(output->size).text, redacts ? ", redacted" : "");
}

static int pack_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {
        {"output", required_argument, NULL, 'o'}, {"redact", no_argument, NULL, 'r'}, {0}};
    const char *output = NULL;
    bool redacts = false;
    for (int option; (option = command_option(command, argc, argv, "o:", OPTIONS)) != -1;) {
        if (option == 'r')
            redacts = true;
        else
            output = optarg;
    }
    if (!output || !*output)
        command_fail("pack needs -o FILE; see `gputrace pack --help`");
    struct stat existing;
    if (stat(output, &existing) == 0 && !packed_is(output) &&
        (existing.st_size || !S_ISREG(existing.st_mode)))
        command_fail("%s exists and is no packed trace, so it is left alone; choose another name",
                     output);
    static struct recording recording;
    command_open_trace(command, argc, argv, &recording);
    sealing_ask_everything(&recording);
    pack_write(output, &recording, redacts);
    return EXIT_OK;
}

const struct command PACK_COMMAND = {
    "pack", "seal a trace into one file that reads the same on any machine",
    "usage: gputrace pack [--redact] -o FILE [TRACE]\n\n"
    "Stores the trace with what the analysis needs to know of this machine's files: their paths,\n"
    "versions, symbols and packages, but not their content. Run it where the trace was recorded.\n"
    "Every command that takes a TRACE takes the packed file.\n\n"
    "  -o, --output FILE  the file to write; only an earlier packed trace is overwritten\n"
    "  --redact           hide home directories, user and host names, and commands' arguments\n",
    pack_run};
