// The search for work that has become longer than its readings said. Short work is timed seldom,
// so that could go unseen for minutes, but it keeps the host waiting past the time that was due.
// A part of each such overrun pays for readings of calls that are picked at random.
// A wait that ends early hastens the readings of steady work instead: see choices_hasten.
//
// Nothing here takes a lock. Threads that race start a search too many or too few.
#pragma once

#include "preload/sources/stopwatch/backlog.h"
#include "preload/sources/stopwatch/choices.h"

// Counts one call that gives work. True if it is to be timed.
bool overruns_pick(void);
// After that call.
void overruns_note_work(const struct choice *choice, struct queue queue, uint64_t start_ns);
// After any call that may have waited for the device, before the backlog is told of that.
void overruns_note_return(uint64_t start_ns, uint64_t end_ns);
// A wait of this length ended that much sooner than was due.
void overruns_note_early(uint64_t duration_ns, uint64_t early_ns);
// A program that polls has been told that some work is unfinished.
void overruns_note_poll(uint64_t now_ns);
