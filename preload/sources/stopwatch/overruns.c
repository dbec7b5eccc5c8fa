#include "preload/sources/stopwatch/overruns.h"

#include <sys/param.h>

#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"

// Between two pieces of work on a busy device.
#define WORK_GAP_NS 2000
// A call may return this late, and later by one part in this many of the work that it waited for.
#define SLACK_NS 100000
#define SLACK_PARTS 4
// A wait of minutes says no more than this one does.
#define LONGEST_OVERRUN_NS (100 * NS_PER_MS)
// Readings take one part in this many of an overrun. Overruns may have other causes, such as a
// neighbour or a late rank, so it falls with the readings that have been made.
#define FIRST_PARTS 20
#define LAST_PARTS 200
#define READINGS_PER_PART 200
// What an overrun counts for at the next.
#define FADING 0.75F

// A forked child cannot use CUDA.
static HOT_DATA struct {
    _Atomic uint64_t due_ns;      // when the device would end its work, doing one piece at a time
    _Atomic uint64_t work_ns;     // since the latest wait
    atomic_bool has_unknown_work; // whose first reading has not come
    _Atomic uint64_t calls;
    _Atomic float credit; // in readings; it ends a search once overruns have stopped
    // So that the readings are spread over as many calls as came between the latest overruns:
    _Atomic uint64_t calls_at_overrun;
    _Atomic float recent_calls;
    _Atomic float recent_credit;
    _Atomic uint64_t readings;
} search;

static COLD bool search_draw(uint64_t call)
{
    float chance = (float)(uint32_t)hash_mix(0, hash_mix(0, call)) / (float)UINT32_MAX;
    if (chance * search.recent_calls > search.recent_credit)
        return false;
    SET_RELAXED(search.credit, search.credit - 1);
    search.readings++;
    return true;
}

bool overruns_pick(void)
{
    uint64_t call = RELAXED(search.calls) + 1;
    SET_RELAXED(search.calls, call);
    return RELAXED(search.credit) > 0 && search_draw(call);
}

void overruns_note_work(const struct choice *choice, uint64_t start_ns)
{
    uint64_t ns = (uint64_t)RELAXED(choice->expected_ns) + WORK_GAP_NS;
    uint64_t due_ns = RELAXED(search.due_ns);
    SET_RELAXED(search.due_ns, MAX(due_ns, start_ns) + ns);
    SET_RELAXED(search.work_ns, RELAXED(search.work_ns) + ns);
    if (choice_awaits_first_reading(choice))
        SET_RELAXED(search.has_unknown_work, true);
}

static void search_pay(uint64_t overrun_ns)
{
    uint64_t calls = search.calls;
    uint64_t parts = MIN(FIRST_PARTS + search.readings / READINGS_PER_PART, LAST_PARTS);
    float earned = (float)MIN(overrun_ns, LONGEST_OVERRUN_NS) / (float)(parts * READING_COST_NS);
    search.recent_calls =
        search.recent_calls * FADING +
        (float)(int64_t)(calls - atomic_exchange(&search.calls_at_overrun, calls));
    search.recent_credit = search.recent_credit * FADING + earned;
    // It must outlast the wait for the next overrun, or the call that causes that would be missed.
    search.credit = 2 * search.recent_credit;
}

static COLD void wait_judge(uint64_t start_ns, uint64_t end_ns, bool has_drained)
{
    uint64_t due_ns = search.due_ns;
    uint64_t latest_ns = MAX(due_ns, start_ns) + SLACK_NS + search.work_ns / SLACK_PARTS;
    if (end_ns > latest_ns && !search.has_unknown_work)
        search_pay(end_ns - latest_ns);
    if (end_ns < due_ns && !has_drained)
        return;
    search.due_ns = end_ns;
    search.work_ns = 0;
    search.has_unknown_work = false;
}

void overruns_note_return(uint64_t start_ns, uint64_t end_ns, bool has_drained)
{
    if (has_drained || end_ns - start_ns > SLACK_NS)
        wait_judge(start_ns, end_ns, has_drained);
}
