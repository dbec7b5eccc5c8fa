#include "analyzer/views/tables.h"
#include "analyzer/views/counters.h"

#include "analyzer/base/units.h"
#include "analyzer/gpu/kernels.h"
#include "analyzer/gpu/parts.h"
#include "analyzer/views/findings.h"
#include "analyzer/views/libraries.h"
#include "analyzer/views/processes.h"
#include "analyzer/views/report.h"
#include "analyzer/views/steps.h"
#include "format/values.h"

static void times_add(struct row *row, const struct item *item)
{
    COLUMN("start_ns", NULL, UNIT_MOMENT, NONZERO(item->start_ns));
    bool is_read = !row->is_heading && item->kind == ITEM_WORK && item->activity->reading;
    COLUMN("duration_ns", NULL, UNIT_NS,
           IF(is_read || (item->start_ns && item->kind != ITEM_MARK),
              is_read ? activity_measured_ns(item->activity) : item->end_ns - item->start_ns));
}

static void origin_add(struct row *row, const struct item *item)
{
    COLUMN("step", NULL, UNIT_NUMBER, item->moment.step);
    COLUMN("range", NULL, UNIT_TEXT, item->moment.range);
    COLUMN("operation", NULL, UNIT_TEXT, site_operation(item->site));
    COLUMN("file", NULL, UNIT_TEXT, site_place(item->site)->file);
    COLUMN("line", NULL, UNIT_NUMBER, NONZERO(site_place(item->site)->line));
    COLUMN("python_stack", NULL, UNIT_NUMBER,
           NONZERO(item->event ? item->event->call.python_frame : 0));
    COLUMN("native_stack", NULL, UNIT_NUMBER,
           NONZERO(item->event ? item->event->call.native_stack : 0));
}

static void work_add(struct row *row, const struct item *item)
{
    static const char *const TIMINGS[] = {[RAN_TIMED] = "timed",
                                          [RAN_READ] = "events",
                                          [RAN_OUTSIDE_SAMPLE] = "outside-sample",
                                          [RAN_IN_REPLAY] = "in-replay",
                                          [RAN_UNTIMED] = "off",
                                          [RAN_UNCONFIRMED] = "unconfirmed"};
    times_add(row, item);
    COLUMN("timing", NULL, UNIT_TEXT, TIMINGS[item->activity->confirmation]);
    COLUMN("device", NULL, UNIT_NUMBER, IF(item->activity->ran, item->device));
    COLUMN("stream", NULL, UNIT_NUMBER, IF(item->activity->ran, item->activity->ran->ran.stream));
    COLUMN("launch", NULL, UNIT_NUMBER, NONZERO(item->call));
    COLUMN("in_graph", NULL, UNIT_FLAG, item->site->in_graph);
    origin_add(row, item);
}

// What its site's total counts for it; 0 unless that is an estimate.
static uint64_t activity_estimated_ns(const struct activity *activity, const struct site *site)
{
    if (activity->reading)
        return activity_measured_ns(activity);
    if (activity->expected_ns)
        return activity->expected_ns;
    return activity->confirmation == RAN_OUTSIDE_SAMPLE ? scaled(1, site_mean_ns(site)) : 0;
}

static uint64_t replay_estimated_ns(const struct item *call)
{
    const struct activity *whole = call->work->items;
    if (!call->work->count || whole->kind != EVENT_GRAPH_LAUNCH)
        return 0;
    return activity_estimated_ns(whole, site_of_activity(call->uses, whole)->site);
}

static void kernel_run_view(struct row *row, const void *kernel)
{
    static const char *const KEYS[] = {"grid_x",  "grid_y",  "grid_z",
                                       "block_x", "block_y", "block_z"};
    const struct item *item = kernel;
    // Not the site's shape, which is dropped when a process has too many.
    struct shape shape = row->is_heading ? (struct shape){0} : activity_shape(item->activity);
    COLUMN("name", NULL, UNIT_TEXT, item->site->kernel->name);
    COLUMN("short_name", NULL, UNIT_TEXT, item->name);
    COLUMN("category", NULL, UNIT_TEXT, kernel_category_name(item->site->kernel->category));
    COLUMN("library", NULL, UNIT_TEXT, site_library(item->site));
    work_add(row, item);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        COLUMN(KEYS[i], NULL, UNIT_COUNT, i < 3 ? shape.grid[i] : shape.block[i - 3]);
    COLUMN("registers", NULL, UNIT_COUNT, NONZERO(item->site->registers));
    COLUMN("shared_bytes", NULL, UNIT_BYTES,
           (uint64_t)item->site->static_shared_bytes + shape.dynamic_shared_bytes);
    const struct part *part = row->is_heading ? NULL : item_part(item);
    COLUMN("flops", NULL, UNIT_COUNT, IF(part, NONZERO(scaled(1, part->flops))));
    COLUMN("bytes", NULL, UNIT_BYTES, IF(part, NONZERO(scaled(1, part->bytes))));
    COLUMN("call", NULL, UNIT_TEXT,
           IF(part && part->operation && part->operation->kind, part->operation->name));
    COLUMN("shapes", NULL, UNIT_TEXT, part_shapes(part));
    hardware_add_columns(row, row->is_heading ? (struct hardware_use){0} : item->site->hardware, 0);
    COLUMN("estimated_ns", NULL, UNIT_NS,
           NONZERO(activity_estimated_ns(item->activity, item->site)));
}

