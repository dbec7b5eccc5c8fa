#include "analyzer/render/gpu/steps.h"

#include <inttypes.h>
#include <math.h>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/render/gpu/kernels.h"
#include "analyzer/render/table.h"
#include "analyzer/render/terminal.h"

#define PART_SHOWN_SHARE 0.005
#define DRIFT_SHOWN 0.03
#define SLOWEST_SHOWN 5

static void part_add(struct table *table, const struct gpu_summary *summary, uint64_t ns)
{
    double share = gpu_share(summary, ns);
    table_cell(table, "%s", figure_duration(scaled(gpu_step_ns(summary), share)).text);
    table_cell(table, "%s", figure_share(share).text);
}

static void busy_add(struct table *table, const struct gpu_summary *summary, const char *name,
                     uint64_t ns)
{
    if (gpu_share(summary, ns) < PART_SHOWN_SHARE)
        return;
    part_add(table, summary, ns);
    table_cell(table, "%s", name);
}

void split_print(FILE *out, const struct gpu_summary *summary)
{
    const struct split *split = &summary->steady;
    struct table table = {.alignment = "rrl", .indent = 2};
    busy_add(&table, summary, "compute", split->compute_ns);
    busy_add(&table, summary, "communication that no compute hides", split->communication_ns);
    busy_add(&table, summary, "copies and memsets that nothing hides", split->copy_ns);
    for (enum idle_cause cause = 0; cause < IDLE_CAUSES; cause++) {
        if (gpu_share(summary, split->idle_ns[cause]) < PART_SHOWN_SHARE)
            continue;
        part_add(&table, summary, split->idle_ns[cause]);
        const struct place *place = gpu_idle_place(summary, cause);
        if (place)
            table_cell(&table, "idle: %s, most of all %s %s", idle_cause_name(cause),
                       idle_cause_preposition(cause), place->label);
        else
            table_cell(&table, "idle: %s", idle_cause_name(cause));
    }
    table_print(out, &table);
}

struct phase_total {
    uint64_t steps;
    uint64_t ns;
    uint64_t kernels;
};

static struct phase_total phase_total(const struct gpu_process *gpu, enum step_phase phase)
{
    struct phase_total total = {0};
    steps_each(step, &gpu->steps) {
        if (step->phase != phase || !step->start_ns)
            continue;
        total.steps += step->number != 0;
        // The device's time does not cover what came before its first work.
        total.ns += phase == PHASE_STEADY && step->number ? step_duration_ns(step) : step->host_ns;
        total.kernels += step->kernels;
    }
    return total;
}

static void phases_print(FILE *out, const struct gpu_process *gpu)
{
    struct table table = {.alignment = "lrrr", .indent = 2};
    table_heading(&table, "phase steps time kernels");
    for (enum step_phase phase = PHASE_START_UP; phase <= PHASE_LAST; phase++) {
        struct phase_total total = phase_total(gpu, phase);
        if (!total.ns && !total.steps)
            continue;
        table_cell(&table, "%s", step_phase_name(phase));
        table_cell(&table, "%s", total.steps ? figure_count(total.steps).text : "");
        table_cell(&table, "%s", figure_duration(total.ns).text);
        table_cell(&table, "%s", figure_count(total.kernels).text);
    }
    table_print(out, &table);
}

static void distribution_print(FILE *out, const struct step_statistics *statistics)
{
    struct table table = {.alignment = "rrrrrr", .indent = 2};
    table_heading(&table, "min p25 median p75 p99 max");
    const uint64_t values_ns[] = {statistics->min_ns, statistics->p25_ns, statistics->median_ns,
                                  statistics->p75_ns, statistics->p99_ns, statistics->max_ns};
    for (size_t i = 0; i < COUNT_OF(values_ns); i++)
        table_cell(&table, "%s", figure_duration(values_ns[i]).text);
    table_print(out, &table);
    if (statistics->drift >= 1)
        terminal_line(out, "  They drift: the last quarter takes %.1f times as long as the first.",
                      statistics->drift + 1);
    else if (fabs(statistics->drift) >= DRIFT_SHOWN)
        terminal_line(out, "  They drift: the last quarter is %s %s than the first.",
                      figure_share(fabs(statistics->drift)).text,
                      statistics->drift > 0 ? "slower" : "faster");
}

