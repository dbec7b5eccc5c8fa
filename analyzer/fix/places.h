// Where other copies of a library really are. The disk is never walked: each place is a pattern.
#pragma once

#include "analyzer/loader/linker.h"

struct copy_place {
    const char *root;
    const char *pattern; // of directories under the root; "" for the root itself
    bool is_vast;        // it has so many directories that they are not listed, only tried
};

typedef LIST(struct copy_place) place_list;

// The likeliest first: beside the files concerned, in their environment, and then further away.
// The strings live as long as the linker; the caller frees the list.
place_list places_for(struct linker *linker, const struct problem *problem);
