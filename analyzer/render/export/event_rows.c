// The tables that have a row for each event.
#include "analyzer/gpu/stream/calls.h"
#include "analyzer/render/export/items.h"
#include "analyzer/render/export/rows.h"

struct event_rows {
    const struct rows *rows;
    const struct process *process;
    struct map python_stacks; // those that have their rows
    struct map native_stacks;
};

static bool stack_is_new(struct map *seen, uint64_t number)
{
    bool is_new = !map_get(seen, number);
    if (is_new)
        map_set(seen, number, true);
    return is_new;
}

static void stacks_add(struct event_rows *out, const struct event_call *call)
{
    uint64_t depth = 0;
    if (stack_is_new(&out->python_stacks, call->python_frame))
        for (const struct python_frame *frame =
                 NUMBERED(&out->process->python_frames, call->python_frame);
             frame; frame = frame->caller)
            ROW(out->rows, TABLE_STACKS, cell_text("python"), cell_number(call->python_frame),
                cell_number(depth++), cell_text(frame->function), cell_text(frame->file),
                cell_number(frame->line), NO_CELL);
    const struct native_stack *stack = NUMBERED(&out->process->native_stacks, call->native_stack);
    if (!stack || !stack_is_new(&out->native_stacks, call->native_stack))
        return;
    depth = 0;
    list_each(frame, &stack->frames)
        ROW(out->rows, TABLE_STACKS, cell_text("native"), cell_number(call->native_stack),
            cell_number(depth++), cell_text(native_frame_function(out->process, frame)),
            cell_text(frame->object ? object_tidy_path(out->process, frame->object) : NULL),
            NO_CELL, cell_number(frame->offset));
}

// The columns that tables.c calls TIME and ORIGIN.
#define TIME_CELLS(item) \
    cell_nonzero((item)->start_ns), cell_if((item)->start_ns, (item)->end_ns - (item)->start_ns)
#define ORIGIN_CELLS(item)                                                                  \
    cell_number((item)->moment.step), cell_text((item)->moment.range),                      \
        cell_text(site_operation((item)->site)), cell_text(site_place((item)->site)->file), \
        cell_nonzero(site_place((item)->site)->line),                                       \
        cell_nonzero((item)->event ? (item)->event->call.python_frame : 0),                 \
        cell_nonzero((item)->event ? (item)->event->call.native_stack : 0)

static void work_add(const struct rows *rows, const struct item *item)
{
    static const char *const TIMINGS[] = {[RAN_TIMED] = "timed",
                                          [RAN_OUTSIDE_SAMPLE] = "outside-sample",
                                          [RAN_UNTIMED] = "off",
                                          [RAN_UNCONFIRMED] = "unconfirmed"};
    const struct event *ran = item->activity->ran;
    const struct site *site = item->site;
    struct cell timing = cell_text(TIMINGS[item->activity->confirmation]);
    struct cell device = ran ? cell_number(ran->ran.device) : NO_CELL;
    struct cell stream = ran ? cell_number(ran->ran.stream) : NO_CELL;
    if (!item->kernel) {
        ROW(rows, TABLE_TRANSFERS, cell_text(site->kind == EVENT_COPY ? "copy" : "memset"),
            TIME_CELLS(item), timing, device, stream, cell_nonzero(item->call),
            cell_number(site->in_graph), ORIGIN_CELLS(item), cell_number(item->bytes),
            cell_text(direction_name(site->direction)),
            cell_text(ran ? memory_kind_name(ran->transfer.source_kind) : NULL),
            cell_text(ran ? memory_kind_name(ran->transfer.destination_kind) : NULL));
        return;
    }
    // Not the site's shape, which is dropped when a process has too many.
    const struct event_launch *launch = ran ? NULL : &item->activity->origin->launch;
    const uint64_t *grid = ran ? ran->kernel.grid : launch->grid;
    const uint64_t *block = ran ? ran->kernel.block : launch->block;
    uint64_t dynamic_bytes = ran ? ran->kernel.dynamic_shared_bytes : launch->dynamic_shared_bytes;
    ROW(rows, TABLE_KERNELS, cell_text(item->kernel->full), cell_text(item->kernel->brief),
        cell_text(item->kernel->category), cell_text(site_library(site)), TIME_CELLS(item), timing,
        device, stream, cell_nonzero(item->call), cell_number(site->in_graph), ORIGIN_CELLS(item),
        cell_number(grid[0]), cell_number(grid[1]), cell_number(grid[2]), cell_number(block[0]),
        cell_number(block[1]), cell_number(block[2]), cell_nonzero(site->registers),
        cell_number(site->static_shared_bytes + dynamic_bytes));
}

static void call_add(const struct rows *rows, const struct item *item)
{
    const struct event *event = item->event;
    const struct memory_pool *pool = item->pool;
#define CALL_CELLS \
    cell_text(item->name), TIME_CELLS(item), cell_number(item->thread), ORIGIN_CELLS(item)
    if (event_gives_work(event))
        ROW(rows, TABLE_LAUNCHES, cell_number(item->call), CALL_CELLS,
            cell_number(event->work.capture != 0), cell_number(item->work_count));
    else if (event->kind == EVENT_ALLOCATION || event->kind == EVENT_FREE)
        ROW(rows, TABLE_MEMORY, CALL_CELLS,
            cell_text(event->kind == EVENT_FREE ? "free" : "allocate"),
            cell_text(memory_kind_name(event->memory.kind)), cell_number(event->memory.address),
            cell_nonzero(item->bytes), pool && !pool->is_host ? cell_number(pool->device) : NO_CELL,
            pool ? cell_number(pool->bytes) : NO_CELL);
    else
        ROW(rows, TABLE_CALLS, CALL_CELLS, cell_text(item->error));
}

static void item_add(const struct item *item, void *context)
{
    struct event_rows *out = context;
    if (item->kind == ITEM_WORK)
        work_add(out->rows, item);
    else if (item->kind == ITEM_CALL)
        call_add(out->rows, item);
    else if (item->kind == ITEM_RANGE || item->kind == ITEM_MARK)
        ROW(out->rows, TABLE_RANGES, cell_text(item->name),
            cell_text(process_string(out->process, item->event->range.domain)),
            cell_number(item->start_ns),
            cell_if(item->kind == ITEM_RANGE, item->end_ns - item->start_ns),
            cell_number(item->thread));
    if (item->site && item->event)
        stacks_add(out, &item->event->call);
}

void event_rows_stream(const struct rows *rows, const struct subject *subject,
                       const struct gpu_filter *filter)
{
    struct event_rows out = {.rows = rows, .process = subject->process};
    items_stream(subject, filter, &(struct item_consumer){item_add, &out});
    map_free(&out.python_stacks);
    map_free(&out.native_stacks);
}
