#include "analyzer/cli/support/look.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/base/clock.h"
#include "analyzer/base/path.h"
#include "analyzer/base/units.h"
#include "analyzer/cli/support/command.h"
#include "analyzer/model/selection.h"

static sigset_t held_signals;

int look_at(const struct recording *earlier,
            int (*look)(struct recording *recording, const void *context), const void *context)
{
    const char *path = earlier->trace.path;
    struct run_choice choice = {.all = !earlier->run_number};
    choice.command = choice.all ? NULL : earlier->processes.items[0]->run;
    analysis_begin();
    struct recording recording;
    struct error err = {0};
    // At its end, `run` moves a trace into a working directory that had to stay empty.
    if (!recording_open(path, choice, &recording, &err) &&
        (!choice.command ||
         !recording_open(path_base(path), choice, &recording, &(struct error){0})))
        command_fail("%s", err.message);
    int result = look(&recording, context);
    analysis_end();
    if (fflush(stdout) != 0 || ferror(stdout))
        command_fail("cannot write the output: %s", strerror(errno));
    return result;
}

void look_hold_signals(void)
{
    sigemptyset(&held_signals);
    sigaddset(&held_signals, SIGINT);
    sigaddset(&held_signals, SIGTERM);
    sigaddset(&held_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &held_signals, NULL);
}

int look_pause(uint64_t duration_ns)
{
    uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + duration_ns;
    for (uint64_t left_ns; (left_ns = excess(end_ns, clock_ns(CLOCK_MONOTONIC)));) {
        struct timespec left = {(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};
        int number = sigtimedwait(&held_signals, NULL, &left);
        if (number > 0)
            return number;
    }
    return 0;
}
