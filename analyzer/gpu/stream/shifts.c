#include "analyzer/gpu/stream/shifts.h"

#include "analyzer/base/memory.h"
#include "format/streak.h"

// Past this many, all are forgotten.
#define KINDS_MAX 100000
// Readings of steady work scatter by less.
#define DRIFT_MIN_NS 4000

struct kind {
    struct streak streak;
    bool is_unlearnt; // by the shim
    int side;         // of its expectation on which the latest reading lay, or 0 if it was near
    bool has_kept_side;
};

static uint64_t kind_key(const struct event *call)
{
    uint64_t key = hash_mix(hash_mix(call->call.python_frame, call->call.native_stack), call->kind);
    key = hash_mix(key, event_estimate(call)->device);
    if (call->kind == EVENT_LAUNCH)
        return hash_bytes(hash_mix(key, call->launch.kernel), call->launch.grid,
                          sizeof call->launch.grid);
    if (call->kind == EVENT_GRAPH_LAUNCH)
        return hash_mix(key, call->graph_launch.graph);
    return hash_mix(hash_mix(key, call->transfer_call.bytes), call->transfer_call.direction);
}

static struct kind *kind_add(struct shifts *shifts, uint64_t key)
{
    if (shifts->by_kind.count == KINDS_MAX)
        shifts_free(shifts);
    struct kind *kind = NEW(struct kind);
    map_set_pointer(&shifts->by_kind, key, kind);
    return kind;
}

static uint64_t kind_expect(struct kind *kind, uint64_t shims_ns)
{
    bool agrees = shims_ns && lengths_agree((float)shims_ns, kind->streak.latest_ns);
    bool drifts = kind->streak.length == STREAK_SETTLED && kind->has_kept_side;
    kind->is_unlearnt &= !agrees;
    return kind->is_unlearnt || (agrees && drifts) ? (uint64_t)kind->streak.latest_ns : shims_ns;
}

void shifts_follow(struct shifts *shifts, struct activity *activity)
{
    uint64_t shims_ns = activity_estimate(activity)->expected_ns;
    uint64_t key = kind_key(activity->call);
    struct kind *kind = map_pointer(&shifts->by_kind, key);
    activity->expected_ns = kind ? kind_expect(kind, shims_ns) : shims_ns;
    if (!activity->reading)
        return;
    kind = kind ?: kind_add(shifts, key);
    uint64_t ns = activity->reading->duration_ns;
    int side = (ns > shims_ns + DRIFT_MIN_NS) - (ns + DRIFT_MIN_NS < shims_ns);
    kind->has_kept_side = side && side == kind->side;
    kind->side = side;
    activity->confirms_shift = streak_follow(&kind->streak, (float)ns) == STREAK_SHIFTED;
    kind->is_unlearnt =
        !shims_ns || activity->confirms_shift || (kind->is_unlearnt && kind->streak.length > 1);
}

void shifts_free(struct shifts *shifts)
{
    map_free_values(&shifts->by_kind);
}
