// What the loader reads from an object, whether the shim saw it mapped or we read its file.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analyzer/base/list.h"

// All zeros if unknown.
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t mtime_ns;
};

struct version_need {
    const char *file; // as in DT_NEEDED
    const char *version;
    bool weak;
};

struct linkage {
    const char *build_id; // in hex; this and the next three are NULL if absent
    const char *soname;
    const char *rpath;
    const char *runpath;
    uint64_t flags_1;
    string_list needed;
    LIST(struct version_need) version_needs;
    string_list versions; // defined, the first being the object's own name
};
