// gputrace pack
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/text.h"
#include "analyzer/cli/command.h"
#include "analyzer/cli/sealing.h"
#include "analyzer/model/machines.h"
#include "analyzer/render/terminal.h"
#include "analyzer/trace/packed.h"
#include "format/files.h"

static bool files_add(FILE *out, const struct trace *trace, struct error *err)
{
    struct buffer content = {0};
    bool done = true;
    // A ring comes before its segments: events that a live job moves meanwhile are then in both.
    for (int rings = 1; rings >= 0; rings--) {
        list_each(file, &trace->files) {
            if (!done || text_ends_with(*file, SUFFIX_SEAL) ||
                text_ends_with(*file, SUFFIX_RING) != rings)
                continue;
            if (trace_read(trace, *file, &content, err))
                packed_add(out, *file, &content);
            else // a live job removes its ring and its oldest segments
                done = errno == ENOENT && !text_ends_with(*file, SUFFIX_JOURNAL);
        }
    }
    free(content.data);
    return done;
}

static void seals_add(FILE *out, const struct recording *recording)
{
    list_each(item, &recording->machines) {
        const struct machine *machine = *item;
        if (!machine->runs.count)
            continue;
        if (!machine->is_here && !machine->is_sealed) {
            terminal_line(stderr,
                          "gputrace: the files of %s are not this system's, so they stay unknown: "
                          "pack there to include them",
                          machine->host);
            continue;
        }
        char *name = machine_seal_name(machine);
        struct buffer content = machine_seal(machine);
        packed_add(out, name, &content);
        free(content.data);
        free(name);
    }
}

static void pack_write(const char *path, const struct recording *recording)
{
    char *partial = text_format("%s.XXXXXX", path);
    int fd = mkstemp(partial);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!out)
        command_fail("cannot create %s: %s", path, strerror(errno));
    struct error err = {0};
    packed_begin(out);
    seals_add(out, recording);
    bool complete = files_add(out, &recording->trace, &err);
    packed_end(out);
    uint64_t size = (uint64_t)ftello(out);
    bool written = !ferror(out);
    written &= fclose(out) == 0;
    if (complete && (!written || rename(partial, path) != 0))
        complete = error_set(&err, "cannot write %s: %s", path, strerror(errno));
    if (!complete) {
        unlink(partial);
        command_fail("%s", err.message);
    }
    terminal_line(stdout, "Packed %s into %s (%s)", recording->trace.path, path,
                  figure_bytes(size).text);
    free(partial);
}

static int pack_run(const struct command *command, int argc, char **argv)
{
    static const struct option OPTIONS[] = {{"output", required_argument, NULL, 'o'}, {0}};
    const char *output = NULL;
    while (command_option(command, argc, argv, "o:", OPTIONS) != -1)
        output = optarg;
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
    pack_write(output, &recording);
    return EXIT_OK;
}

const struct command PACK_COMMAND = {
    "pack", "seal a trace into one file that reads the same on any machine",
    "usage: gputrace pack -o FILE [TRACE]\n\n"
    "Stores the trace with what the analysis needs to know of this machine's files: their paths,\n"
    "versions, symbols and packages, but not their content. Run it where the trace was recorded.\n"
    "Every command that takes a TRACE takes the packed file.\n\n"
    "  -o, --output FILE  the file to write; only an earlier packed trace is overwritten\n",
    pack_run};
