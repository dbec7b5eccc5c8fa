// A run stops at its first error, so its own loads are too few to find the next error or to check
// a fix. This extends a plan with what the program would have loaded later.
#pragma once

#include "analyzer/loader/linker.h"

// Adds the libraries of the packages that were being imported when `failed` was made, and the
// library of their environment that needs the newest of each version that `failed` lacks.
void plan_look_ahead(struct plan *plan, const struct load *failed);
// Adds a package's extension modules, and then with `all` its other libraries.
void plan_add_package(struct plan *plan, const char *package, enum request_origin origin, bool all);
