#include "analyzer/render/loading/keep.h"

#include "analyzer/base/strings.h"
#include "analyzer/base/utf8.h"
#include "analyzer/render/findings.h"
#include "analyzer/render/terminal.h"

#define INDENT 4

// A Dockerfile expands `$` within double quotes, as a shell does.
static char *docker_quote(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++) {
        if (strchr("\"\\$", *text))
            buffer_append(&out, "\\", 1);
        buffer_append(&out, text, 1);
    }
    char *escaped = text_copy((const char *)out.data, out.size);
    free(out.data);
    return escaped;
}

void keep_print(FILE *out, const struct fix *fix)
{
    terminal_line(out, "  in a shell, or in a batch script after its `module load` lines:");
    fix_print_lines(out, fix, INDENT);
    terminal_line(out, "  if a conda environment is active, from its next activation:");
    list_each(command, &fix->commands)
        terminal_unbroken(out, "%*s%s", INDENT, "", *command);
    list_each(variable, &fix->env)
        terminal_unbroken(out, "%*sconda env config vars set %s=%s", INDENT, "", variable->name,
                          shell_quote(variable->value ? variable->value : ""));
    // ENV has no way to spell other bytes.
    list_each(variable, &fix->env)
        if (variable->value && !utf8_is_plain(variable->value))
            return;
    terminal_line(out, "  in a Dockerfile:");
    if (fix->commands.count)
        terminal_unbroken(out, "%*sRUN %s", INDENT, "", strings_join(&fix->commands, " && "));
    list_each(variable, &fix->env)
        terminal_unbroken(out, "%*sENV %s=\"%s\"", INDENT, "", variable->name,
                          docker_quote(variable->value ? variable->value : ""));
}
