#include "preload/sources/stopwatch/overruns.h"

#include <sys/param.h>

#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"

// Between two pieces of work on a busy device.
#define WORK_GAP_NS 2000
// A call may return this late, and later by one part in this many of the wait that was due.
#define SLACK_NS 100000
#define SLACK_PARTS 4
// A wait of minutes says no more than this one does.
#define LONGEST_OVERRUN_NS (100 * NS_PER_MS)
// Readings take one part in this many of an overrun. Overruns may have other causes, such as a
// neighbour or a late rank, so it falls with the readings that have been made.
#define FIRST_PARTS 20
#define LAST_PARTS 200
#define READINGS_PER_PART 100
// What an overrun counts for at the next.
#define FADING 0.75F

// A forked child cannot use CUDA.
static HOT_DATA struct {
    atomic_bool has_unknown_work;   // whose first reading has not come
    _Atomic uint64_t first_poll_ns; // since the latest work, or 0
    _Atomic uint64_t last_poll_ns;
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

static COLD void wait_judge(uint64_t start_ns, uint64_t end_ns)
{
    uint64_t due_ns = backlog_due_ns();
    due_ns = MAX(due_ns, start_ns);
    uint64_t latest_ns = due_ns + SLACK_NS + (due_ns - start_ns) / SLACK_PARTS;
    if (!atomic_exchange(&search.has_unknown_work, false) && end_ns > latest_ns)
        search_pay(end_ns - latest_ns);
}

void overruns_note_return(uint64_t start_ns, uint64_t end_ns)
{
    if (end_ns - start_ns > SLACK_NS)
        wait_judge(start_ns, end_ns);
}

void overruns_note_early(uint64_t duration_ns, uint64_t early_ns)
{
    if (early_ns > SLACK_NS + duration_ns / SLACK_PARTS)
        choices_hasten(MIN(early_ns, LONGEST_OVERRUN_NS));
}

void overruns_note_poll(uint64_t now_ns)
{
    if (!RELAXED(search.first_poll_ns))
        SET_RELAXED(search.first_poll_ns, now_ns);
    SET_RELAXED(search.last_poll_ns, now_ns);
}

void overruns_note_work(const struct choice *choice, struct queue queue, uint64_t start_ns)
{
    if (RELAXED(search.first_poll_ns))
        wait_judge(atomic_exchange(&search.first_poll_ns, 0), search.last_poll_ns);
    backlog_add(queue, start_ns, (uint64_t)RELAXED(choice->expected_ns) + WORK_GAP_NS);
    if (choice_awaits_first_reading(choice))
        SET_RELAXED(search.has_unknown_work, true);
}
