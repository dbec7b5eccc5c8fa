// Which calls the stopwatch times, and what it expects of the rest.
//
// Calls from one place with about one size are alike. Each such kind is timed when it first comes,
// then ever more seldom, and in the end at a rate in proportion to its length. That gives the best
// totals for the time spent, and work that is long enough is timed every time. The gaps are random,
// so that they cannot fall in step with a loop.
//
// Nothing here takes a lock. Threads that race lose a count at worst.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// What one reading takes from the program, on the host and on the device.
#define READING_COST_NS 50000

enum pace {
    PACE_OFF = 0,
    PACE_SPARSE, // GPUTRACE_TIMING=sampled
    PACE_DENSE,  // in place of CUPTI
};

extern _Atomic enum pace stopwatch_pace;

#define RELAXED(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET_RELAXED(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

struct choice {
    _Alignas(16) _Atomic uint32_t tag; // 0 if it is free. Another kind of call may take its place.
    _Atomic float expected_ns;         // 0 before the first reading
    _Atomic uint16_t countdown;        // calls until the next that is timed
    _Atomic uint16_t calls;            // about how many there have been, up to UINT16_MAX
    _Atomic uint16_t successor;        // what came next last time
    _Atomic uint8_t readings;
    atomic_bool is_followed; // see crowding.h
};

struct choice *choice_of(uint64_t key);
bool choice_take_turn(struct choice *choice);

// For about this much of the work that is expected next, steady kinds are timed far sooner, twice
// each. That shows at once which have become shorter.
void choices_hasten(uint64_t work_ns);
extern _Atomic int64_t choices_haste_ns;
void choice_hasten(struct choice *choice);

// Counts one call. True if it is to be timed.
static inline bool choice_is_due(struct choice *choice)
{
    if (RELAXED(choices_haste_ns) > 0)
        choice_hasten(choice);
    unsigned countdown = RELAXED(choice->countdown);
    if (!countdown)
        return choice_take_turn(choice);
    SET_RELAXED(choice->countdown, countdown - 1);
    return false;
}

static inline bool choice_awaits_first_reading(const struct choice *choice)
{
    return !RELAXED(choice->readings) && RELAXED(choice->calls) > 1;
}

// `ns` is 0 for a reading that failed, which is then tried again soon.
void choice_learn(struct choice *choice, uint64_t ns);
// Call it as time passes, between two collections of readings.
void choices_tick(uint64_t elapsed_ns);