static const char *memory_kind_name(uint64_t kind)
{
    static const char *const NAMES[] = {
        [MEMORY_DEVICE] = "device",         [MEMORY_POOL] = "pool",
        [MEMORY_MANAGED] = "managed",       [MEMORY_PINNED] = "pinned",
        [MEMORY_REGISTERED] = "registered", [MEMORY_PHYSICAL] = "physical",
        [MEMORY_MAPPING] = "mapping",       [MEMORY_ARRAY] = "array",
        [MEMORY_PAGEABLE] = "pageable"};
    return NAME_IN(NAMES, kind);
}

static void transfer_view(struct row *row, const void *transfer)
{
    const struct item *item = transfer;
    const struct event *ran = row->is_heading ? NULL : item->activity->ran;
    COLUMN("kind", NULL, UNIT_TEXT, item->site->kind == EVENT_COPY ? "copy" : "memset");
    work_add(row, item);
    COLUMN("bytes", NULL, UNIT_BYTES, item->amount);
    COLUMN("direction", NULL, UNIT_TEXT, direction_name(item->site->direction));
    COLUMN("source", NULL, UNIT_TEXT, IF(ran, memory_kind_name(ran->transfer.source_kind)));
    COLUMN("destination", NULL, UNIT_TEXT,
           IF(ran, memory_kind_name(ran->transfer.destination_kind)));
    COLUMN("estimated_ns", NULL, UNIT_NS,
           NONZERO(activity_estimated_ns(item->activity, item->site)));
}

static void call_add(struct row *row, const struct item *item)
{
    COLUMN("function", NULL, UNIT_TEXT, item->name);
    times_add(row, item);
    COLUMN("thread", NULL, UNIT_NUMBER, item->thread);
    origin_add(row, item);
}

static void launch_view(struct row *row, const void *call)
{
    const struct item *item = call;
    COLUMN("launch", NULL, UNIT_NUMBER, item->call);
    call_add(row, item);
    COLUMN("captured", NULL, UNIT_FLAG, item->event->work.capture != 0);
    COLUMN("work_count", NULL, UNIT_COUNT, item_work_count(item));
    COLUMN("estimated_ns", NULL, UNIT_NS, NONZERO(replay_estimated_ns(item)));
}

static void call_view(struct row *row, const void *call)
{
    const struct item *item = call;
    call_add(row, item);
    COLUMN("error", NULL, UNIT_TEXT, item->error);
}

static void allocation_view(struct row *row, const void *call)
{
    const struct item *item = call;
    call_add(row, item);
    COLUMN("action", NULL, UNIT_TEXT, item->event->kind == EVENT_FREE ? "free" : "allocate");
    COLUMN("kind", NULL, UNIT_TEXT, memory_kind_name(item->event->memory.kind));
    COLUMN("address", NULL, UNIT_NUMBER, item->event->memory.address);
    COLUMN("bytes", NULL, UNIT_BYTES, NONZERO(item->amount));
    COLUMN("device", NULL, UNIT_NUMBER, IF(item->device != NO_DEVICE, item->device));
    COLUMN("held_bytes", NULL, UNIT_BYTES, IF(item->pool, item->pool->bytes));
}

static void range_view(struct row *row, const void *range)
{
    const struct item *item = range;
    COLUMN("name", NULL, UNIT_TEXT, item->name);
    COLUMN("domain", NULL, UNIT_TEXT, process_string(row->in.process, item->event->range.domain));
    times_add(row, item);
    COLUMN("thread", NULL, UNIT_NUMBER, item->thread);
}

static void span_view(struct row *row, const void *span)
{
    const struct item *item = span;
    COLUMN("kind", NULL, UNIT_TEXT, item->kind == ITEM_SPAN ? "span" : "sample");
    COLUMN("name", NULL, UNIT_TEXT, item->name);
    times_add(row, item);
    COLUMN("device", NULL, UNIT_NUMBER, IF(item->device != NO_DEVICE, item->device));
    COLUMN("thread", NULL, UNIT_NUMBER, NONZERO(item->thread));
    COLUMN("python_stack", NULL, UNIT_NUMBER, NONZERO(item->event->span.python_frame));
    COLUMN("native_stack", NULL, UNIT_NUMBER, NONZERO(item->event->span.native_stack));
    COLUMN("attributes", NULL, UNIT_TEXT, IF(item->attributes, attributes_label(item->attributes)));
}

