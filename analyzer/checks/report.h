// Everything that a report says, before it is rendered. Building it asks the traced machines all
// that the report needs of them, which is what `run` and `pack` seal.
#pragma once

#include "analyzer/checks/finding.h"
#include "analyzer/checks/outcome.h"
#include "analyzer/gpu/summary.h"
#include "analyzer/model/recording.h"

// One thing that a GPU program stands on. Its texts may be NULL, but for the name.
struct component {
    const char *name;
    enum component_layer {
        LAYER_GPU,
        LAYER_DRIVER,
        LAYER_FRAMEWORK,
        LAYER_LIBRARY,
        LAYER_COUNT
    } layer;
    const char *version; // of a GPU, its compute capability
    const char *path;
    const char *package;
    const char *required;
    const char *detail;
    const char *architectures;
    enum answer fits;
};
typedef LIST(struct component) component_list;

struct report {
    const char *subject;         // the trace, or what was checked
    struct recording *recording; // NULL for `check`
    struct gpu_summary *gpu;     // NULL for `check`
    finding_list findings;       // sorted
    struct fix *fix;             // one change for every error that it can cure, or NULL
    struct fix *repair;  // a whole cure that installs something, and is better than `fix`; or NULL
    bool fix_is_untried; // the last run was not made under all of it
    bool failed_of_load; // the last command that `run` started
    bool rerun_got_further;    // or succeeded
    struct outcome outcome;    // zeros for `check`
    struct map refused_starts; // the unrecorded processes that died in the loader
    string_list gaps;          // in a few words each: why there can be no all-clear
    component_list components; // from the GPU up
    string_list unexamined;    // what `check` never looks at, in a few words each
    const char *answer;        // whether the GPU can be used, for `check` with no argument; or NULL
    bool left_gpu_unused;      // it looked for the driver, and succeeded without a kernel
    size_t libraries;          // distinct files that were loaded
    string_list caveats;       // what the report could not know, one sentence each
    uint64_t dropped_events;
};

// `filter` narrows the GPU half, and may be NULL.
struct report *report_build(struct recording *recording, const struct gpu_filter *filter);
// Adds a gap, and the caveat that tells more of it.
__attribute__((format(printf, 3, 4))) void report_gap(struct report *report, const char *gap,
                                                      const char *format, ...);
// Adds a gap for each question to the machine that was cut short by a limit.
void report_note_limits(struct report *report, const struct machine *machine);
// How the run ended, what was found and what was not seen. It holds no traced text.
char *report_verdict(const struct report *report);
