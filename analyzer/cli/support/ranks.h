// What `gputrace run` does about launchers. Inside one, there is a `run` for each rank: they share
// a trace, the last on each host seals it, and one of them reports.
#pragma once

#include "analyzer/base/list.h"
#include "format/job_step.h"

// False unless a launcher started us as one of several ranks.
bool ranks_find(struct job_step *step);
// Whether `trace` holds nothing but what other ranks of this start have written.
bool ranks_may_share(const struct job_step *step, const char *trace, bool was_empty);
// For when this rank's command has ended. The first rank to fail reports, or else the last to end.
void ranks_conclude(const struct job_step *step, const char *trace, bool failed);

// `argv`, with the options that make Open MPI's mpirun pass our variables to other hosts.
char **ranks_command_line(char **argv, const char *program);
