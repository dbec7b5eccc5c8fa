#include "analyzer/render/gpu/report.h"

#include "analyzer/base/figure.h"
#include "analyzer/base/strings.h"
#include "analyzer/checks/gpu/hang.h"
#include "analyzer/checks/gpu/verdict.h"
#include "analyzer/gpu/effort.h"
#include "analyzer/render/gpu/kernels.h"
#include "analyzer/render/gpu/steps.h"
#include "analyzer/render/table.h"
#include "analyzer/render/terminal.h"
#include "analyzer/views/communicators.h"
#include "analyzer/views/gpu.h"
#include "analyzer/views/host.h"
#include "analyzer/views/kernels.h"
#include "analyzer/views/processes.h"
#include "analyzer/views/ranks.h"
#include <sys/param.h>

#define RANKS_SHOWN 16
#define FLOWS_SHOWN 8
#define STACKS_SHOWN 8
#define FRAMES_SHOWN 8
// Of all kernel time.
#define GAIN_SHOWN 0.02

void ranks_print(FILE *out, const struct gpu_summary *summary)
{
    rows_print(out, rank_rows(summary, RANKS_SHOWN), RANKS_SHOWN,
               ", which delay the others less; --json has them all");
}

void gpu_verdict_print(FILE *out, const struct gpu_summary *summary)
{
    const char *now = summary ? job_verdict(summary) : NULL;
    if (now)
        terminal_line(out, "%s", now);
    char *verdict = summary ? gpu_verdict(summary) : NULL;
    if (verdict)
        terminal_line(out, "%s", verdict);
    free(verdict);
}

struct stack_group {
    const struct gpu_process *first;
    string_list labels;
    bool is_awaited;
};

// A thread that waits for the GPU spins, so its own state would mislead.
static bool was_waiting_for_gpu(const struct gpu_process *gpu)
{
    const struct site *blocked = gpu->last.blocked.site;
    return blocked && text_equal(python_stack_label(site_frame(blocked)),
                                 python_stack_label(gpu->last_sample.frame));
}

static void stack_print(FILE *out, struct stack_group *group)
{
    const struct host_sample *sample = &group->first->last_sample;
    size_t count = group->labels.count;
    group->labels.count = MIN(count, RANKS_SHOWN);
    char *who = strings_join(&group->labels, ", ");
    char *state = was_waiting_for_gpu(group->first) ? text_format("waiting for the GPU")
                                                    : sample_state_text(sample);
    if (count > RANKS_SHOWN)
        terminal_line(out, "  %s and %zu more: %s", who, count - RANKS_SHOWN, state);
    else
        terminal_line(out, "  %s: %s", who, state);
    string_list lines = python_stack_lines(sample->frame, true);
    for (size_t i = 0; i < MIN(lines.count, FRAMES_SHOWN); i++)
        terminal_line(out, "      %s", lines.items[i]);
    strings_free(&lines);
    free(who);
    free(state);
}

// The rank that the others wait for comes first, and then the rarest stacks.
static int group_compare(const void *a, const void *b)
{
    const struct stack_group *first = a;
    const struct stack_group *second = b;
    if (first->is_awaited != second->is_awaited)
        return first->is_awaited ? -1 : 1;
    int order = ORDER_OF(first->labels.count, second->labels.count);
    return order ? order : ORDER_OF(first->first, second->first);
}

static void stacks_print(FILE *out, const struct gpu_summary *summary)
{
    LIST(struct stack_group) groups = {0};
    struct map index_of = {0};
    list_each(gpu, &summary->processes) {
        if (!process_shows_stack(gpu))
            continue;
        uint64_t state = was_waiting_for_gpu(gpu) ? UINT64_MAX : gpu->last_sample.state;
        uint64_t key = hash_text(state, python_stack_label(gpu->last_sample.frame));
        if (!map_get(&index_of, key) || !groups.items) {
            list_push(&groups, (struct stack_group){.first = gpu});
            map_set(&index_of, key, groups.count);
        }
        struct stack_group *group = &groups.items[map_get(&index_of, key) - 1];
        list_push(&group->labels, gpu_process_label(gpu));
        group->is_awaited |= gpu == summary->job.straggler;
    }
    map_free(&index_of);
    if (!groups.count)
        return;
    list_sort(&groups, group_compare);
    terminal_line(out, "Where each process %s:",
                  state_is_live(summary->job.state) ? "is now" : "was last seen");
    for (size_t i = 0; i < MIN(groups.count, STACKS_SHOWN); i++)
        stack_print(out, &groups.items[i]);
    if (groups.count > STACKS_SHOWN)
        terminal_line(out, "  and %zu more stacks; --json has them all",
                      groups.count - STACKS_SHOWN);
    fputc('\n', out);
    list_free(&groups);
}

static void energy_print(FILE *out, const struct gpu_summary *summary)
{
    const struct device_state *state = job_worst_device(summary, NULL);
    if (!state || job_step_joules(summary) <= 0)
        return;
    bool is_one = summary->processes.count == 1 && summary->main->devices.count <= 1;
    char *reasons = throttle_reasons_text(state->reasons);
    char *clock =
        is_one && state->clock_mhz > 0
            ? text_format(" and %s MHz%s%s", figure_count(scaled(1, state->clock_mhz)).text,
                          reasons ? ", limited by " : "", text_or(reasons, ""))
            : NULL;
    double joules = job_step_joules(summary);
    terminal_line(out, "  It takes %.*f J%s, at %s W%s.", joules < 1 ? 3 : 1, joules,
                  state->neighbour.share > 0 ? " with the other process's work" : "",
                  figure_count(scaled(1, job_watts(summary))).text, text_or(clock, ""));
    free(clock);
    free(reasons);
}

