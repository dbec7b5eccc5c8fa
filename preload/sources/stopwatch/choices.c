#include "preload/sources/stopwatch/choices.h"

#include <sys/param.h>

#include "format/streak.h"
#include "preload/base/clock.h"
#include "preload/base/hot.h"
#include "preload/base/table.h"
#include "preload/base/thread.h"

// 2.75 MiB, of which only the pages in use count. When they run out, the oldest are used again.
#define CHOICE_COUNT 65536
#define WAYS 8
#define BUCKETS 16384

// However short its work, a call takes the host about this long.
#define LEAST_CALL_NS 5000
// The expectation follows about this many of the latest readings, and the rate many more. If the
// rate rose with one long reading, the next would soon replace that, and work that is long only now
// and then would get far too little time.
#define RECENT_READINGS 8
#define LASTING_READINGS 128
// After a shift, the rate is within this factor of the new length's. The old one may come back.
#define SHIFT_FACTOR 4
#define HASTE_FACTOR 20
#define HASTENED_READINGS 2
// Early readings draw on savings, since nothing else bounds how many kinds a program has. Half of
// them are kept for kinds that have not been timed at all.
#define SAVINGS_MAX_NS (4000 * READING_COST_NS)

static const struct {
    uint32_t time_part; // readings take one part in this many of the time, and early ones another
    float early_gap;    // as a part of the calls so far
} PACES[] = {[PACE_OFF] = {1, 0}, [PACE_SPARSE] = {400, 2}, [PACE_DENSE] = {50, 0.25F}};

HOT_DATA _Atomic enum pace stopwatch_pace;
HOT_DATA _Atomic int64_t choices_haste_ns;

// They lie in the order of their first use, as sites do and for the same reason. A forked child
// cannot use CUDA.
static struct choice choices[CHOICE_COUNT];
// Of each choice, what only its readings need.
static struct history {
    _Atomic float lasting_ns;
    // None for erratic work, whose mean is right only if its rate does not depend on it.
    _Atomic uint8_t hastened_left;
    // The rest is the collector's. The expectation is a mean over `weight` readings, to which each
    // of one tick's adds the same: in order of their coming, a long one would always be the oldest.
    float weight;
    uint32_t tick;
    struct streak streak;
} histories[CHOICE_COUNT];
static _Atomic uint32_t ticks;
static _Atomic uint16_t buckets[BUCKETS][WAYS];
static _Atomic uint16_t newest;
static _Atomic int64_t spent_ns;

static COLD uint16_t choice_search(_Atomic uint16_t *bucket, uint32_t tag)
{
    for (unsigned way = 0; way < WAYS; way++)
        if (choices[RELAXED(bucket[way])].tag == tag)
            return bucket[way];
    for (unsigned way = WAYS - 1; way; way--)
        bucket[way] = (uint16_t)bucket[way - 1];
    uint16_t number = ++newest;
    struct choice *choice = &choices[number];
    choice->expected_ns = histories[number].lasting_ns = 0;
    choice->calls = 1;
    choice->countdown = 0;
    choice->readings = 0;
    choice->is_followed = false;
    choice->tag = tag;
    bucket[0] = number;
    return number;
}

struct choice *choice_of(uint64_t key)
{
    uint32_t tag = (uint32_t)(key >> 32) | 1;
    _Atomic uint16_t *hint = &choices[thread_state.last_choice].successor;
    uint16_t number = RELAXED(*hint);
    if (RELAXED(choices[number].tag) != tag)
        SET_RELAXED(*hint, number = choice_search(buckets[key % BUCKETS], tag));
    thread_state.last_choice = number;
    __builtin_prefetch(&choices[RELAXED(choices[number].successor)]);
    return &choices[number];
}

