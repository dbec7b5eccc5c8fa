// Fixes for a Jupyter kernel, which takes its variables from kernel.json and not from a shell.
#pragma once

#include "analyzer/fix/fix.h"
#include "analyzer/model/recording.h"

// The kernel.json that started the trace's last command, or words for it where its path is not
// known. NULL if that command was not a kernel.
const char *notebook_kernel_file(const struct recording *recording);
// The fix's commands, and then what to put in its kernel_file.
string_list notebook_fix_lines(const struct fix *fix);
