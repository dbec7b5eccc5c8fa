#include "analyzer/gpu/doubts.h"

#include "analyzer/gpu/summary.h"

// Of the steady time. Runs of steady kernels on an H200 had up to 0.075.
#define UNEXPLAINED_SHARE_MIN 0.1
// For a run without steps.
#define CONFIRMING_WAITS 3
// On an H200, NVML's utilisation was up to 0.12 above the time in which kernels ran.
#define UTILISATION_EXCESS 0.25

static bool site_waits(const struct site *site)
{
    return site->kind == EVENT_WAIT || site->pageable || site_is_synchronous(site);
}

// Whether half of the idle time could be work. NVML's word counts for more than the readings'
// spread.
static bool idle_may_be_work(const struct gpu_summary *summary, uint64_t error_ns, uint64_t waits)
{
    double idle = gpu_share(summary, split_idle_ns(&summary->steady));
    const struct device_state *state = gpu_worst_device(summary->main);
    if (state && state->utilisation > 0 && summary->main->tenants <= 1 && !state->neighbour.share)
        return state->utilisation - (1 - idle) > MAX(idle / 2, UTILISATION_EXCESS);
    return waits < MAX(summary->steady_steps / 2, CONFIRMING_WAITS) &&
           gpu_share(summary, error_ns) > MAX(idle / 2, UNEXPLAINED_SHARE_MIN);
}

void doubts_measure(struct gpu_summary *summary)
{
    if (!summary->counts.estimated)
        return;
    struct site_group computing = {0};
    struct site_group communicating = {0};
    uint64_t waits = 0;
    list_each(site, &summary->sites) {
        waits += site_waits(*site) ? (*site)->totals.steady.count : 0;
        if (site_computes(*site))
            list_push(&computing.sites, *site);
        else if ((*site)->kernel)
            list_push(&communicating.sites, *site);
    }
    uint64_t error_ns = group_steady_error_ns(&computing);
    summary->doubts.idle_is_unconfirmed = idle_may_be_work(summary, error_ns, waits);

    uint64_t unexplained_ns =
        excess(summary->steady.compute_ns, group_steady_ns(&computing)) +
        excess(summary->steady.communication_ns, group_steady_ns(&communicating));
    if (gpu_share(summary, unexplained_ns) >= UNEXPLAINED_SHARE_MIN)
        summary->doubts.unexplained_ns = unexplained_ns;
    // Where readings have varied enough to account for it, the steady sites are not in doubt.
    if (summary->doubts.unexplained_ns > error_ns + group_steady_error_ns(&communicating))
        list_each(site, &summary->sites)
            if ((*site)->kernel && (*site)->totals.steady.outside_sample)
                (*site)->hidden_ns = unexplained_ns;
    list_free(&computing.sites);
    list_free(&communicating.sites);
}
