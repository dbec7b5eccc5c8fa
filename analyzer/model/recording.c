#include "analyzer/model/recording.h"

#include "analyzer/base/text.h"
#include "analyzer/model/images.h"
#include "analyzer/model/machines.h"
#include "analyzer/model/missing.h"
#include "analyzer/model/starts.h"
#include "format/files.h"

// For <image>.<number><suffix>.
static void marker_apply(struct recording *recording, const char *file, const char *suffix)
{
    char *image = text_copy(file, strlen(file) - strlen(suffix));
    char *dot = strrchr(image, '.');
    int number = dot ? (int)strtol(dot + 1, NULL, 10) : 0;
    if (dot)
        *dot = '\0';
    bool has_stopped = text_equal(suffix, SUFFIX_STOPPED);
    if (has_stopped && size_limit_name(number))
        damage_note(&recording->damage, 1, "recording of %s stopped early, to stay within %s",
                    image, size_limit_name(number));
    else if (has_stopped)
        damage_note(&recording->damage, 1, "recording of %s stopped early: %s", image,
                    strerror(number));
    list_each(process, &recording->processes)
        if (text_equal((*process)->image, image))
            *(has_stopped ? &(*process)->stopped_errno : &(*process)->trimmed_for) = number;
    free(image);
}

// The images that have had one pid on one host in one run.
struct pid_history {
    LIST(struct process *) images;
};

static struct pid_history *history_of(struct map *table, const struct process *relative,
                                      uint32_t pid)
{
    uint64_t key = hash_text(hash_text(pid, relative->run), relative->host);
    if (!map_get(table, key))
        map_set_pointer(table, key, NEW(struct pid_history));
    return map_pointer(table, key);
}

static struct process *history_at(const struct pid_history *history, uint64_t time_ns)
{
    for (size_t i = history->images.count; i; i--)
        if (history->images.items[i - 1]->start_ns <= time_ns)
            return history->images.items[i - 1];
    return NULL;
}

static void child_ends_apply(struct map *table, const struct process *parent)
{
    list_each(end, &parent->child_ends) {
        struct process *child = history_at(history_of(table, parent, end->pid), end->time_ns);
        if (child && child->ending == ENDING_UNKNOWN) {
            process_set_wait_status(child, end->wait_status);
            child->end_ns = end->time_ns;
        }
    }
}

// A pid is reused only after its owner ends; an exec keeps the pid and the parent.
static void execs_link(const struct pid_history *history)
{
    for (size_t i = 1; i < history->images.count; i++) {
        struct process *earlier = history->images.items[i - 1];
        struct process *later = history->images.items[i];
        if (!later->pid || later->forked || earlier->ending != ENDING_UNKNOWN ||
            earlier->parent_pid != later->parent_pid)
            continue;
        earlier->ending = ENDING_EXEC;
        earlier->end_ns = later->start_ns;
        earlier->successor = later;
        later->predecessor = earlier;
    }
}

static void processes_relate(struct recording *recording)
{
    struct map table = {0};
    list_each(item, &recording->processes) {
        struct process *process = *item;
        // Only an earlier image can be the parent, so parents never form a cycle.
        process->parent =
            history_at(history_of(&table, process, process->parent_pid), process->start_ns);
        struct pid_history *history = history_of(&table, process, process->pid);
        list_push(&history->images, process);
    }
    list_each(parent, &recording->processes)
        child_ends_apply(&table, *parent);
    for (size_t i = 0; i < table.capacity; i++) {
        struct pid_history *history = (struct pid_history *)table.slots[i].value;
        if (history) {
            execs_link(history);
            list_free(&history->images);
        }
    }
    map_free_values(&table);
}

static int start_compare(const void *a, const void *b)
{
    const struct process *first = *(struct process *const *)a;
    const struct process *second = *(struct process *const *)b;
    int order = ORDER_OF(first->start_realtime_ns, second->start_realtime_ns);
    return order ? order : strcmp(first->image, second->image);
}

bool recording_has_rerun_of(const struct recording *recording, const struct process *process)
{
    list_each(run, &recording->runs)
        if (text_equal((*run)->repeats, process->run))
            return true;
    return false;
}

const struct run *recording_run_of(const struct recording *recording, const struct process *process)
{
    list_each(run, &recording->runs)
        if (text_equal((*run)->command.run, process->run))
            return *run;
    return NULL;
}

bool recording_read(struct recording *recording, struct error *err)
{
    images_read(recording);
    list_each(file, &recording->trace.files) {
        if (text_ends_with(*file, SUFFIX_STOPPED))
            marker_apply(recording, *file, SUFFIX_STOPPED);
        else if (text_ends_with(*file, SUFFIX_TRIMMED))
            marker_apply(recording, *file, SUFFIX_TRIMMED);
    }
    missing_files_note(recording);
    starts_add(recording);
    runs_read(recording);
    list_sort(&recording->processes, start_compare);
    processes_relate(recording);
    runs_apply_endings(recording);
    // Where no traced parent saw the status, the process's own last record tells.
    list_each(item, &recording->processes) {
        struct process *process = *item;
        if (process->crash && process->ending == ENDING_UNKNOWN) {
            process_set_wait_status(process, process->crash->signal);
            process->end_ns = process->crash->time_ns;
        }
    }
    if (recording->trace.is_cut_short)
        damage_note(&recording->damage, 1, "the packed file is cut short");
    machines_assign(recording);
    starts_set_aside(recording);
    job_worlds_check(recording->processes.items, recording->processes.count);
    if (recording->processes.count)
        return true;
    const string_list *notes = &recording->damage.notes;
    return error_set(err, "%s holds no readable process: %s", recording->trace.path,
                     notes->count ? notes->items[notes->count - 1]
                                  : "it has no *" SUFFIX_JOURNAL " file");
}
