#include "analyzer/views/kernels.h"

#include <inttypes.h>

#include "analyzer/base/strings.h"
#include "analyzer/gpu/occupancy.h"
#include "analyzer/system/packages.h"
#include "analyzer/views/counters.h"
#include "analyzer/views/effort.h"

#define MEDIAN 0.5
#define P99 0.99

const char *const GROUPING_NAMES[] = {"kernel",   "line",      "library", "range",
                                      "shape",    "category",  "phase",   "module",
                                      "function", "operation", NULL};

void frame_view(struct row *row, const void *item)
{
    const struct python_frame *frame = item;
    COLUMN("file", NULL, UNIT_TEXT, frame->file);
    COLUMN("line", NULL, UNIT_NUMBER, frame->line);
    COLUMN("function", NULL, UNIT_TEXT, frame->function);
}

void place_view(struct row *row, const void *item)
{
    const struct place *place = item;
    COLUMN("file", NULL, UNIT_TEXT, place->file);
    COLUMN("line", NULL, UNIT_NUMBER, NONZERO(place->line));
    COLUMN("function", NULL, UNIT_TEXT, place->function);
    if (place->via)
        NESTED("via", rows_one(frame_view, place->via, row->in));
}

struct value group_total(const struct site_group *group)
{
    struct value total = IF(group->all.timed || group->total_ns, group->total_ns);
    total.is_estimate = group->all.outside_sample || group->all.in_replay || group_error_ns(group);
    return total;
}

// `people` are those who are shown more than the count and the median.
static void times_add(struct row *row, const struct site_group *group, enum audience people)
{
    const struct histogram *durations = &group->durations;
    enum audience most = FOR_JSON | people;
    COLUMN_FOR(most, "share", "share", UNIT_SHARE,
               IF(group_total(group).type, ratio(group->total_ns, row->in.summary->kernel_ns)));
    COLUMN_FOR(most, "total_ns", "total", UNIT_NS, group_total(group));
    COLUMN_FOR(FOR_PAGE, "estimated", NULL, UNIT_FLAG, group_total(group).is_estimate);
    uint64_t error_ns = row->is_heading || !group_total(group).type ? 0 : group_error_ns(group);
    COLUMN_FOR(FOR_JSON | (people & FOR_TEXT), "total_error_ns", "+/-", UNIT_NS, NONZERO(error_ns));
    COLUMN("count", "count", UNIT_COUNT, group->all.count);
    COLUMN("timed_count", NULL, UNIT_COUNT, group->all.timed);
    COLUMN("min_ns", NULL, UNIT_NS, IF(durations->count, durations->min_ns));
    COLUMN("median_ns", "median", UNIT_NS,
           IF(durations->count, histogram_quantile(durations, MEDIAN)));
    COLUMN_FOR(most, "p99_ns", "p99", UNIT_NS,
               IF(durations->count, histogram_quantile(durations, P99)));
    COLUMN("max_ns", NULL, UNIT_NS, IF(durations->count, durations->max_ns));
}

// The hottest of the group's lines or kernels, and how many more there are.
static char *hottest_part(const struct site_group *group, enum grouping by)
{
    group_list parts = sites_group(&group->sites, by);
    const struct site_group *first = parts.items[0];
    char *text = NULL;
    if (by == BY_KERNEL || site_place(first->sites.items[0])->file)
        text = parts.count == 1 ? text_format("%s", first->label)
                                : text_format("%s (+%zu)", first->label, parts.count - 1);
    groups_free(&parts);
    return text;
}

static void line_view(struct row *row, const void *item)
{
    const struct site_group *line = item;
    string_list operations = {0};
    list_each(site, &line->sites)
        if (site_operation(*site))
            strings_add(&operations, site_operation(*site));
    place_view(row, site_place(line->sites.items[0]));
    COLUMN("count", NULL, UNIT_COUNT, line->all.count);
    COLUMN("total_ns", NULL, UNIT_NS, group_total(line));
    NESTED("operations", rows_of_texts(&operations));
    list_free(&operations);
}

static void lines_add(struct row *row, const struct kernel *kernel)
{
    group_list lines = sites_group(&kernel->group.sites, BY_LINE);
    group_list known = {0};
    list_each(line, &lines)
        if (site_place((*line)->sites.items[0])->file)
            list_push(&known, *line);
    NESTED("sites", ROWS(line_view, &known, row->in));
    list_free(&known);
    groups_free(&lines);
}

