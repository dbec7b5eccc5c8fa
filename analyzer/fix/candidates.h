// The changes that might cure one problem, the least intrusive first. None is checked here.
#pragma once

#include "analyzer/fix/change.h"

typedef LIST(struct change) change_list;

// Each is `from` with one more step.
change_list candidates_for(struct linker *linker, const struct problem *problem,
                           const struct change *from);
