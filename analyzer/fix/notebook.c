#include "analyzer/fix/notebook.h"

#include <jansson.h>

#include "analyzer/base/strings.h"

const char *notebook_kernel_file(const struct recording *recording)
{
    const struct process *root = NULL;
    list_each(process, &recording->processes)
        if (!process_starter(*process))
            root = *process;
    if (!root)
        return NULL;
    const char *file = process_variable(root, "GPUTRACE_KERNEL");
    if (file && root->arguments.count > 1 && text_ends_with(root->arguments.items[1], "/launch.py"))
        return file;
    return strings_contain(&root->arguments, "ipykernel_launcher")
               ? "the kernel's kernel.json (`jupyter kernelspec list` finds it)"
               : NULL;
}

// Jupyter expands $NAME in a value, and reads $$ as one $. It cannot unset a variable; an empty one
// means the same to the loader.
static char *setting_format(const struct variable *variable, bool is_last)
{
    string_list parts = strings_split(variable->value, "$");
    char *value = strings_join(&parts, "$$");
    json_t *setting = json_pack("{ss}", variable->name, value);
    char *object = json_dumps(setting, 0);
    char *line =
        object
            ? text_format("  %.*s%s", (int)strlen(object) - 2, object + 1, is_last ? "" : ",")
            : text_format("  (JSON cannot hold %s=%s, which is not UTF-8)", variable->name, value);
    free(object);
    json_decref(setting);
    free(value);
    strings_free(&parts);
    return line;
}

string_list notebook_fix_lines(const struct fix *fix)
{
    string_list lines = strings_copy(&fix->commands);
    if (!fix->env.count)
        return lines;
    list_push(&lines, text_format("Put this in %s, and restart the kernel:", fix->kernel_file));
    list_push(&lines, "\"env\": {");
    for (size_t i = 0; i < fix->env.count; i++)
        list_push(&lines, setting_format(&fix->env.items[i], i + 1 == fix->env.count));
    list_push(&lines, "}");
    return lines;
}
