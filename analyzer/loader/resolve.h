// Whether mapped objects get the versions and symbols that they need: glibc's dl-version.c and
// dl-lookup.c.
#pragma once

#include "analyzer/loader/linker.h"
#include "analyzer/system/symbols.h"

// These add to the load's problems.
void resolve_versions(struct linker *linker, struct load *load);
// `lazy` chooses the functions that are bound at their first call instead of the other symbols.
void resolve_symbols(struct linker *linker, struct load *load, bool lazy);
// For a REQUEST_LOOKUP in `object` and its dependencies.
void resolve_lookup(struct linker *linker, struct load *load, const struct mapped *object);

// The objects in which the symbols of this load are looked up, in order. The caller frees the list.
mapped_list resolve_scope(const struct linker *linker, const struct load *load);
// NULL if unknown.
const struct symbols *mapped_symbols(const struct linker *linker, const struct mapped *object);
// The search by which `object` got its dependency of this name, or NULL.
const struct search *mapped_need(const struct mapped *object, const char *name);
