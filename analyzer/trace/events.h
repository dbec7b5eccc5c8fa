// The CUDA events of one process image: those in its segments, and then those still in its ring,
// each once and in the order in which they were recorded. Memory use does not grow with them.
#pragma once

#include "analyzer/trace/trace.h"

typedef void event_consumer(const struct event *event, void *context);

void events_each(const struct trace *trace, const char *image, event_consumer *consume,
                 void *context, struct damage *damage);
