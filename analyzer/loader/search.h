// Where ld.so looks for one name: glibc's _dl_map_object and open_path.
#pragma once

#include "analyzer/loader/linker.h"

typedef LIST(struct attempt) attempt_list;

// The files that the search tries, in order, up to the one that ends it. With `whole`, those that
// it would have tried after that one too. The caller frees the list.
attempt_list search_attempts(struct linker *linker, const struct search *search, bool whole);

// With $ORIGIN, $LIB and $PLATFORM replaced.
const char *search_expand(struct linker *linker, const char *text, const struct mapped *object);
// Why ld.so cannot use a file, as a phrase after its name: "is empty".
char *search_fault(struct machine *machine, const char *file);
// "entry 2 of LD_LIBRARY_PATH", "the RPATH of /env/bin/python"
char *attempt_place(struct machine *machine, const struct attempt *attempt);
