// Python's packages and environments, as far as paths show them. Strings are newly allocated.
#pragma once

#include "analyzer/loader/linker.h"

// The site-packages or dist-packages directory that holds `path`, or NULL.
char *python_site(const char *path);
// The top package's directory; `path` itself for a module that is in no package.
char *python_package(struct machine *machine, const char *path);
// "numpy._core._multiarray_umath"
char *python_module(struct machine *machine, const char *path);
// Whether this load is an import of an extension module.
bool python_imports(const struct load *load);

// The conda or virtual environment that holds `path`, or NULL.
char *environment_of(struct machine *machine, const char *path);
bool environment_is_conda(struct machine *machine, const char *prefix);
