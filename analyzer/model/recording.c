#include "analyzer/model/recording.h"

#include <uthash.h>

#include "analyzer/base/text.h"
#include "analyzer/model/journal.h"
#include "analyzer/model/machines.h"
#include "analyzer/trace/frames.h"

#define FORK_MAX_DEPTH 256

struct journal_read {
    struct recording *recording;
    struct process *process;
    const char *file;
    uint64_t frame_limit;
    unsigned depth;    // 0 for the process's own journal, 1 for its parent's, ...
    uint64_t start_ns; // of the image that wrote the file; 0 until its first record
};

static bool journal_read(struct journal_read *read, struct error *err);

static void inheritance_read(const struct journal_read *read, const struct fork_origin *origin)
{
    struct journal_read parent = {.recording = read->recording,
                                  .process = read->process,
                                  .file = text_format("%s" SUFFIX_JOURNAL, origin->image),
                                  .frame_limit = origin->frames,
                                  .depth = read->depth + 1};
    struct error err = {0};
    if (parent.depth > FORK_MAX_DEPTH)
        error_set(&err, "it is more than %d forks deep", FORK_MAX_DEPTH);
    else if (strchr(origin->image, '/'))
        error_set(&err, "its parent's name is not a file name");
    else if (origin->frames)
        journal_read(&parent, &err);
    if (err.message)
        damage_note(&read->recording->damage, 1, "what %s had before its fork is unknown: %s",
                    read->process->image, err.message);
    free(err.message);
    free((char *)parent.file);
    read->process->forked = true;
    read->process->inherited_steps = read->process->steps.count;
}

static bool record_apply(struct journal_read *read, uint64_t kind, struct cursor *in)
{
    if (read->start_ns)
        return journal_decode(read->process, kind, in, read->start_ns, read->depth > 0);
    struct process ancestor = {0};
    struct process *writer = read->depth ? &ancestor : read->process;
    struct fork_origin origin;
    if (kind != RECORD_IMAGE || !journal_decode_image(writer, in, &origin))
        return false;
    read->start_ns = writer->start_ns;
    if (origin.image)
        inheritance_read(read, &origin);
    return true;
}

static bool journal_read(struct journal_read *read, struct error *err)
{
    struct frames frames = {0};
    bool opened = frames_open(&frames, &read->recording->trace, read->file, err);
    struct frame_header header;
    for (struct cursor content; opened && frames_next(&frames, &header, &content);) {
        if (header.sequence > read->frame_limit)
            break;
        if (header.content != FRAME_RECORDS)
            continue;
        uint64_t kind;
        for (struct cursor in; !content.failed && cursor_record(&content, &kind, &in);)
            content.failed = !record_apply(read, kind, &in);
        if (content.failed)
            frames.skipped_bytes += header.packed_size;
    }
    if (frames.newer_version)
        error_set(err,
                  "%s has trace format version %u, and this gputrace reads up to %d: upgrade it",
                  read->file, frames.newer_version, FORMAT_VERSION);
    else if (opened && !read->start_ns)
        error_set(err, "%s %s", read->file,
                  frames.bytes.size ? "is damaged at its start, or was not written by gputrace"
                                    : "is empty");
    else if (opened)
        frames_note_damage(&frames, &read->recording->damage);
    frames_deinit(&frames);
    return read->start_ns != 0;
}

static void stop_note(struct recording *recording, const char *file)
{
    char *image = text_copy(file, strlen(file) - strlen(SUFFIX_STOPPED));
    char *dot = strrchr(image, '.');
    int error = dot ? (int)strtol(dot + 1, NULL, 10) : 0;
    if (dot)
        *dot = '\0';
    damage_note(&recording->damage, 1, "recording of %s stopped early: %s", image, strerror(error));
    list_each(process, &recording->processes)
        if (text_equal((*process)->image, image))
            (*process)->stopped_errno = error;
    free(image);
}

// The images that have had one pid on one host in one run.
struct pid_history {
    char *key;
    LIST(struct process *) images;
    UT_hash_handle hh;
};

static struct pid_history *history_of(struct pid_history **table, const struct process *relative,
                                      uint32_t pid)
{
    char *key = text_format("%u %s %s", pid, relative->run, relative->host);
    struct pid_history *history;
    HASH_FIND_STR(*table, key, history);
    if (history) {
        free(key);
        return history;
    }
    history = NEW(struct pid_history);
    history->key = key;
    HASH_ADD_KEYPTR(hh, *table, key, strlen(key), history);
    return history;
}

static struct process *history_at(const struct pid_history *history, uint64_t time_ns)
{
    for (size_t i = history->images.count; i; i--)
        if (history->images.items[i - 1]->start_ns <= time_ns)
            return history->images.items[i - 1];
    return NULL;
}

static void child_ends_apply(struct pid_history **table, const struct process *parent)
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
        if (later->forked || earlier->ending != ENDING_UNKNOWN ||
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
    struct pid_history *table = NULL;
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
    for (const struct pid_history *history = table; history; history = history->hh.next)
        execs_link(history);
}

static int start_compare(const void *a, const void *b)
{
    const struct process *first = *(struct process *const *)a;
    const struct process *second = *(struct process *const *)b;
    int order = ORDER_OF(first->start_realtime_ns, second->start_realtime_ns);
    return order ? order : strcmp(first->image, second->image);
}

bool recording_open(const char *path, struct recording *recording, struct error *err)
{
    *recording = (struct recording){0};
    if (!trace_open(path, &recording->trace, err))
        return false;
    list_each(file, &recording->trace.files) {
        if (!text_ends_with(*file, SUFFIX_JOURNAL))
            continue;
        struct process *process = NEW(struct process);
        process->image = text_copy(*file, strlen(*file) - strlen(SUFFIX_JOURNAL));
        struct journal_read read = {recording, process, *file, UINT64_MAX, 0, 0};
        if (journal_read(&read, err))
            list_push(&recording->processes, process);
        else
            damage_note(&recording->damage, 1, "%s", err->message);
    }
    list_each(file, &recording->trace.files)
        if (text_ends_with(*file, SUFFIX_STOPPED))
            stop_note(recording, *file);
    list_sort(&recording->processes, start_compare);
    processes_relate(recording);
    machines_assign(recording);
    if (recording->processes.count)
        return true;
    const string_list *notes = &recording->damage.notes;
    return error_set(err, "%s holds no readable process: %s", recording->trace.path,
                     notes->count ? notes->items[notes->count - 1]
                                  : "it has no *" SUFFIX_JOURNAL " file");
}
