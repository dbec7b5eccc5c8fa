#include "analyzer/render/gpu/kernels.h"

#include "analyzer/base/strings.h"
#include "analyzer/base/units.h"
#include "analyzer/render/table.h"
#include "analyzer/render/terminal.h"

#define MEDIAN 0.5
#define P99 0.99

const char *const GROUPING_NAMES[] = {"kernel", "line",     "library",   "range",
                                      "shape",  "category", "operation", NULL};

static bool group_has_time(const struct site_group *group)
{
    return group->all.timed || group->total_ns;
}

char *group_total_label(const struct site_group *group)
{
    return group_has_time(group) ? text_format("%s%s", group->all.outside_sample ? "~" : "",
                                               figure_duration(group->total_ns).text)
                                 : text_format("-");
}

static void figures_add(struct table *table, const struct gpu_summary *summary,
                        const struct site_group *group)
{
    // Without any times, their columns are left out.
    const char *absent = summary->counts.kernels[RAN_TIMED] ? "-" : "";
    char *total = group_total_label(group);
    bool has_time = group_has_time(group);
    table_cell(table, "%s",
               has_time ? figure_share(ratio(group->total_ns, summary->kernel_ns)).text : absent);
    table_cell(table, "%s", has_time ? total : absent);
    free(total);
    table_cell(table, "%s", figure_count(group->all.count).text);
    const struct histogram *durations = &group->durations;
    table_cell(table, "%s",
               durations->count ? figure_duration(histogram_quantile(durations, MEDIAN)).text
                                : absent);
    table_cell(table, "%s",
               durations->count ? figure_duration(histogram_quantile(durations, P99)).text
                                : absent);
}

// The hottest of the group's lines or kernels, and how many more there are.
static void detail_add(struct table *table, const struct site_group *group, enum grouping by)
{
    group_list parts = sites_group(&group->sites, by);
    const struct site_group *first = parts.count ? parts.items[0] : NULL;
    if (!first || (by != BY_KERNEL && !site_place(first->sites.items[0])->file))
        table_cell(table, "%s", "");
    else if (parts.count == 1)
        table_cell(table, "%s", first->label);
    else
        table_cell(table, "%s (+%zu)", first->label, parts.count - 1);
    groups_free(&parts);
}

void kernels_print(FILE *out, const struct gpu_summary *summary, enum grouping by, size_t limit)
{
    struct table table = {.alignment = "rrrrrcc", .indent = 2};
    table_heading(&table, "share total count median p99");
    table_cell(&table, "%s", GROUPING_NAMES[by]);
    table_cell(&table, by == BY_KERNEL  ? "launched at"
                       : by == BY_SHAPE ? "kernel"
                                        : "hottest kernel");
    group_list groups = sites_group(&summary->sites, by);
    size_t shown = limit ? MIN(limit, groups.count) : groups.count;
    uint64_t shown_ns = 0;
    for (size_t i = 0; i < shown; i++) {
        const struct site_group *group = groups.items[i];
        figures_add(&table, summary, group);
        table_cell(&table, "%s", group->label);
        detail_add(&table, group, by == BY_KERNEL ? BY_LINE_AND_OPERATION : BY_KERNEL);
        shown_ns += group->total_ns;
    }
    table_print(out, &table);
    if (shown < groups.count && summary->kernel_ns)
        terminal_line(out, "  and %zu more, with %s of the time", groups.count - shown,
                      figure_share(ratio(summary->kernel_ns - shown_ns, summary->kernel_ns)).text);
    else if (shown < groups.count)
        terminal_line(out, "  and %zu more", groups.count - shown);
    groups_free(&groups);
}

static json_t *time_json(bool is_known, uint64_t ns)
{
    return is_known ? json_count(ns) : json_null();
}

json_t *group_json(const struct gpu_summary *summary, const struct site_group *group)
{
    const struct histogram *durations = &group->durations;
    bool has_time = group_has_time(group);
    return json_pack("{so so so so so so so so}", "count", json_count(group->all.count),
                     "timed_count", json_count(group->all.timed), "total_ns",
                     time_json(has_time, group->total_ns), "share",
                     has_time ? json_real(ratio(group->total_ns, summary->kernel_ns)) : json_null(),
                     "min_ns", time_json(durations->count, durations->min_ns), "median_ns",
                     time_json(durations->count, histogram_quantile(durations, MEDIAN)), "p99_ns",
                     time_json(durations->count, histogram_quantile(durations, P99)), "max_ns",
                     time_json(durations->count, durations->max_ns));
}

json_t *place_json(json_t *object, const struct place *place)
{
    json_object_set_new(object, "file", json_text(place->file));
    json_object_set_new(object, "line", place->line ? json_count(place->line) : json_null());
    json_object_set_new(object, "function", json_text(place->function));
    return object;
}

json_t *shape_json(const struct shape *shape)
{
    const uint32_t *grid = shape->grid;
    const uint32_t *block = shape->block;
    return json_pack("{s[III] s[III] so}", "grid", (json_int_t)grid[0], (json_int_t)grid[1],
                     (json_int_t)grid[2], "block", (json_int_t)block[0], (json_int_t)block[1],
                     (json_int_t)block[2], "dynamic_shared_bytes",
                     json_count(shape->dynamic_shared_bytes));
}

static json_t *line_json(const struct site_group *line)
{
    string_list operations = {0};
    list_each(site, &line->sites)
        if (site_operation(*site))
            strings_add(&operations, site_operation(*site));
    json_t *object = place_json(json_object(), site_place(line->sites.items[0]));
    json_object_update_new(object,
                           json_pack("{so so so}", "count", json_count(line->all.count), "total_ns",
                                     time_json(group_has_time(line), line->total_ns), "operations",
                                     json_texts(&operations)));
    list_free(&operations);
    return object;
}

json_t *kernel_json(const struct gpu_summary *summary, const struct kernel *kernel)
{
    json_t *object = json_pack(
        "{so so so ss so}", "name", json_text(kernel->name), "short_name",
        json_text(kernel->short_name), "mangled_name", json_text(kernel->mangled), "category",
        kernel_category_name(kernel->category), "library", json_text(kernel->library));
    json_object_update_new(object, group_json(summary, &kernel->group));
    json_t *sites = json_array();
    group_list lines = sites_group(&kernel->group.sites, BY_LINE);
    list_each(line, &lines)
        if (site_place((*line)->sites.items[0])->file)
            json_array_append_new(sites, line_json(*line));
    groups_free(&lines);
    json_object_set_new(object, "sites", sites);
    return object;
}

static json_t *row_json(const struct gpu_summary *summary, const struct site_group *group,
                        enum grouping by)
{
    struct site *site = group->sites.items[0];
    if (by == BY_KERNEL)
        return kernel_json(summary, site->kernel);
    json_t *object = json_pack("{so so}", "label", json_text(group->label), "hottest_kernel",
                               json_text(site->kernel->short_name));
    if (by == BY_LINE)
        place_json(object, site_place(site));
    else if (by == BY_SHAPE)
        json_object_update_new(object, shape_json(&site->shape));
    json_object_update_new(object, group_json(summary, group));
    return object;
}

json_t *kernels_json(const struct gpu_summary *summary, enum grouping by, size_t limit)
{
    json_t *rows = json_array();
    group_list groups = sites_group(&summary->sites, by);
    for (size_t i = 0; i < groups.count && (!limit || i < limit); i++)
        json_array_append_new(rows, row_json(summary, groups.items[i], by));
    groups_free(&groups);
    return rows;
}
