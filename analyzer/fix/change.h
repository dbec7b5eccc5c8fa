// A change to the environment of the root command, built one step at a time. A step gives a new
// change and leaves the old one as it was.
#pragma once

#include "analyzer/fix/fix.h"
#include "analyzer/loader/linker.h"

struct change {
    const struct plan *root;
    struct loader_variables variables; // the root's new values
    link_list links;
    string_list steps; // in words
};

struct change change_none(const struct plan *root);
// Each returns false if the step cannot be made.
bool change_drop_directory(struct change *change, const char *entry);
bool change_drop_preload(struct change *change, const char *entry);
bool change_add_directory(struct change *change, const char *directory, bool first);
bool change_preload(struct change *change, const char *file);
bool change_link(struct change *change, const char *name, const char *target);

// What the process of `plan` would see. One that set a variable itself keeps what it added to the
// root's value, and is not reached if it replaced that value.
struct conditions change_conditions(const struct change *change, const struct plan *plan);
// It has no summary yet, and is not marked as verified.
struct fix change_fix(const struct change *change);