// The part in which a step most exceeds the typical one.
static char *step_difference(const struct gpu_step *step, const struct gpu_step *typical)
{
    const struct split *own = &step->split;
    const struct split *usual = &typical->split;
    const char *name = "compute";
    uint64_t most_ns = excess(own->compute_ns, usual->compute_ns);
    const struct {
        const char *name;
        uint64_t ns;
    } busy[] = {{"communication", excess(own->communication_ns, usual->communication_ns)},
                {"copies", excess(own->copy_ns, usual->copy_ns)}};
    for (size_t i = 0; i < COUNT_OF(busy); i++) {
        name = busy[i].ns > most_ns ? busy[i].name : name;
        most_ns = MAX(most_ns, busy[i].ns);
    }
    const struct stall *stall = NULL;
    for (enum idle_cause cause = 0; cause < IDLE_CAUSES; cause++) {
        uint64_t ns = excess(own->idle_ns[cause], usual->idle_ns[cause]);
        if (ns <= most_ns)
            continue;
        name = idle_cause_name(cause);
        most_ns = ns;
        stall = step->longest_stall.cause == cause ? &step->longest_stall : NULL;
    }
    char *where = stall && stall->site && site_place(stall->site)->file
                      ? text_format(" %s %s", idle_cause_preposition(stall->cause),
                                    site_place(stall->site)->label)
                      : NULL;
    char *kernels =
        step->kernels > typical->kernels
            ? text_format("; %s more kernels", figure_count(step->kernels - typical->kernels).text)
            : NULL;
    char *difference = step->untimed || typical->untimed
                           ? text_format("not timed%s", kernels ? kernels : "")
                           : text_format("%s more in %s%s%s", figure_duration(most_ns).text, name,
                                         where ? where : "", kernels ? kernels : "");
    free(where);
    free(kernels);
    return difference;
}

static void slowest_print(FILE *out, const struct gpu_process *gpu)
{
    const struct gpu_step *slowest[SLOWEST_SHOWN];
    size_t count = steps_slowest(&gpu->steps, &gpu->statistics, slowest, SLOWEST_SHOWN);
    if (!count)
        return;
    terminal_line(out, "%s", "");
    terminal_line(out, "Slowest steps:");
    struct table table = {.alignment = "rrl", .indent = 2};
    table_heading(&table, "step time against_the_median_step");
    for (size_t i = 0; i < count; i++) {
        char *difference = step_difference(slowest[i], gpu->statistics.typical);
        table_cell(&table, "%" PRIu64, slowest[i]->number);
        table_cell(&table, "%s", figure_duration(step_duration_ns(slowest[i])).text);
        table_cell(&table, "%s", difference);
        free(difference);
    }
    table_print(out, &table);
}

static void every_print(FILE *out, const struct gpu_process *gpu)
{
    struct table table = {.alignment = "rlrrrrrrrr", .indent = 2};
    table_heading(&table, "step phase start time kernels compute communication copies idle memory");
    steps_each(step, &gpu->steps) {
        if (!step->start_ns || !step->number)
            continue;
        table_cell(&table, "%" PRIu64, step->number);
        table_cell(&table, "%s", step_phase_name(step->phase));
        table_cell(&table, "%.3f s",
                   ratio(excess(step->start_ns, gpu->source.origin_ns), SECOND_NS));
        table_cell(&table, "%s", figure_duration(step_duration_ns(step)).text);
        table_cell(&table, "%s", figure_count(step->kernels).text);
        const uint64_t parts_ns[] = {step->split.compute_ns, step->split.communication_ns,
                                     step->split.copy_ns, split_idle_ns(&step->split)};
        for (size_t i = 0; i < COUNT_OF(parts_ns); i++)
            table_cell(&table, "%s",
                       step->untimed || !parts_ns[i] ? "" : figure_duration(parts_ns[i]).text);
        table_cell(&table, "%s", step->memory_bytes ? figure_bytes(step->memory_bytes).text : "");
    }
    fputc('\n', out);
    table_print(out, &table);
}

static void steady_print(FILE *out, const struct gpu_summary *summary)
{
    const struct gpu_process *gpu = summary->main;
    if (gpu->statistics.count) {
        fputc('\n', out);
        terminal_line(out, "Steady steps:");
        distribution_print(out, &gpu->statistics);
    }
    if (!split_total_ns(&summary->steady))
        return;
    fputc('\n', out);
    terminal_line(out, "%s%s:",
                  summary->steady_steps ? "The mean step"
                                        : "From the first work on the GPU to the last",
                  summary->processes.count > 1 ? ", over all processes" : "");
    split_print(out, summary);
}

void steps_print(FILE *out, const struct gpu_summary *summary, bool every)
{
    const struct gpu_process *gpu = summary->main;
    const struct step_pattern *pattern = &gpu->join.pattern;
    char *whose =
        summary->processes.count > 1 ? gpu_process_label(gpu) : text_format("the program");
    if (pattern->source == STEPS_FROM_RANGES)
        terminal_line(out, "The steps of %s, from NVTX ranges such as \"%s\":", whose,
                      pattern->range);
    else if (pattern->source == STEPS_FROM_CALLS)
        terminal_line(out, "The steps of %s, found from the way that its calls repeat:", whose);
    else
        terminal_line(out,
                      "No steps: %s has no loop of several calls that makes up much of its work. "
                      "To mark steps, put an NVTX range named \"step\" around each.",
                      whose);
    free(whose);
    if (pattern->source)
        phases_print(out, gpu);
    steady_print(out, summary);
    slowest_print(out, gpu);
    if (every && pattern->source)
        every_print(out, gpu);
}

