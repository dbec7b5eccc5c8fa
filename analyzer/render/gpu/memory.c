#include "analyzer/render/gpu/memory.h"

#include <inttypes.h>

#include "analyzer/base/figure.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/gpu/holdings.h"
#include "analyzer/render/gpu/kernels.h"
#include "analyzer/render/gpu/report.h"
#include "analyzer/render/table.h"
#include "analyzer/render/terminal.h"

#define HOLDERS_SHOWN 10
#define CURVE_ROWS 4

uint64_t process_peak_bytes(const struct gpu_process *gpu)
{
    const struct memory_pool *pool = pool_fullest(&gpu->memory);
    return pool ? pool->peak_bytes : 0;
}

static void curve_print(FILE *out, const struct memory_pool *pool, uint64_t origin_ns)
{
    for (unsigned row = CURVE_ROWS; row--;) {
        char bars[MEMORY_CURVE_POINTS + 1] = {0};
        size_t length = 0;
        for (size_t i = 0; i < pool->curve_points; i++) {
            double height = ratio(pool->curve[i], pool->peak_bytes) * CURVE_ROWS - row;
            bars[i] = (char)(height > 0.5 ? '#' : height > 0 ? '.' : ' ');
            length = height > 0 ? i + 1 : length;
        }
        terminal_line(out, "  %10s |%.*s",
                      row == CURVE_ROWS - 1 ? figure_bytes(pool->peak_bytes).text : "", (int)length,
                      bars);
    }
    uint64_t start_ns = excess(pool->curve_start_ns, origin_ns);
    terminal_line(out, "  %10s  from %s to %s", "", figure_duration(start_ns).text,
                  figure_duration(start_ns + pool->curve_points * pool->curve_interval_ns).text);
}

static void holdings_print(FILE *out, holding_list holdings, const char *what)
{
    struct table table = {.alignment = "rrrrc", .indent = 2};
    table_heading(&table, "at_the_peak at_the_end after_warm-up allocations");
    table_cell(&table, "%s", what);
    for (size_t i = 0; i < MIN(holdings.count, HOLDERS_SHOWN); i++) {
        const struct holding *holding = &holdings.items[i];
        table_cell(&table, "%s", figure_bytes(holding->bytes_at_peak).text);
        table_cell(&table, "%s", figure_bytes(holding->bytes).text);
        table_cell(&table, "%s%s", holding->steady_growth > 0 ? "+" : "",
                   holding->steady_growth > 0 ? figure_bytes((uint64_t)holding->steady_growth).text
                                              : "");
        table_cell(&table, "%s", figure_count(holding->allocations).text);
        table_cell(&table, "%s", holding->label);
    }
    fputc('\n', out);
    table_print(out, &table);
    if (holdings.count > HOLDERS_SHOWN)
        terminal_line(out, "  and %zu more", holdings.count - HOLDERS_SHOWN);
    list_free(&holdings);
}

static void pool_print(FILE *out, const struct gpu_process *gpu, const struct memory_pool *pool)
{
    uint64_t capacity_bytes = pool_capacity_bytes(pool, gpu->source.process);
    char *name =
        pool->is_host ? text_format("Pinned host memory") : text_format("Device %u", pool->device);
    char *step = pool->peak_step ? text_format(", in step %" PRIu64, pool->peak_step) : NULL;
    fputc('\n', out);
    terminal_line(out, "%s: a peak of %s%s%s at %s%s; %s allocation%s and %s free%s", name,
                  figure_bytes(pool->peak_bytes).text, capacity_bytes ? " of " : "",
                  capacity_bytes ? figure_bytes(capacity_bytes).text : "",
                  figure_duration(excess(pool->peak_ns, gpu->source.origin_ns)).text,
                  step ? step : "", figure_count(pool->allocations).text, plural(pool->allocations),
                  figure_count(pool->frees).text, plural(pool->frees));
    free(name);
    free(step);
    if (!pool->is_host)
        curve_print(out, pool, gpu->source.origin_ns);
    holdings_print(out, holdings_by_line(pool), "line");
    if (!pool->is_host)
        holdings_print(out, holdings_by_library(pool), "library");
}