static void utilisation_print(FILE *out, const struct gpu_summary *summary)
{
    struct effort effort = job_effort(summary);
    if (effort.needed_flops <= 0 || !summary->steady_ns)
        return;
    double utilisation = job_flop_utilisation(summary, &effort);
    double uncounted = effort_uncounted_share(&effort);
    char *rate = value_text(value_of_real(job_tflops(summary, &effort)), UNIT_REAL);
    char *share = utilisation >= 0
                      ? text_format("%s of the GPU's peak for %s", figure_share(utilisation).text,
                                    effort_peak_name(&effort))
                      : text_format("on a GPU whose peak is not known");
    terminal_line(out, "  It does %s%s TFLOP/s%s, %s; %s of kernel time could not be counted.",
                  effort.is_estimate ? "about " : "", rate,
                  summary->working_processes > 1 ? " in each process" : "", share,
                  figure_share(uncounted).text);
    free(share);
    free(rate);
}

static void gains_print(FILE *out, const struct gpu_summary *steady)
{
    if (!kernels_set_pace(steady))
        return;
    kernel_list ranked = kernels_by_gain(&steady->kernels);
    size_t worthwhile = 0;
    while (worthwhile < MIN(ranked.count, HOT_KERNELS) &&
           group_effort(&ranked.items[worthwhile]->group).gain_ns >
               GAIN_SHOWN * (double)steady->kernel_ns)
        worthwhile++;
    if (worthwhile) {
        terminal_line(out,
                      "Kernels by the time that could be won (`gputrace kernels --sort gain`):");
        rows_print(out, ROWS(kernel_verdict_view, &ranked, (struct scope){0}), worthwhile, NULL);
        fputc('\n', out);
    }
    list_free(&ranked);
}

void gpu_report_print(FILE *out, const struct gpu_summary *summary)
{
    if (summary)
        stacks_print(out, summary);
    if (!summary || !summary->kernels.count)
        return;
    const struct step_statistics *statistics = &summary->main->statistics;
    if (statistics->count && split_total_ns(&summary->steady)) {
        terminal_line(
            out, "The mean of %s steady step%s, of %s kernel%s (`gputrace steps`):",
            figure_count(summary->main->steady_steps).text, plural(summary->main->steady_steps),
            figure_count(statistics->typical->kernels).text, plural(statistics->typical->kernels));
        split_print(out, summary);
        energy_print(out, summary);
        utilisation_print(out, summary);
        fputc('\n', out);
    }
    struct rows periodic = periodic_rows(summary);
    if (periodic.count) {
        terminal_line(out, "Work that only some steps have:");
        rows_print(out, periodic, 0, "");
        fputc('\n', out);
    }
    if (summary->main->devices.count > 1) {
        terminal_line(out, "The GPUs of %s:", gpu_process_label(summary->main));
        rows_print(out, device_rows(summary->main), 0, "");
        fputc('\n', out);
    }
    const char *device = gpu_device_name(summary);
    terminal_line(out,
                  "%s%s%s%s (`gputrace kernels`):", summary->kernel_ns ? "Hot kernels" : "Kernels",
                  device ? " on " : "", device ? device : "",
                  summary->steady_steps ? ", in steady steps" : "");
    const struct gpu_summary *steady = summary_after_warm_up(summary);
    kernels_print(out, steady, BY_KERNEL, HOT_KERNELS);
    fputc('\n', out);
    gains_print(out, steady);
    if (summary->communicators.flows.count) {
        terminal_line(
            out, "Collectives%s, for each rank:", summary->steady_steps ? " in steady steps" : "");
        rows_print(out, flow_rows(summary), FLOWS_SHOWN, "; --json has them all");
        fputc('\n', out);
    }
    if (summary->processes.count < 2)
        return;
    terminal_line(out, "Processes that used CUDA:");
    ranks_print(out, summary);
    fputc('\n', out);
}

bool gpu_heading_print(FILE *out, const struct gpu_summary *summary)
{
    const char *path =
        text_format("%s%s", summary->recording->trace.path, run_label(summary->recording));
    bool is_filtered = gpu_filter_is_set(&summary->filter);
    if (!summary->main) {
        terminal_line(out, "Trace %s: no process %sused CUDA.", path,
                      is_filtered ? "of that rank " : "");
        return false;
    }
    uint64_t launches = gpu_counts_kernels(&summary->counts);
    char *time =
        gpu_counts_have_times(&summary->counts)
            ? text_format(", which ran for %s%s", gpu_is_estimated(summary) ? "about " : "",
                          figure_duration(summary->kernel_ns).text)
            : NULL;
    terminal_line(out, "Trace %s%s: %s launch%s of %s kernel%s%s", path,
                  is_filtered ? ", filtered" : "", figure_count(launches).text, plural_es(launches),
                  figure_count(summary->kernels.count).text, plural(summary->kernels.count),
                  time ? time : "");
    free(time);
    return true;
}

void gpu_caveats_print(FILE *out, const struct gpu_summary *summary)
{
    string_list notes = gpu_notes(summary);
    if (notes.count)
        fputc('\n', out);
    list_each(note, &notes)
        terminal_line(out, "note: %s", *note);
    strings_free(&notes);
}
