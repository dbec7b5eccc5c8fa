// Where one ld.so looks on one machine, apart from what programs and variables tell it.
#pragma once

#include "analyzer/system/machine.h"

struct glibc {
    const char *interpreter;
    const char *version; // "2.36"; "" if it is not glibc's loader
    const char *lib;     // $LIB
    const char *platform;
    string_list default_directories;
    string_list subdirectories;  // for this CPU, best first
    bool pins_versioned_symbols; // to the file named with the version, as before 2.30
    bool asserts_versions;       // it aborts if that file has no versions at all
};

// NULL if unknown.
const struct glibc *machine_glibc(struct machine *machine, const char *interpreter);
// Those of `glibc->subdirectories` that exist in `directory`.
const string_list *machine_subdirectories(struct machine *machine, const struct glibc *glibc,
                                          const char *directory);
// The file that ld.so.cache gives this loader for `name`, or NULL.
const char *machine_cached(struct machine *machine, const struct glibc *glibc, const char *name);
