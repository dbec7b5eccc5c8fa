#include "analyzer/gpu/collectives.h"

#include <string.h>

#define RUNS_MAX 200000

uint64_t collectives_count(struct collectives *collectives, const char *name, uint64_t count)
{
    // Sends and receives involve two ranks only.
    if (strstr(name, "SendRecv"))
        return 0;
    uint64_t key = hash_text(0, name);
    uint64_t ordinal = map_get(&collectives->launched_by_name, key) + count;
    map_set(&collectives->launched_by_name, key, ordinal);
    collectives->launched += count;
    return hash_mix(key, ordinal);
}

void collectives_add(struct collectives *collectives, const struct activity *activity,
                     const struct moment *moment)
{
    uint64_t key = collectives_count(collectives, activity->name, 1);
    if (!key)
        return;
    if (activity->call)
        collectives->latest_ns = activity->call->time_ns;
    if (activity->ran && moment->selected && moment->phase == PHASE_STEADY &&
        collectives->runs.count < RUNS_MAX)
        list_push(&collectives->runs, (struct collective_run){key, activity->ran->ran.duration_ns});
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
        uint64_t delay_ns =
            (matched->total_ns - matched->shortest_ns * matched->ranks) / (matched->ranks - 1);
        matched->latest->delay_ns += delay_ns;
        if (delay_ns > matched->latest->longest_delay_ns)
            matched->latest->longest_delay_ns = delay_ns;
    }
    list_free(&table->all);
    map_free(&table->index_of);
}
