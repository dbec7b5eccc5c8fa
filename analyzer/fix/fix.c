#include "analyzer/fix/fix.h"

#include "analyzer/base/strings.h"

void fix_set(struct fix *fix, const char *name, const char *value)
{
    list_each(variable, &fix->env) {
        if (text_equal(variable->name, name)) {
            variable->value = value;
            return;
        }
    }
    list_push(&fix->env, (struct variable){name, value});
}

string_list fix_shell_lines(const struct fix *fix)
{
    string_list lines = strings_copy(&fix->commands);
    list_each(variable, &fix->env)
        list_push(&lines, variable->value ? text_format("export %s=%s", variable->name,
                                                        shell_quote(variable->value))
                                          : text_format("unset %s", variable->name));
    return lines;
}
