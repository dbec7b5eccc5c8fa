#include "analyzer/cli/support/shim.h"

#include <errno.h>
#include <unistd.h>

#include "analyzer/base/path.h"
#include "analyzer/cli/support/command.h"

char *shim_find(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        command_fail("cannot find where gputrace itself is: /proc/self/exe: %s", strerror(errno));
    char *directory = path_directory(self);
    char *shim = path_join(directory, SHIM_NAME);
    if (access(shim, R_OK) != 0) {
        char *installed = path_join(directory, "../lib/" SHIM_NAME);
        free(shim);
        shim = path_tidy(installed);
        free(installed);
    }
    if (access(shim, R_OK) != 0)
        command_fail("there is no " SHIM_NAME " beside %s, nor at %s", self, shim);
    if (strpbrk(shim, " :"))
        command_fail("LD_PRELOAD cannot name %s: move it to a path without a space or colon", shim);
    free(directory);
    free(self);
    return shim;
}
