#include "analyzer/gpu/collectives.h"

#include <string.h>

#define RUNS_MAX 200000

void collectives_add(struct collectives *collectives, const struct activity *activity,
                     const struct moment *moment)
{
    // Sends and receives involve two ranks only.
    if (strstr(activity->name, "SendRecv"))
        return;
    uint64_t name = hash_text(0, activity->name);
    uint64_t ordinal = map_get(&collectives->launched_by_name, name) + 1;
    map_set(&collectives->launched_by_name, name, ordinal);
    collectives->launched++;
    if (activity->call)
        collectives->latest_ns = activity->call->time_ns;
    if (activity->ran && moment->selected && moment->phase == PHASE_STEADY &&
        collectives->runs.count < RUNS_MAX)
        list_push(&collectives->runs,
                  (struct collective_run){hash_mix(name, ordinal), activity->ran->ran.duration_ns});
}

static void run_match(struct collective_table *table, const struct collective_run *run,
                      struct collectives *rank)
{
    uint64_t index = map_get(&table->index_of, run->key);
    if (!index) {
        list_push(&table->all, (struct matched_collective){.shortest_ns = UINT64_MAX});
        map_set(&table->index_of, run->key, index = table->all.count);
    }
    struct matched_collective *matched = &table->all.items[index - 1];
    matched->ranks++;
    matched->total_ns += run->duration_ns;
    if (run->duration_ns <= matched->shortest_ns) {
        matched->shortest_ns = run->duration_ns;
        matched->latest = rank;
    }
}

void collectives_merge(struct collectives *collectives, struct collective_table *table,
                       bool matchable)
{
    pthread_mutex_lock(&table->lock);
    table->ranks += collectives->launched != 0;
    if (matchable)
        list_each(run, &collectives->runs)
            run_match(table, run, collectives);
    pthread_mutex_unlock(&table->lock);
    list_free(&collectives->runs);
    map_free(&collectives->launched_by_name);
}

void collective_table_finish(struct collective_table *table)
{
    list_each(matched, &table->all) {
        if (matched->ranks < 2 || matched->ranks != table->ranks)
            continue;
        table->matched++;
        matched->latest->came_last++;
        matched->latest->delay_ns +=
            (matched->total_ns - matched->shortest_ns * matched->ranks) / (matched->ranks - 1);
    }
    list_free(&table->all);
    map_free(&table->index_of);
}