void kernel_view(struct row *row, const void *item)
{
    const struct kernel *kernel = item;
    COLUMN("name", NULL, UNIT_TEXT, kernel->name);
    COLUMN_FOR(FOR_JSON, "mangled_name", NULL, UNIT_TEXT, kernel->mangled);
    COLUMN("category", NULL, UNIT_TEXT, kernel_category_name(kernel->category));
    COLUMN("library", NULL, UNIT_TEXT, kernel->library);
    times_add(row, &kernel->group, FOR_ALL);
    effort_add_columns(row, &kernel->group, FOR_ALL);
    counters_add_columns(row, &kernel->group);
    COLUMN_FOR(FOR_JSON, "steady_ns", NULL, UNIT_NS,
               IF(group_total(&kernel->group).type, group_steady_ns(&kernel->group)));
    COLUMN("short_name", "kernel", UNIT_NAME, kernel->short_name);
    COLUMN_FOR(FOR_TEXT | FOR_PAGE, "launched_at", "launched at", UNIT_NAME,
               hottest_part(&kernel->group, BY_LINE_AND_OPERATION));
    if (row->audience & FOR_JSON)
        lines_add(row, kernel);
}

void kernel_verdict_view(struct row *row, const void *item)
{
    const struct kernel *kernel = item;
    verdict_add_columns(row, &kernel->group);
    COLUMN(NULL, "kernel", UNIT_NAME, kernel->short_name);
    COLUMN(NULL, "launched at", UNIT_NAME, hottest_part(&kernel->group, BY_LINE_AND_OPERATION));
}

static void dimensions_add(struct row *row, const struct shape *shape)
{
    NESTED("grid", rows_of_numbers(shape->grid, COUNT_OF(shape->grid), sizeof *shape->grid));
    NESTED("block", rows_of_numbers(shape->block, COUNT_OF(shape->block), sizeof *shape->block));
    COLUMN("dynamic_shared_bytes", NULL, UNIT_BYTES, shape->dynamic_shared_bytes);
}

// The scope's variant is the grouping.
static void group_view(struct row *row, const void *item)
{
    const struct site_group *group = item;
    struct site *site = group->sites.items[0];
    enum grouping by = row->in.variant;
    times_add(row, group, FOR_ALL);
    effort_add_columns(row, group, FOR_ALL);
    counters_add_columns(row, group);
    COLUMN("label", GROUPING_NAMES[by], UNIT_NAME, group->label);
    if (by == BY_OPERATION)
        shapes_add_columns(row, group);
    COLUMN("hottest_kernel", NULL, UNIT_NAME, site->kernel->short_name);
    COLUMN(NULL, by == BY_SHAPE ? "kernel" : "hottest kernel", UNIT_NAME,
           hottest_part(group, BY_KERNEL));
    if (by == BY_LINE)
        place_view(row, site_place(site));
    else if (by == BY_SHAPE)
        dimensions_add(row, &site->shape);
}

struct rows kernel_rows(const struct gpu_summary *summary, enum grouping by)
{
    struct scope in = {.summary = summary, .variant = (int)by};
    if (by == BY_KERNEL)
        return ROWS(kernel_view, &summary->kernels, in);
    group_list groups = sites_group(&summary->sites, by);
    return ROWS(group_view, &groups, in);
}

string_list python_stack_lines(const struct python_frame *innermost, bool brief)
{
    string_list lines = {0};
    for (const struct python_frame *frame = innermost; frame; frame = frame->caller) {
        if (python_frame_is_backward(frame))
            list_push(&lines, text_format("the backward pass of"));
        else if (!brief || !lines.count || !python_frame_is_framework(frame))
            list_push(&lines,
                      text_format("%s:%u in %s", frame->file, frame->line, frame->function));
    }
    return lines;
}

static void wait_view(struct row *row, const void *item)
{
    const struct site *site = item;
    COLUMN("call", NULL, UNIT_TEXT, site_name(site));
    COLUMN("count", NULL, UNIT_COUNT, site->totals.all.count);
    COLUMN("host_ns", NULL, UNIT_NS, site->totals.all.host_ns);
    site_view(row, site);
}

struct rows wait_rows(const site_list *waits)
{
    return ROWS(wait_view, waits, (struct scope){0});
}

string_list site_stack_lines(const struct site *site, bool brief)
{
    string_list lines = python_stack_lines(site_frame(site), brief);
    const struct native_frame *first = site_frame(site) ? NULL : site_first_native_frame(site);
    if (!first)
        return lines;
    list_each(frame, &site->native_stack->frames) {
        if (frame < first || !frame->object || (brief && native_frame_is_plumbing(site, frame)))
            continue;
        const char *function = native_frame_function(site->process, frame);
        const struct native_line *line = native_frame_line(site->process, frame, site->name);
        char *where =
            line ? text_format("%s:%u", line->file, line->line)
                 : text_format("%s+0x%" PRIx64, object_tidy_path(site->process, frame->object),
                               frame->offset - 1);
        if (line)
            function = native_line_function(site->process, frame, line);
        list_push(&lines,
                  text_format("%s%s%s", where, function ? " in " : "", text_or(function, "")));
        free(where);
    }
    return lines;
}