// The mean number of calls for each that is timed, in the long run.
static float lasting_period(const struct choice *choice)
{
    float earned_ns = MAX(RELAXED(histories[choice - choices].lasting_ns), LEAST_CALL_NS) /
                      (float)PACES[RELAXED(stopwatch_pace)].time_part;
    return MAX(READING_COST_NS / earned_ns, 1);
}

static unsigned gap_draw(float period)
{
    uint64_t now_ns = clock_now_ns();
    return (unsigned)(hash_bytes(&now_ns, sizeof now_ns) % (uint64_t)(2 * period - 1));
}

COLD bool choice_take_turn(struct choice *choice)
{
    unsigned calls = RELAXED(choice->calls);
    float lasting = lasting_period(choice);
    float period = MIN(MAX((float)calls * PACES[RELAXED(stopwatch_pace)].early_gap, 1), lasting);
    bool is_first = !RELAXED(choice->readings);
    bool is_early = period < lasting || is_first;
    bool is_affordable = !is_early || RELAXED(spent_ns) < SAVINGS_MAX_NS / (is_first ? 1 : 2);
    if (is_affordable && is_early)
        spent_ns += READING_COST_NS;
    unsigned gap = is_first && !is_affordable ? 0 : gap_draw(period);
    SET_RELAXED(choice->countdown, gap);
    SET_RELAXED(choice->calls, MIN(calls + gap + 1, UINT16_MAX));
    return is_affordable;
}

void choices_hasten(uint64_t work_ns)
{
    choices_haste_ns = (int64_t)(2 * work_ns);
}

COLD void choice_hasten(struct choice *choice)
{
    choices_haste_ns -= (int64_t)MAX(choice->expected_ns, LEAST_CALL_NS);
    _Atomic uint8_t *left = &histories[choice - choices].hastened_left;
    unsigned readings = *left;
    unsigned countdown = choice->countdown;
    if (!readings)
        return;
    choice->countdown = countdown - MIN(countdown, HASTE_FACTOR);
    *left = readings - (countdown <= HASTE_FACTOR);
}

static void means_follow(struct choice *choice, float ns, bool has_shifted)
{
    struct history *history = &histories[choice - choices];
    unsigned readings = choice->readings;
    // The first ran with cold caches, so the second replaces it.
    if (readings <= 1 || has_shifted)
        history->weight = 0;
    else if (history->tick != ticks)
        history->weight = MIN(history->weight, RECENT_READINGS - 1);
    history->tick = ticks;
    float expected_ns = choice->expected_ns;
    choice->expected_ns = expected_ns + (ns - expected_ns) / ++history->weight;
    float lasting_ns = history->lasting_ns;
    if (has_shifted)
        lasting_ns = MIN(MAX(lasting_ns, ns / SHIFT_FACTOR), ns * SHIFT_FACTOR);
    history->lasting_ns = lasting_ns + (ns - lasting_ns) / (float)MAX(readings, 1);
    choice->readings = MIN(readings + 1, LASTING_READINGS);
}

void choice_learn(struct choice *choice, uint64_t ns)
{
    if (!ns) {
        choice->countdown /= 2;
        return;
    }
    struct history *history = &histories[choice - choices];
    struct streak *streak = &history->streak;
    if (!choice->readings)
        *streak = (struct streak){0};
    enum streak_news news = streak_follow(streak, (float)ns);
    if (news == STREAK_IN_DOUBT)
        choice->countdown = 0;
    means_follow(choice, (float)ns, news == STREAK_SHIFTED);
    bool is_steady = streak->length > 1 && lengths_agree((float)ns, choice->expected_ns);
    history->hastened_left = is_steady ? HASTENED_READINGS : 0;
    float lasting = lasting_period(choice);
    if ((float)choice->countdown > 2 * lasting)
        choice->countdown = gap_draw(lasting);
}

void choices_tick(uint64_t elapsed_ns)
{
    ticks++;
    spent_ns -= MIN(spent_ns, (int64_t)(elapsed_ns / PACES[RELAXED(stopwatch_pace)].time_part));
}
