// Switching CUPTI's records on and off, and saying so in the trace.
//
// The timing lock is held while we call CUPTI, and taken before every other lock of the shim.
// Call everything here inside the guard, or from the helper thread.
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "format/events.h"
#include "format/records.h"

void timing_lock(void);
void timing_unlock(void);
// Needs no lock. CUPTI's number for a node, if CUPTI is open.
bool timing_graph_node(CUgraphNode node, uint64_t *number);

// The rest need the lock.

// Starts or stops recording, unless CUPTI is lent, missing or failing.
void timing_set(enum timing_cause cause);
// From now on, copies between devices are timed whenever the rest is.
void timing_add_peer_copies(void);
// Has CUPTI deliver what is finished.
void timing_flush(void);
// Stops recording, and waits a little for running work before it takes every buffer back.
void timing_stop(void);

// Leaves CUPTI to another profiler until timing_reclaim. `why` completes "not timed because".
// With `may_call` false, CUPTI is being shut down and must not be touched.
void timing_lend(const char *why, bool may_call);
// Whether the records that the borrower asked for are enough for us too.
void timing_note_shared(bool shared);
void timing_reclaim(void);
bool timing_is_lent(void);

void timing_record_state(enum timing_state state, const char *detail);
