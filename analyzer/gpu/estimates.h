// How far a total may be out, where the stopwatch timed only some of a site's launches.
//
// Each reading is held against what was expected of it. That shows how far out a launch is that was
// not timed. Those between two readings are all out together. A shift to a new length puts in doubt
// only the launches just before the two readings that showed it.
#pragma once

#include "analyzer/gpu/stream/join.h"

struct surprise {
    double ns;
    double stretch; // the launches since the reading before
    bool is_counted;
};

// Starts as zeros.
struct spread {
    uint64_t launches; // that the stopwatch read or had an expectation for
    uint64_t readings;
    uint64_t surprises; // readings that could be held against something
    double surprises_squared;
    double stretches_squared; // of the numbers of launches between readings
    uint64_t least_error_ns;  // of a reading. A first one may have waited long for its code.
    double shifts_ns;
    struct surprise latest;
    uint64_t stretch; // so far
};

// For an activity that has an estimate.
void spread_count(struct spread *spread, const struct activity *activity);
void spread_add(struct spread *into, const struct spread *from);

// Of the total of several sites. Starts as zeros.
struct total_error {
    double variance;
    double bias_ns;
};

struct tally;

// `tally` has those of the site's launches that are in that total.
void total_error_add(struct total_error *error, const struct spread *spread,
                     const struct tally *tally, double mean_ns);
// The total lies within this of the truth, 19 times in 20.
uint64_t total_error_ns(const struct total_error *error);
