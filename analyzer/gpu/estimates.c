#include "analyzer/gpu/estimates.h"

#include <math.h>

#include "analyzer/base/units.h"
#include "analyzer/gpu/site.h"

// Where readings are too few to tell: how much launches differ, and what a reading may be out by.
#define USUAL_SPREAD 0.2
#define USUAL_ERROR_NS 500
#define STANDARD_ERRORS 2

static void readings_add(struct spread *spread, uint64_t count, uint64_t error_ns)
{
    if (count && (!spread->readings || error_ns < spread->least_error_ns))
        spread->least_error_ns = error_ns;
    spread->readings += count;
}

void spread_count(struct spread *spread, const struct activity *activity)
{
    spread->launches++;
    if (!activity->reading) {
        spread->stretches_squared += 2 * (double)spread->stretch++ + 1;
        return;
    }
    readings_add(spread, 1, activity->reading->error_ns);
    struct surprise before = spread->latest;
    double ns = fabs((double)activity->reading->duration_ns - (double)activity->expected_ns);
    spread->latest = (struct surprise){ns, (double)spread->stretch, activity->expected_ns != 0};
    spread->stretch = 0;
    if (activity->confirms_shift && before.is_counted) {
        spread->surprises--;
        spread->surprises_squared = fmax(spread->surprises_squared - pow(before.ns, 2), 0);
        spread->shifts_ns += before.ns * before.stretch + ns * spread->latest.stretch;
        spread->latest.is_counted = false;
    } else if (spread->latest.is_counted) {
        spread->surprises++;
        spread->surprises_squared += pow(ns, 2);
    }
}

void spread_add(struct spread *into, const struct spread *from)
{
    into->launches += from->launches;
    readings_add(into, from->readings, from->least_error_ns);
    into->surprises += from->surprises;
    into->surprises_squared += from->surprises_squared;
    into->shifts_ns += from->shifts_ns;
    into->stretches_squared += from->stretches_squared;
}

void total_error_add(struct total_error *error, const struct spread *spread,
                     const struct tally *tally, double mean_ns)
{
    if (!spread->launches)
        return;
    double part = MIN(ratio(tally->count, spread->launches), 1);
    // Launched while the stopwatch was off, as around a capture.
    double unwatched = (double)excess(tally->outside_sample, spread->launches - spread->readings);
    double variance = spread->surprises ? spread->surprises_squared / (double)spread->surprises
                                        : pow(USUAL_SPREAD * mean_ns, 2);
    double each_ns = spread->readings ? (double)spread->least_error_ns : USUAL_ERROR_NS;
    error->variance += variance * (spread->stretches_squared * part * part + unwatched * unwatched);
    double read_ns = (double)tally->error_ns;
    // A rough reading, as of a launch that waited for its code, is no worse than the others show.
    if (spread->readings > 1)
        read_ns = MIN(read_ns, (double)tally->device_ns + each_ns * (double)tally->timed);
    error->bias_ns += read_ns + each_ns * (double)tally->outside_sample + spread->shifts_ns * part;
}

uint64_t total_error_ns(const struct total_error *error)
{
    return scaled(1, hypot(STANDARD_ERRORS * sqrt(error->variance), error->bias_ns));
}
