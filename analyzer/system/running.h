// A process that is running on this machine, as /proc shows it. Nothing of this is ever sealed.
#pragma once

#include "analyzer/base/error.h"
#include "analyzer/base/list.h"

struct running {
    const char *executable;
    const char *directory;
    string_list arguments;
    string_list environment; // NAME=value, as at its start
    string_list files;       // those with executable mappings, roughly in the order of loading
    string_list deleted;     // the same, for files that have been replaced or removed since
};

bool running_read(unsigned long pid, struct running *process, struct error *err);
