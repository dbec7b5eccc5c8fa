// Everything that a report says, before it is rendered. Building it asks the traced machines all
// that the report needs of them, which is what `run` and `pack` seal.
#pragma once

#include "analyzer/checks/finding.h"
#include "analyzer/gpu/summary.h"
#include "analyzer/model/recording.h"

struct report {
    const char *subject;         // the trace, or what was checked
    struct recording *recording; // NULL for `check`
    struct gpu_summary *gpu;     // NULL for `check`
    finding_list findings;       // sorted
    struct fix *fix;             // one change for every error that it can cure, or NULL
    bool fix_is_untried;         // the last run was not made under all of it
    bool failed_of_load;         // the last command that `run` started
    size_t libraries;            // distinct files that were loaded
    string_list caveats;         // what the report could not know, one sentence each
    uint64_t dropped_events;
};

// `filter` narrows the GPU half, and may be NULL.
struct report *report_build(struct recording *recording, const struct gpu_filter *filter);
// One sentence.
char *report_verdict(const struct report *report);
