// The definition that an undefined symbol was probably meant to be.
#pragma once

#include "analyzer/fix/solver.h"
#include "analyzer/system/symbols.h"

// All zeros if there is none.
struct near_miss {
    const struct mapped *object;
    const struct symbol *symbol;
    bool is_string_abi; // they differ only in which std::string and std::list they use
};

struct near_miss near_miss_find(const struct target *target);
