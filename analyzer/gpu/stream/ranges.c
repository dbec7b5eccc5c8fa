#include "analyzer/gpu/stream/ranges.h"

#include <string.h>

#define OPEN_MAX 1024

static void range_remove(struct ranges *ranges, size_t index)
{
    struct open_range *open = ranges->open.items;
    memmove(&open[index], &open[index + 1], (--ranges->open.count - index) * sizeof *open);
}

static bool event_closes(const struct event_range *event, const struct event_range *opened)
{
    if (event->action == RANGE_END)
        return opened->action == RANGE_START && opened->id == event->id;
    return event->action == RANGE_POP && opened->action == RANGE_PUSH &&
           opened->thread == event->thread && opened->domain == event->domain;
}

const struct open_range *ranges_closed_by(const struct ranges *ranges,
                                          const struct event_range *event)
{
    for (size_t i = ranges->open.count; i--;)
        if (event_closes(event, &ranges->open.items[i].opened))
            return &ranges->open.items[i];
    return NULL;
}

void ranges_apply(struct ranges *ranges, const struct event_range *event)
{
    if (event->action == RANGE_PUSH || event->action == RANGE_START) {
        if (ranges->open.count == OPEN_MAX)
            range_remove(ranges, 0);
        list_push(&ranges->open,
                  (struct open_range){.opened = *event,
                                      .name = process_string(ranges->process, event->name)});
        return;
    }
    const struct open_range *closed = ranges_closed_by(ranges, event);
    if (closed)
        range_remove(ranges, (size_t)(closed - ranges->open.items));
}

const char *ranges_current(const struct ranges *ranges, uint64_t thread)
{
    for (size_t i = ranges->open.count; i--;)
        if (ranges->open.items[i].opened.thread == thread)
            return ranges->open.items[i].name;
    return ranges->open.count ? ranges->open.items[ranges->open.count - 1].name : NULL;
}

void ranges_deinit(struct ranges *ranges)
{
    list_free(&ranges->open);
}