static void remarks_print(FILE *out, const struct gpu_process *gpu)
{
    uint64_t growth_bytes = steps_memory_growth(&gpu->steps, &gpu->statistics);
    if (growth_bytes)
        terminal_line(out, "Device memory grows by %s a step.", figure_bytes(growth_bytes).text);
    else if (gpu->statistics.count && gpu->memory.pools.count)
        terminal_line(out, "Device memory levels off within the %s steady steps.",
                      figure_count(gpu->statistics.count).text);
    const struct failed_call *failed = &gpu->last.out_of_memory;
    if (failed->failure)
        terminal_line(out, "Out of memory: %s at %s asked for %s, with %s allocated.",
                      failed->failure->function, site_place(failed->call.site)->label,
                      figure_bytes(failed->bytes).text, figure_bytes(failed->held_bytes).text);
    const char *framework = process_caching_allocator(gpu->source.process);
    if (framework)
        terminal_line(out,
                      "%s's caching allocator hides tensors: these are its pools, under the "
                      "lines that made them grow.",
                      framework);
}

void memory_print(FILE *out, const struct gpu_summary *summary)
{
    const struct gpu_process *shown = summary->main;
    list_each(gpu, &summary->processes)
        if (process_peak_bytes(gpu) > process_peak_bytes(shown))
            shown = gpu;
    if (summary->processes.count > 1) {
        char *label = gpu_process_label(shown);
        terminal_line(out, "Of %zu processes, %s has the highest peak.", summary->processes.count,
                      label);
        free(label);
    }
    if (!shown->memory.pools.count)
        terminal_line(out, "No memory was allocated.");
    remarks_print(out, shown);
    list_each(pool, &shown->memory.pools)
        pool_print(out, shown, *pool);
}

static json_t *holdings_json(holding_list holdings, bool by_line)
{
    json_t *array = json_array();
    list_each(holding, &holdings) {
        json_t *object =
            by_line ? place_json(json_object(), site_place(holding->site))
                    : json_pack("{so}", "library", json_text(site_caller_library(holding->site)));
        json_object_update_new(object, json_pack("{so so sI so}", "bytes_at_peak",
                                                 json_count(holding->bytes_at_peak), "bytes_at_end",
                                                 json_count(holding->bytes), "steady_growth_bytes",
                                                 (json_int_t)holding->steady_growth, "allocations",
                                                 json_count(holding->allocations)));
        json_array_append_new(array, object);
    }
    list_free(&holdings);
    return array;
}

static json_t *pool_json(const struct gpu_process *gpu, const struct memory_pool *pool)
{
    json_t *points = json_array();
    for (size_t i = 0; i < pool->curve_points; i++)
        json_array_append_new(points, json_count(pool->curve[i]));
    uint64_t origin_ns = gpu->source.origin_ns;
    json_t *curve =
        json_pack("{so so so}", "start_ns", json_count(excess(pool->curve_start_ns, origin_ns)),
                  "interval_ns", json_count(pool->curve_interval_ns), "bytes", points);
    return json_pack("{so so so so so so so so so so}", "device",
                     pool->is_host ? json_null() : json_count(pool->device), "peak_bytes",
                     json_count(pool->peak_bytes), "peak_ns",
                     json_count(excess(pool->peak_ns, origin_ns)), "peak_step",
                     json_count(pool->peak_step), "bytes_at_end", json_count(pool->bytes),
                     "allocations", json_count(pool->allocations), "frees", json_count(pool->frees),
                     "over_time", curve, "lines", holdings_json(holdings_by_line(pool), true),
                     "libraries", holdings_json(holdings_by_library(pool), false));
}

static json_t *failure_json(const struct failed_call *failed)
{
    if (!failed->failure)
        return json_null();
    return place_json(json_pack("{so so so}", "call", json_text(failed->failure->function),
                                "requested_bytes", json_count(failed->bytes), "allocated_bytes",
                                json_count(failed->held_bytes)),
                      site_place(failed->call.site));
}

json_t *memory_json(const struct gpu_summary *summary)
{
    json_t *processes = json_array();
    list_each(gpu, &summary->processes) {
        json_t *pools = json_array();
        list_each(pool, &gpu->memory.pools)
            json_array_append_new(pools, pool_json(gpu, *pool));
        json_t *object = gpu_process_json(gpu);
        json_object_update_new(
            object,
            json_pack("{so so so so}", "caching_allocator",
                      json_text(process_caching_allocator(gpu->source.process)),
                      "growth_bytes_per_step",
                      json_count(steps_memory_growth(&gpu->steps, &gpu->statistics)),
                      "out_of_memory", failure_json(&gpu->last.out_of_memory), "pools", pools));
        json_array_append_new(processes, object);
    }
    return processes;
}
