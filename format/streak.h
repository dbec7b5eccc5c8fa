// Tells, from the stopwatch's readings of one kind of call, that its work has a new length. Work
// that is long only now and then, or at random, has no such shifts.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Readings agree if they are within this factor, and this much besides.
#define STREAK_FACTOR 2
#define STREAK_MARGIN_NS 10000
#define STREAK_SETTLED 3

// Of readings that each agree with the one before. Starts as zeros.
struct streak {
    float latest_ns;
    uint8_t length; // up to STREAK_SETTLED
    bool has_broken;
    bool follows_settled; // or the first streak, however short
};

enum streak_news {
    STREAK_NO_NEWS,
    STREAK_IN_DOUBT, // the next reading will tell
    STREAK_SHIFTED,
};

static inline bool lengths_agree(float first_ns, float second_ns)
{
    return first_ns <= STREAK_FACTOR * second_ns + STREAK_MARGIN_NS &&
           second_ns <= STREAK_FACTOR * first_ns + STREAK_MARGIN_NS;
}

static inline enum streak_news streak_follow(struct streak *streak, float ns)
{
    if (streak->length && !lengths_agree(ns, streak->latest_ns)) {
        streak->follows_settled = streak->length == STREAK_SETTLED || !streak->has_broken;
        streak->has_broken = true;
        streak->length = 0;
    }
    streak->latest_ns = ns;
    streak->length += streak->length < STREAK_SETTLED;
    if (!streak->follows_settled || streak->length > 2)
        return STREAK_NO_NEWS;
    return streak->length == 1 ? STREAK_IN_DOUBT : STREAK_SHIFTED;
}
