#include "analyzer/render/gpu/top.h"

#include <sys/ioctl.h>

#include "analyzer/base/strings.h"
#include "analyzer/base/units.h"
#include "analyzer/checks/gpu/hang.h"
#include "analyzer/render/gpu/kernels.h"
#include "analyzer/render/gpu/report.h"
#include "analyzer/render/table.h"
#include "analyzer/render/terminal.h"

#define KERNELS_SHOWN 10
#define PROCESSES_SHOWN 8
#define KERNELS_SHOWN_MIN 3
// The heading, two tables' headings and tails, the blank lines, and a few notes.
#define OTHER_LINES 13
#define HOME_AND_ERASE "\033[H\033[J"

// The steps of a job that has stalled leave out the stall, and the whole window must count here.
static double busy_share(const struct gpu_process *gpu)
{
    uint64_t timed_ns = split_total_ns(&gpu->steady);
    uint64_t window_ns =
        excess(gpu->join.latest_ns, MAX(gpu->source.from_ns, gpu->source.process->cuda_start_ns));
    uint64_t stall_ns = gpu->state == GPU_IDLE || gpu->hangs ? gpu_silence_ns(gpu) : 0;
    return ratio(timed_ns - split_idle_ns(&gpu->steady), timed_ns) *
           (1 - MIN(ratio(stall_ns, window_ns), 1));
}

static bool share_is_known(const struct gpu_process *gpu)
{
    return gpu->counts.kernels[RAN_TIMED]
               ? split_total_ns(&gpu->steady) != 0
               : !gpu_counts_kernels(&gpu->counts) && !gpu->hangs && gpu->state != GPU_BUSY;
}

static void process_add(struct table *table, const struct gpu_summary *summary,
                        const struct gpu_process *gpu)
{
    char *label = gpu_process_label(gpu);
    table_cell(table, "%s", label);
    free(label);
    table_cell(table, "%s", gpu->source.process->host);
    table_cell(table, "%s", state_name(gpu->state));
    table_cell(table, "%s",
               gpu->statistics.count ? figure_duration(gpu->statistics.median_ns).text : "-");
    table_cell(table, "%s", share_is_known(gpu) ? figure_share(busy_share(gpu)).text : "-");
    table_cell(table, "%s", figure_count(gpu_counts_kernels(&gpu->counts)).text);
    table_cell(table, "%s", figure_bytes(gpu->memory.device_bytes).text);
    const struct sighting *last = &gpu->last.last_launch;
    if (last->site && summary->job.state != GPU_ENDED)
        table_cell(table, "%s at %s", last_launch_age(summary, gpu), site_place(last->site)->label);
    else
        table_cell(table, "%s", last->site ? site_place(last->site)->label : "");
}

struct row {
    const struct gpu_process *gpu;
    bool stands_out;
};

// Of many ranks, those are shown that hold up the rest, or that are not doing what the job is.
static int row_compare(const void *a, const void *b)
{
    const struct row *first = a;
    const struct row *second = b;
    int order = ORDER_OF(second->stands_out, first->stands_out);
    if (!order)
        order = ORDER_OF(second->gpu->collectives.delay_ns, first->gpu->collectives.delay_ns);
    return order ? order : ORDER_OF(first->gpu, second->gpu);
}

static void processes_print(FILE *out, const struct gpu_summary *summary)
{
    LIST(struct row) rows = {0};
    list_each(gpu, &summary->processes)
        list_push(&rows, (struct row){gpu, gpu == summary->job.straggler ||
                                               (gpu->state != summary->job.state &&
                                                gpu->state != GPU_ENDED)});
    if (rows.count > PROCESSES_SHOWN)
        list_sort(&rows, row_compare);
    struct table table = {.alignment = "lclrrrrc", .indent = 2};
    table_heading(&table, "process host state step GPU_busy kernels memory last_launch");
    for (size_t i = 0; i < MIN(rows.count, PROCESSES_SHOWN); i++)
        process_add(&table, summary, rows.items[i].gpu);
    table_print(out, &table);
    if (rows.count > PROCESSES_SHOWN)
        terminal_line(out, "  and %zu more; --json has them all", rows.count - PROCESSES_SHOWN);
    list_free(&rows);
}

static char *top_verdict(const struct gpu_summary *summary)
{
    if (!summary->main)
        return text_format("No process %shas started CUDA.",
                           summary->filter.by_rank ? "of that rank " : "");
    char *verdict = job_verdict(summary);
    return verdict ? verdict
           : summary->job.state == GPU_ENDED
               ? text_format("The job has ended.")
               : text_format("The job shows no sign of life: it was killed or stopped.");
}

static void screen_print(FILE *out, const struct gpu_summary *summary, size_t kernels)
{
    terminal_line(out, "Trace %s, the last %s", summary->recording->trace.path,
                  figure_age(summary->filter.last_ns).text);
    terminal_line(out, "%s", top_verdict(summary));
    if (!summary->main)
        return;
    fputc('\n', out);
    processes_print(out, summary);
    if (summary->kernels.count) {
        fputc('\n', out);
        kernels_print(out, summary, BY_KERNEL, kernels);
    }
    gpu_caveats_print(out, summary);
}

void top_print(FILE *out, const struct gpu_summary *summary)
{
    screen_print(out, summary, KERNELS_SHOWN);
}

void top_draw(FILE *out, const struct gpu_summary *summary)
{
    struct winsize size = {0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    size_t room = excess(size.ws_row, OTHER_LINES + MIN(summary->processes.count, PROCESSES_SHOWN));
    // In one write, it does not flicker.
    static char screen[1 << 16];
    setvbuf(out, screen, _IOFBF, sizeof screen);
    fputs(HOME_AND_ERASE, out);
    screen_print(out, summary, size.ws_row ? MAX(room, KERNELS_SHOWN_MIN) : KERNELS_SHOWN);
}

static json_t *process_row_json(const struct gpu_summary *summary, const struct gpu_process *gpu)
{
    const struct sighting *last = &gpu->last.last_launch;
    json_t *launch =
        last->site ? place_json(json_pack("{so}", "age_ns",
                                          json_count(gpu_age_ns(summary, gpu, last->time_ns))),
                                site_place(last->site))
                   : json_null();
    json_t *object = gpu_process_json(gpu);
    json_object_update_new(
        object,
        json_pack("{ss so so so so so}", "state", state_name(gpu->state), "median_step_ns",
                  gpu->statistics.count ? json_count(gpu->statistics.median_ns) : json_null(),
                  "busy_share", share_is_known(gpu) ? json_real(busy_share(gpu)) : json_null(),
                  "kernels", json_count(gpu_counts_kernels(&gpu->counts)), "memory_bytes",
                  json_count(gpu->memory.device_bytes), "last_launch", launch));
    return object;
}

json_t *top_json(const struct gpu_summary *summary)
{
    json_t *processes = json_array();
    list_each(gpu, &summary->processes)
        json_array_append_new(processes, process_row_json(summary, gpu));
    json_t *document = gpu_document_json(summary);
    json_object_update_new(
        document,
        json_pack("{so so so so so}", "last_ns", json_count(summary->filter.last_ns), "state",
                  json_text(summary->main ? state_name(summary->job.state) : NULL), "verdict",
                  json_text(top_verdict(summary)), "processes", processes, "hot_kernels",
                  kernels_json(summary, BY_KERNEL, KERNELS_SHOWN)));
    return document;
}
