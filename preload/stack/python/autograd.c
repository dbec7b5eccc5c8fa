// A name alone does not make a thread the engine's: one that starts during a backward pass, as
// NCCL's may, inherits it. The engine's threads also have a Python thread state, and a pass to
// work on. PyTorch numbers its passes, so the search for the caller is made once for each.
#include "preload/stack/python/autograd.h"

#include <sys/prctl.h>

#include "preload/base/dynamic.h"
#include "preload/base/hot.h"
#include "preload/base/thread.h"
#include "preload/record/journal.h"
#include "preload/stack/python/forward.h"
#include "preload/stack/python/location.h"
#include "preload/stack/python/numbers.h"

#define ENGINE_THREAD_PREFIX "pt_autograd_"
#define THREAD_NAME_BYTES 16
// int torch::autograd::get_current_graph_task_id(), which is negative outside a pass.
#define CURRENT_PASS_SYMBOL "_ZN5torch8autograd25get_current_graph_task_idEv"
// A list that changes while it is read may seem to have no end.
#define MAX_THREADS 4096

// The functions that call the engine.
static const struct {
    const char *file_ending;
    const char *function;
} entry_points[] = {
    {"/torch/autograd/graph.py", "_engine_run_backward"},
    {"/torch/autograd/__init__.py", "backward"},
    {"/torch/autograd/__init__.py", "grad"},
    {"/schedules.py", "custom_backward"}, // Megatron's pipelines
};

// Written with the link map held and the journal locked. A forked child keeps them.
static uint32_t torch_object;
static HOT_DATA int (*_Atomic current_pass)(void);

void autograd_object_added(const struct object *object)
{
    int (*function)(void) = dynamic_function(object->map, CURRENT_PASS_SYMBOL);
    if (function && !current_pass) {
        current_pass = function;
        torch_object = object->number;
    }
}

void autograd_object_removed(const struct object *object)
{
    if (object->number == torch_object)
        current_pass = NULL;
}

static bool is_known_engine_thread(uintptr_t state)
{
    return cache_get(cache_key(ASK_ENGINE_THREAD, state), &(uint32_t){0});
}

static COLD bool has_engine_name(void)
{
    char name[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, name);
    return strncmp(name, ENGINE_THREAD_PREFIX, strlen(ENGINE_THREAD_PREFIX)) == 0;
}

static bool is_entry_point(const struct location *source)
{
    size_t length = strlen(source->file);
    for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++) {
        size_t ending = strlen(entry_points[i].file_ending);
        if (strcmp(source->function, entry_points[i].function) == 0 && length >= ending &&
            strcmp(source->file + length - ending, entry_points[i].file_ending) == 0)
            return true;
    }
    return false;
}

static bool starts_backward(const struct walk *walk, const struct position *position)
{
    uint64_t key = cache_code_key(ASK_STARTS_BACKWARD, position->stamp);
    uint32_t starts;
    if (cache_get(key, &starts))
        return starts;
    const struct location *source = location_of(walk, position);
    if (reader_take_failure(walk->reader))
        return false;
    starts = source && is_entry_point(source);
    cache_put(key, starts);
    return starts;
}

// The stack from its innermost entry point, if that is among the first `reach` frames.
static uint32_t waiting_stack(struct walk walk, unsigned reach)
{
    struct position position;
    for (struct walk before = walk; reach-- && walk_next(&walk, &position); before = walk) {
        if (reader_take_failure(walk.reader))
            break;
        if (starts_backward(&walk, &position))
            return numbers_for_stack(before, 0);
    }
    return 0;
}

// False if no thread waits. `caller` is 0 if several do, at different places.
static bool waiters_search(struct reader *reader, const struct python_thread *thread,
                           uintptr_t state, unsigned reach, uint32_t *caller)
{
    bool found = false;
    for (unsigned count = 0; state && count < MAX_THREADS;
         count++, state = reader_word(reader, state + THREAD_NEXT)) {
        // Under checkpointing the engine's threads call backward() themselves.
        if (state == thread->state || is_known_engine_thread(state))
            continue;
        uintptr_t frame = reader_word(reader, thread_frame_slot(reader, thread->layout, state));
        reader_take_failure(reader);
        struct walk walk = {.reader = reader, .layout = thread->layout, .frame = frame};
        uint32_t stack = waiting_stack(walk, reach);
        if (stack)
            *caller = !found || stack == *caller ? stack : 0;
        found |= stack != 0;
    }
    return found;
}

static COLD uint32_t caller_search(const struct python_thread *thread)
{
    uint32_t caller = 0;
    uintptr_t first_state = interpreter_first_state();
    journal_lock();
    struct reader *reader = reader_open(0);
    if (reader) {
        // The caller runs the CPU's part of the pass, so it may be inside a hook of its own.
        if (!waiters_search(reader, thread, first_state, 1, &caller))
            waiters_search(reader, thread, first_state, FRAMES_MAX_DEPTH, &caller);
        reader_close(reader);
        journal_flush();
    }
    journal_unlock();
    return caller;
}

uint32_t autograd_caller(const struct python_thread *thread)
{
    int (*pass_number)(void) = current_pass;
    // Older versions of PyTorch do not name their threads. Having no frames gives them away.
    bool is_suspect = pass_number && !thread->frame;
    if (thread_state.outside_autograd && !is_suspect)
        return 0;
    bool known = is_known_engine_thread(thread->state);
    if (!known && !is_suspect && !has_engine_name()) {
        thread_state.outside_autograd = true;
        return 0;
    }
    int pass = pass_number ? pass_number() : 0;
    if (pass < 0)
        return 0;
    thread_state.outside_autograd = false;
    if (!known)
        cache_put(cache_key(ASK_ENGINE_THREAD, thread->state), true);
    if (!pass_number)
        return caller_search(thread);
    uint32_t caller = forward_origin();
    if (caller)
        return caller;
    uint64_t key = cache_key(ASK_BACKWARD_CALLER, (uint64_t)pass);
    if (!cache_get(key, &caller)) {
        caller = caller_search(thread);
        cache_put(key, caller);
    }
    return caller;
}
