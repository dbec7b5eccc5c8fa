// Turning one name into an object of the link map: for linker.c only.
#pragma once

#include "analyzer/loader/linker.h"

// `seen` is the object that the real loader gave for it, if that is known.
struct search *mapping_search(struct linker *linker, struct load *load, const char *name,
                              const struct mapped *requester, const struct object *seen);
// Maps the executable or the interpreter, which the kernel chose. `path` is NULL for a program
// that needs only libc.
struct mapped *mapping_by_kernel(struct linker *linker, struct load *load, const char *path,
                                 unsigned flag);
