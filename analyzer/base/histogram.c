#include "analyzer/base/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analyzer/base/memory.h"

// Each doubling is cut into 64 buckets.
#define PRECISION_BITS 6
#define BUCKETS_PER_DOUBLING (1U << PRECISION_BITS)

static uint32_t bucket_of(uint64_t ns)
{
    unsigned shift = (unsigned)(63 - __builtin_clzll(ns | BUCKETS_PER_DOUBLING)) - PRECISION_BITS;
    return shift * BUCKETS_PER_DOUBLING + (uint32_t)(ns >> shift);
}

static void histogram_widen(struct histogram *histogram, uint64_t min_ns, uint64_t max_ns)
{
    histogram->min_ns = histogram->count ? MIN(histogram->min_ns, min_ns) : min_ns;
    histogram->max_ns = MAX(histogram->max_ns, max_ns);
    uint32_t first = bucket_of(histogram->min_ns);
    uint32_t count = bucket_of(histogram->max_ns) - first + 1;
    if (count == histogram->bucket_count)
        return;
    uint64_t *buckets = memory_zeroed(count, sizeof *buckets);
    if (histogram->buckets)
        memcpy(buckets + (histogram->first_bucket - first), histogram->buckets,
               histogram->bucket_count * sizeof *buckets);
    free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first_bucket = first;
    histogram->bucket_count = count;
}

void histogram_add(struct histogram *histogram, uint64_t ns)
{
    if (!histogram->count || ns < histogram->min_ns || ns > histogram->max_ns)
        histogram_widen(histogram, ns, ns);
    histogram->buckets[bucket_of(ns) - histogram->first_bucket]++;
    histogram->count++;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->count)
        return;
    histogram_widen(into, from->min_ns, from->max_ns);
    for (uint32_t i = 0; i < from->bucket_count; i++)
        into->buckets[from->first_bucket - into->first_bucket + i] += from->buckets[i];
    into->count += from->count;
}

uint64_t histogram_value(const struct histogram *histogram, uint32_t index)
{
    uint32_t bucket = histogram->first_bucket + index;
    unsigned shift = MAX(bucket / BUCKETS_PER_DOUBLING, 1) - 1;
    uint64_t low = (uint64_t)(bucket - shift * BUCKETS_PER_DOUBLING) << shift;
    uint64_t middle = low + ((uint64_t)1 << shift) / 2;
    return MIN(MAX(middle, histogram->min_ns), histogram->max_ns);
}

uint64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
    uint64_t rank = (uint64_t)ceil(fraction * (double)histogram->count);
    uint64_t seen = 0;
    for (uint32_t i = 0; i < histogram->bucket_count; i++)
        if ((seen += histogram->buckets[i]) >= rank)
            return histogram_value(histogram, i);
    return 0;
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct histogram){0};
}
