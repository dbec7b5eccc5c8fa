#include "analyzer/model/process.h"

#include <sys/wait.h>

#include "analyzer/base/text.h"

const char *process_variable(const struct process *process, const char *name)
{
    list_each(variable, &process->variables)
        if (text_equal(variable->name, name))
            return variable->value;
    return NULL;
}

void process_set_wait_status(struct process *process, int wait_status)
{
    bool signalled = WIFSIGNALED(wait_status);
    process->ending = signalled ? ENDING_SIGNALLED : ENDING_EXITED;
    process->ending_code = signalled ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
