// The distribution of any number of durations in little memory. It starts as zeros.
#pragma once

#include <stdint.h>

struct histogram {
    uint64_t count;
    uint64_t min_ns;
    uint64_t max_ns;
    uint64_t *buckets; // only the span that is used
    uint32_t first_bucket;
    uint32_t bucket_count;
};

void histogram_add(struct histogram *histogram, uint64_t ns);
void histogram_merge(struct histogram *into, const struct histogram *from);
// Within 0.8% of the value at that rank; 0 if the histogram is empty.
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);
// The duration that `buckets[index]` stands for.
uint64_t histogram_value(const struct histogram *histogram, uint32_t index);
void histogram_free(struct histogram *histogram);
