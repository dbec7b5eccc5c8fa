#include "analyzer/gpu/stream/captures.h"

#define CALLS_MAX 250000

static void captures_forget_oldest(struct captures *captures)
{
    struct capture *capture = *queue_at(&captures->by_age, captures->by_age.head++);
    map_take(&captures->by_number, capture->number);
    captures->call_count -= capture->calls.count;
    list_free(&capture->calls);
    map_free(&capture->call_of_node);
    map_free(&capture->last_named);
    map_free(&capture->first_named);
    map_free(&capture->next_named);
    free(capture);
}

struct capture *captures_find(const struct captures *captures, uint64_t number)
{
    return map_pointer(&captures->by_number, number);
}

void captures_add(struct captures *captures, const struct event *call, uint64_t name,
                  const char *range)
{
    if (captures->call_count == CALLS_MAX)
        captures_forget_oldest(captures);
    struct capture *capture = captures_find(captures, call->work.capture);
    if (!capture) {
        capture = NEW(struct capture);
        capture->number = call->work.capture;
        map_set_pointer(&captures->by_number, capture->number, capture);
        *queue_push(&captures->by_age) = capture;
    }
    size_t index = capture->calls.count;
    list_push(&capture->calls, (struct captured_call){*call, range, name, 0, 0});
    captures->call_count++;
    if (call->work.graph_node)
        map_set(&capture->call_of_node, call->work.graph_node, index + 1);
    uint64_t previous = map_get(&capture->last_named, name);
    if (previous)
        capture->calls.items[previous - 1].next_named = (uint32_t)index;
    else
        map_set(&capture->first_named, name, index + 1);
    map_set(&capture->last_named, name, index + 1);
}

void captures_deinit(struct captures *captures)
{
    while (queue_count(&captures->by_age))
        captures_forget_oldest(captures);
    free(captures->by_age.items);
    map_free(&captures->by_number);
}

void capture_begin_replay(struct capture *capture)
{
    capture->replay++;
    map_free(&capture->next_named);
}

static struct captured_call *call_unclaimed_named(struct capture *capture, uint64_t name)
{
    uint64_t start = map_get(&capture->next_named, name);
    if (!capture->calls.items || (!start && !(start = map_get(&capture->first_named, name))))
        return NULL;
    struct captured_call *call = &capture->calls.items[start - 1];
    while (call->replay == capture->replay && call->next_named)
        call = &capture->calls.items[call->next_named];
    map_set(&capture->next_named, name, (uint64_t)(call - capture->calls.items) + 1);
    return call->replay == capture->replay ? NULL : call;
}

const struct captured_call *capture_claim(struct capture *capture, uint64_t node, uint64_t name)
{
    uint64_t number = map_get(&capture->call_of_node, node);
    struct captured_call *call = number ? &capture->calls.items[number - 1] : NULL;
    if (!call || call->name != name)
        call = call_unclaimed_named(capture, name);
    if (call)
        call->replay = capture->replay;
    return call;
}
