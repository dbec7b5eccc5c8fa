// What a process was about to execute. If the loader refuses that program, no code of ours runs
// in it, and this is all that is known of it.
#pragma once

#include <sys/types.h>

void starts_init(void);
// For a child that has failed. Needs the journal's lock.
void starts_record_child(pid_t pid);