json_t *split_json(const struct split *split, double factor)
{
    json_t *causes = json_object();
    for (enum idle_cause cause = 0; cause < IDLE_CAUSES; cause++)
        json_object_set_new(causes, idle_cause_key(cause),
                            json_count(scaled(split->idle_ns[cause], factor)));
    return json_pack("{so so so so so}", "compute_ns",
                     json_count(scaled(split->compute_ns, factor)), "communication_ns",
                     json_count(scaled(split->communication_ns, factor)), "copy_ns",
                     json_count(scaled(split->copy_ns, factor)), "idle_ns",
                     json_count(scaled(split_idle_ns(split), factor)), "idle_ns_by_cause", causes);
}

static json_t *step_json(const struct gpu_process *gpu, const struct gpu_step *step)
{
    return json_pack("{so ss so so so so so}", "step", json_count(step->number), "phase",
                     step_phase_name(step->phase), "start_ns",
                     json_count(excess(step->start_ns, gpu->source.origin_ns)), "duration_ns",
                     json_count(step_duration_ns(step)), "kernels", json_count(step->kernels),
                     "memory_bytes", json_count(step->memory_bytes), "split",
                     step->untimed ? json_null() : split_json(&step->split, 1));
}

static json_t *statistics_json(const struct step_statistics *statistics)
{
    if (!statistics->count)
        return json_null();
    return json_pack("{so so so so so so so so so sf}", "count", json_count(statistics->count),
                     "kernels", json_count(statistics->typical->kernels), "mean_ns",
                     json_count(statistics->total_ns / statistics->count), "min_ns",
                     json_count(statistics->min_ns), "p25_ns", json_count(statistics->p25_ns),
                     "median_ns", json_count(statistics->median_ns), "p75_ns",
                     json_count(statistics->p75_ns), "p99_ns", json_count(statistics->p99_ns),
                     "max_ns", json_count(statistics->max_ns), "drift", statistics->drift);
}

static json_t *idle_json(const struct gpu_summary *summary)
{
    json_t *causes = json_array();
    for (enum idle_cause cause = 0; cause < IDLE_CAUSES; cause++) {
        if (!summary->steady.idle_ns[cause])
            continue;
        const struct place *place = gpu_idle_place(summary, cause);
        json_t *object = json_pack("{ss sf}", "cause", idle_cause_key(cause), "share",
                                   gpu_share(summary, summary->steady.idle_ns[cause]));
        json_array_append_new(causes, place_json(object, place ? place : &(struct place){0}));
    }
    return causes;
}

static json_t *slowest_json(const struct gpu_process *gpu)
{
    const struct gpu_step *slowest[SLOWEST_SHOWN];
    size_t count = steps_slowest(&gpu->steps, &gpu->statistics, slowest, SLOWEST_SHOWN);
    json_t *steps = json_array();
    for (size_t i = 0; i < count; i++) {
        char *difference = step_difference(slowest[i], gpu->statistics.typical);
        json_t *object = step_json(gpu, slowest[i]);
        json_object_set_new(object, "difference", json_text(difference));
        json_array_append_new(steps, object);
        free(difference);
    }
    return steps;
}

json_t *steps_json(const struct gpu_summary *summary, bool every)
{
    static const char *const SOURCES[] = {NULL, "calls", "nvtx"};
    static const struct gpu_process NO_PROCESS;
    const struct gpu_process *gpu = summary->main ? summary->main : &NO_PROCESS;
    uint64_t timed_ns = split_total_ns(&summary->steady);
    json_t *object =
        json_pack("{so so so so so so}", "found_from", json_text(SOURCES[gpu->join.pattern.source]),
                  "warm_up_steps", json_count(phase_total(gpu, PHASE_WARM_UP).steps), "steady",
                  statistics_json(&gpu->statistics), "split",
                  timed_ns ? split_json(&summary->steady, ratio(gpu_step_ns(summary), timed_ns))
                           : json_null(),
                  "idle", idle_json(summary), "slowest", slowest_json(gpu));
    if (!every)
        return object;
    json_t *steps = json_array();
    steps_each(step, &gpu->steps)
        if (step->start_ns && step->number)
            json_array_append_new(steps, step_json(gpu, step));
    json_object_set_new(object, "steps", steps);
    return object;
}
