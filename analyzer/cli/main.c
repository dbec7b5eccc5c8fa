// gputrace: picks the subcommand.
#include <errno.h>

#include "analyzer/base/text.h"
#include "analyzer/cli/command.h"
#include "analyzer/render/terminal.h"

extern const struct command RUN_COMMAND;
extern const struct command REPORT_COMMAND;
extern const struct command LIBS_COMMAND;
extern const struct command WHY_COMMAND;
extern const struct command CHECK_COMMAND;
extern const struct command PACK_COMMAND;
extern const struct command EXPORT_COMMAND;
extern const struct command KERNELS_COMMAND;
extern const struct command STEPS_COMMAND;
extern const struct command MEMORY_COMMAND;
extern const struct command DIFF_COMMAND;
extern const struct command TOP_COMMAND;
extern const struct command CAPTURE_COMMAND;
extern const struct command JUPYTER_COMMAND;
extern const struct command EXPLAIN_COMMAND;

static const struct command *const COMMANDS[] = {
    &RUN_COMMAND,     &REPORT_COMMAND,  &LIBS_COMMAND,   &WHY_COMMAND,  &CHECK_COMMAND,
    &KERNELS_COMMAND, &STEPS_COMMAND,   &MEMORY_COMMAND, &DIFF_COMMAND, &TOP_COMMAND,
    &CAPTURE_COMMAND, &JUPYTER_COMMAND, &EXPORT_COMMAND, &PACK_COMMAND, &EXPLAIN_COMMAND,
};

static void usage_print(FILE *out)
{
    fputs("usage: gputrace COMMAND [OPTION]...\n\n"
          "Explains which libraries a program loaded and which CUDA kernels it ran.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        terminal_line(out, "  %-9s %s", COMMANDS[i]->name, COMMANDS[i]->summary);
    fputs("\n`gputrace COMMAND --help` describes one command.\n", out);
}

static const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (text_equal(COMMANDS[i]->name, name))
            return COMMANDS[i];
    command_fail("there is no command `%s`; see `gputrace --help`", name);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        usage_print(stderr);
        return EXIT_UNUSABLE;
    }
    if (text_equal(argv[1], "--version")) {
        puts("gputrace " GPUTRACE_VERSION);
        return EXIT_OK;
    }
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help")) {
        if (argc > 2)
            fputs(command_find(argv[2])->help, stdout);
        else
            usage_print(stdout);
        return EXIT_OK;
    }
    const struct command *command = command_find(argv[1]);
    return command->run(command, argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        command_fail("cannot write the output: %s", strerror(errno));
    return status;
}
