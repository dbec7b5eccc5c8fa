#include "analyzer/diff/diff.h"

#include <math.h>

#include "analyzer/base/text.h"

// Headlines about time hold figures, which differ from run to run.
static bool findings_match(const struct finding *a, const struct finding *b)
{
    return text_equal(a->code, b->code) && (!a->requester || text_equal(a->headline, b->headline));
}

static void diff_findings(struct diff *diff, enum side side)
{
    list_each(finding, &diff->report[side]->findings) {
        bool is_shared = false;
        list_each(other, &diff->report[!side]->findings)
            is_shared |= findings_match(*finding, *other);
        if (!is_shared && (*finding)->severity != SEVERITY_NOTE)
            list_push(&diff->findings[side], *finding);
    }
}

struct diff *diff_build(const struct report *before, const struct report *after)
{
    struct diff *diff = NEW(struct diff);
    diff->report[BEFORE] = before;
    diff->report[AFTER] = after;
    diff_times(diff);
    diff_libraries(diff);
    diff_settings(diff);
    diff_findings(diff, BEFORE);
    diff_findings(diff, AFTER);
    return diff;
}

bool diff_time_changed(const struct diff *diff)
{
    return diff->time.measure && fabs(diff->time.change) > diff->time.noise;
}

bool diff_changed(const struct diff *diff)
{
    return diff_time_changed(diff) || diff->kernels.count || diff->libraries.count ||
           diff->settings.count || diff->findings[BEFORE].count || diff->findings[AFTER].count;
}
