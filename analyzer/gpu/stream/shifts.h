// What to expect of a call that the stopwatch did not time. Its event has the shim's expectation: a
// mean of several readings, each learnt some time after its work had ended. That suits erratic
// work, but lags behind any change. So the latest reading stands in while readings drift one way,
// and for as long as the shim has not learnt of the first one, or of a shift.
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/gpu/stream/join.h"

// Starts as zeros.
struct shifts {
    struct map by_kind;
};

// For each activity that has an estimate, in order. It sets `expected_ns` and `confirms_shift`.
void shifts_follow(struct shifts *shifts, struct activity *activity);
void shifts_free(struct shifts *shifts);