static void counter_view(struct row *row, const void *counter)
{
    const struct item *item = counter;
    COLUMN("name", NULL, UNIT_TEXT, item->name);
    COLUMN("time_ns", NULL, UNIT_MOMENT, item->start_ns);
    COLUMN("device", NULL, UNIT_NUMBER, IF(item->device != NO_DEVICE, item->device));
    COLUMN("value", NULL, UNIT_COUNT, item->amount);
}

// The line of the frame's own function, whatever was inlined there.
static const struct native_line *native_source(const struct row *row,
                                               const struct stack_frame *frame)
{
    const native_line_list *lines =
        frame->native ? native_frame_lines(row->in.process, frame->native) : NULL;
    return lines && lines->count ? &lines->items[lines->count - 1] : NULL;
}

static void stack_frame_view(struct row *row, const void *item)
{
    const struct stack_frame *frame = item;
    const struct process *process = row->in.process;
    COLUMN("kind", NULL, UNIT_TEXT, frame->kind);
    COLUMN("stack", NULL, UNIT_NUMBER, frame->stack);
    COLUMN("depth", NULL, UNIT_NUMBER, frame->depth);
    COLUMN("function", NULL, UNIT_TEXT,
           frame->python ? frame->python->function : native_frame_function(process, frame->native));
    COLUMN("file", NULL, UNIT_TEXT,
           frame->python ? frame->python->file : object_tidy_path(process, frame->native->object));
    COLUMN("line", NULL, UNIT_NUMBER, IF(frame->python, frame->python->line));
    COLUMN("file_offset", NULL, UNIT_NUMBER, IF(frame->native, frame->native->offset));
    const struct native_line *source = row->is_heading ? NULL : native_source(row, frame);
    COLUMN("source_file", NULL, UNIT_TEXT, IF(source, source->file));
    COLUMN("source_line", NULL, UNIT_NUMBER, IF(source, source->line));
}

static void note_view(struct row *row, const void *note)
{
    COLUMN("note", NULL, UNIT_TEXT, (const char *)note);
}

static bool is_kernel(const struct item *item)
{
    return item->kind == ITEM_WORK && item->activity->kind == EVENT_KERNEL;
}

static bool is_transfer(const struct item *item)
{
    return item->kind == ITEM_WORK && !is_kernel(item);
}

static bool is_launch(const struct item *item)
{
    return item->kind == ITEM_CALL && event_gives_work(item->event);
}

static bool is_allocation(const struct item *item)
{
    return item->kind == ITEM_CALL &&
           (item->event->kind == EVENT_ALLOCATION || item->event->kind == EVENT_FREE);
}

static bool is_other_call(const struct item *item)
{
    return item->kind == ITEM_CALL && !is_launch(item) && !is_allocation(item);
}

static bool is_range(const struct item *item)
{
    return item->kind == ITEM_RANGE || item->kind == ITEM_MARK;
}

static bool is_span(const struct item *item)
{
    return item->kind == ITEM_SPAN || item->kind == ITEM_SAMPLE;
}

static bool is_counter(const struct item *item)
{
    return item->kind == ITEM_COUNTER && !item->pool;
}

static struct rows steps_of(struct scope in)
{
    return step_rows(in.gpu, in);
}

static struct rows process_of(struct scope in)
{
    return rows_one(process_view, in.process, in);
}

static struct rows libraries_of(struct scope in)
{
    mapped_list libraries = in.linker ? libraries_listed(in.linker) : (mapped_list){0};
    return ROWS(library_view, &libraries, in);
}

static struct rows findings_of(struct scope in)
{
    return ROWS(finding_view, &in.report->findings, in);
}

static struct rows health_of(struct scope in)
{
    string_list notes = report_health(in.report);
    return ROWS(note_view, &notes, in);
}

const struct sql_table SQL_TABLES[SQL_TABLES_MAX] = {
    {"kernels", kernel_run_view, .takes = is_kernel},
    {"transfers", transfer_view, .takes = is_transfer},
    {"launches", launch_view, .takes = is_launch},
    {"calls", call_view, .takes = is_other_call},
    {"memory", allocation_view, .takes = is_allocation},
    {"ranges", range_view, .takes = is_range},
    {"spans", span_view, .takes = is_span},
    {"counters", counter_view, .takes = is_counter},
    {"steps", step_view, .of_process = steps_of},
    {"stacks", .view = stack_frame_view},
    {"processes", process_view, .of_process = process_of},
    {"libraries", library_view, .of_process = libraries_of},
    {"findings", finding_view, .of_run = findings_of},
    {"health", note_view, .of_run = health_of},
};

const struct sql_table *sql_table_named(const char *name)
{
    for (const struct sql_table *table = SQL_TABLES; table->name; table++)
        if (value_is(name, table->name))
            return table;
    return NULL;
}
