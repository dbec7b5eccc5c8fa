#include "analyzer/cli/command.h"

#include "analyzer/base/text.h"
#include "analyzer/render/terminal.h"

void command_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    terminal_line(stderr, "gputrace: %s", message);
    exit(EXIT_UNUSABLE);
}

int command_option(const struct command *command, int argc, char **argv, const char *letters,
                   const struct option *options)
{
    bool in_order = letters[0] == '+';
    char *all_letters = text_format("%s:%s", in_order ? "+" : "", letters + in_order);
    int option = getopt_long(argc, argv, all_letters, options, NULL);
    free(all_letters);
    if (option != '?' && option != ':')
        return option;
    const char *word = argv[optind - 1];
    if (option == ':')
        command_fail("%s needs a value; see `gputrace %s --help`", word, command->name);
    if (text_equal(word, "--help") || text_equal(word, "-h")) {
        fputs(command->help, stdout);
        exit(EXIT_OK);
    }
    if (!text_starts_with(word, "--"))
        word = text_format("-%c", optopt);
    command_fail("%s has no option %s; see `gputrace %s --help`", command->name, word,
                 command->name);
}

void command_open_trace(const struct command *command, int argc, char **argv,
                        struct recording *recording)
{
    if (argc - optind > 1)
        command_fail("%s takes one trace, but got `%s` and `%s`", command->name, argv[optind],
                     argv[optind + 1]);
    struct error err = {0};
    if (!recording_open(optind < argc ? argv[optind] : NULL, recording, &err))
        command_fail("%s", err.message);
}
