#include "analyzer/render/export/subjects.h"

#include <stdio.h>

#include "analyzer/base/path.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

// One offset serves a run's processes on a host, so that setting the clock does not part them.
static uint64_t clock_key(const struct process *process)
{
    return hash_text(hash_text(0, process->host), process->run);
}

static struct subject subject_make(const struct map *first_on_clock, const struct process *process,
                                   const struct gpu_process *gpu)
{
    const struct process *first = map_pointer(first_on_clock, clock_key(process));
    return (struct subject){process, gpu, process_rank(process),
                            first->start_realtime_ns - first->start_ns};
}

subject_list subjects_select(const struct gpu_summary *summary)
{
    struct map first_on_clock = {0};
    list_each(process, &summary->recording->processes)
        if (!map_get(&first_on_clock, clock_key(*process)))
            map_set_pointer(&first_on_clock, clock_key(*process), *process);
    subject_list subjects = {0};
    struct map taken = {0};
    list_each(gpu, &summary->processes) {
        list_push(&subjects, subject_make(&first_on_clock, gpu->source.process, gpu));
        map_set(&taken, (uintptr_t)gpu->source.process, true);
    }
    const struct gpu_filter *filter = &summary->filter;
    list_each(process, &summary->recording->processes)
        if (!map_get(&taken, (uintptr_t)*process) &&
            gpu_filter_admits_rank(filter, process_rank(*process)))
            list_push(&subjects, subject_make(&first_on_clock, *process, NULL));
    map_free(&taken);
    map_free(&first_on_clock);
    return subjects;
}

char *subject_label(const struct subject *subject)
{
    const struct process *process = subject->process;
    char rank[sizeof "rank 2147483647: "] = "";
    if (subject->rank >= 0)
        snprintf(rank, sizeof rank, "rank %d: ", subject->rank);
    return text_format("%s%s (%s, pid %u)", rank, path_base(process->executable), process->host,
                       process->pid);
}
