#include "analyzer/render/processes.h"

#include "analyzer/base/strings.h"

#define COMMAND_MAX_COLUMNS 120

char *process_command(const struct process *process)
{
    string_list words = {0};
    list_each(argument, &process->arguments)
        list_push(&words, shell_quote(*argument));
    char *line = strings_join(&words, " ");
    strings_free(&words);
    for (char *newline = line; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    if (strlen(line) > COMMAND_MAX_COLUMNS)
        memcpy(line + COMMAND_MAX_COLUMNS - strlen("..."), "...", sizeof "...");
    return line;
}

json_t *process_json(const struct process *process)
{
    json_t *variables = json_object();
    list_each(variable, &process->variables)
        json_object_set_new(variables, variable->name, json_text(variable->value));
    json_int_t code = process->ending_code;
    return json_pack("{so so so so so so so so so so sb}", "pid", json_count(process->pid),
                     "parent_pid", json_count(process->parent_pid), "host",
                     json_text(process->host), "executable", json_text(process->executable),
                     "command", json_texts(&process->arguments), "directory",
                     json_text(process->directory), "glibc", json_text(process->glibc_version),
                     "environment", variables, "exit_status",
                     process->ending == ENDING_EXITED ? json_integer(code) : json_null(), "signal",
                     process->ending == ENDING_SIGNALLED ? json_integer(code) : json_null(),
                     "forked", process->forked);
}