static bool function_is_unique(const struct gpu_summary *summary, const struct kernel *kernel,
                               const char *function)
{
    list_each(other, &summary->kernels)
        if (*other != kernel && strstr((*other)->name, function))
            return false;
    return true;
}

char *kernel_ncu_command(const struct gpu_summary *summary, const struct kernel *kernel)
{
    if (kernel->category == CATEGORY_COMMUNICATION || text_equal(kernel->name, REPLAYS_NAME))
        return NULL;
    char *plain = text_equal(kernel->name, kernel->mangled) ? text_format("%s", kernel->name)
                                                            : function_plain_name(kernel->name);
    const char *function = strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain;
    bool is_unique = function_is_unique(summary, kernel, function);
    char *name = shell_quote(is_unique ? function : kernel->mangled);
    const struct process *root = kernel->process;
    while (process_starter(root))
        root = process_starter(root);
    char *program = shell_line(&root->arguments);
    const struct site_group *group = &kernel->group;
    uint64_t skipped = group->steady.count
                           ? (group->all.count - group->steady.count) / summary->processes.count
                           : 0;
    char *command =
        text_format("ncu --set full --target-processes all %s--kernel-name %s "
                    "--launch-skip %" PRIu64 " --launch-count 1 %s",
                    is_unique ? "" : "--kernel-name-base mangled ", name, skipped, program);
    free(program);
    free(name);
    free(plain);
    return command;
}

char *kernel_package(const struct kernel *kernel)
{
    return kernel->library
               ? package_label(machine_package(kernel->process->machine, kernel->library))
               : NULL;
}

void caller_view(struct row *row, const void *item)
{
    const struct site_group *caller = item;
    times_add(row, caller, 0);
    site_view(row, caller->sites.items[0]);
}

void shape_view(struct row *row, const void *item)
{
    const struct site_group *shape = item;
    const struct site *site = shape->sites.items[0];
    struct occupancy occupancy = site_occupancy(site);
    COLUMN(NULL, "shape", UNIT_TEXT, shape->label);
    dimensions_add(row, &site->shape);
    times_add(row, shape, 0);
    COLUMN("registers", "registers", UNIT_COUNT | ZERO_IS_BLANK, site->registers);
    COLUMN("static_shared_bytes", NULL, UNIT_BYTES, site->static_shared_bytes);
    COLUMN(NULL, "shared", UNIT_BYTES | ZERO_IS_BLANK,
           (uint64_t)site->static_shared_bytes + site->shape.dynamic_shared_bytes);
    COLUMN("occupancy", "occupancy", UNIT_SHARE, IF(occupancy.limiter, occupancy.share));
    COLUMN("limiter", "limited by", UNIT_TEXT, occupancy.limiter);
    COLUMN("waves", "waves", UNIT_REAL, IF(occupancy.limiter, occupancy.waves));
}

void kernel_detail_view(struct row *row, const void *item)
{
    const struct kernel *kernel = item;
    group_list callers = sites_group(&kernel->group.sites, BY_LINE_AND_OPERATION);
    group_list shapes = sites_group(&kernel->group.sites, BY_SHAPE);
    kernel_view(row, kernel);
    COLUMN("package", NULL, UNIT_TEXT, kernel_package(kernel));
    COLUMN("architecture", NULL, UNIT_NUMBER,
           NONZERO(kernel->code ? kernel->code->machine_architecture : 0));
    shapes_add_columns(row, &kernel->group);
    NESTED("callers", ROWS(caller_view, &callers, row->in));
    NESTED("shapes", ROWS(shape_view, &shapes, row->in));
    COLUMN("ncu", NULL, UNIT_TEXT, kernel_ncu_command(row->in.summary, kernel));
    groups_free(&callers);
    groups_free(&shapes);
}

void site_view(struct row *row, const void *item)
{
    struct site *site = (struct site *)item;
    string_list lines = site_stack_lines(site, false);
    place_view(row, site_place(site));
    COLUMN("operation", NULL, UNIT_TEXT, site_operation(site));
    COLUMN_FOR(FOR_PAGE, "caller", NULL, UNIT_TEXT, site_caller_library(site));
    NESTED("stack", rows_of_texts(&lines));
    strings_free(&lines);
}
