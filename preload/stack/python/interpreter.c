// The first object that defines CPython's functions is the interpreter. A later one is either
// overridden by it, or private to some plug-in.
#include "preload/stack/python/interpreter.h"

#include "preload/base/dynamic.h"
#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/record/journal.h"
#include "preload/stack/python/frames.h"
#include "preload/stack/python/location.h"
#include <stdio.h>
#include <string.h>

enum presence {
    PYTHON_ABSENT = 0, // or of no use to us
    PYTHON_PERMANENT,
    PYTHON_DLOPENED,
};

// Written with the link map held and the journal locked. A forked child keeps them.
static HOT_DATA _Atomic enum presence presence;
static HOT_DATA struct {
    uint32_t object;
    bool loaded_at_start;
    unsigned object_prefix;
    uintptr_t type_type;
    uintptr_t runtime;
    size_t runtime_bytes;
    const char *(*version)(void);
    int (*is_finalizing)(void);
    void *(*this_thread)(void);
    void *(*main_interpreter)(void);
    void *(*first_thread)(void *interpreter);
    const struct python_layout *_Atomic layout; // set on first use, under the journal's lock alone
} python;

// Builds whose objects are laid out differently, each by a function that only it has.
static const char *const other_builds[] = {
    "_Py_NegativeRefcount",      // debug
    "PyModule_Create2TraceRefs", // --with-trace-refs
};

void interpreter_object_added(const struct object *object)
{
    const struct link_map *map = object->map;
    if (python.object || !dynamic_function(map, "_PyEval_EvalFrameDefault"))
        return;
    python.object = object->number;
    python.loaded_at_start = object->loaded_at_start;
    python.version = dynamic_function(map, "Py_GetVersion");
    for (size_t i = 0; i < sizeof other_builds / sizeof *other_builds; i++)
        if (dynamic_function(map, other_builds[i]))
            return;
    python.object_prefix = dynamic_function(map, "_Py_DecRefShared") ? FREE_THREADED_PREFIX : 0;
    python.type_type = (uintptr_t)dynamic_variable(map, "PyType_Type", &(size_t){0});
    python.runtime = (uintptr_t)dynamic_variable(map, "_PyRuntime", &python.runtime_bytes);
    python.is_finalizing = dynamic_function(map, "Py_IsFinalizing");
    if (!python.is_finalizing)
        python.is_finalizing = dynamic_function(map, "_Py_IsFinalizing");
    python.this_thread = dynamic_function(map, "PyGILState_GetThisThreadState");
    python.main_interpreter = dynamic_function(map, "PyInterpreterState_Main");
    python.first_thread = dynamic_function(map, "PyInterpreterState_ThreadHead");
    hashes_function = dynamic_function(map, "_Py_HashBytes");
    python.layout = NULL;
    cache_forget_code();
    location_note_directory();
    if (python.type_type && python.version && python.is_finalizing && python.this_thread &&
        python.main_interpreter && python.first_thread)
        presence = object->loaded_at_start ? PYTHON_PERMANENT : PYTHON_DLOPENED;
}

void interpreter_object_removed(const struct object *object)
{
    if (object->number == python.object) {
        presence = PYTHON_ABSENT;
        python.object = 0;
    }
}

const struct link_map *interpreter_map(void)
{
    size_t count;
    for (const struct object *object = objects_all(&count); count; count--, object++)
        if (object->number == python.object)
            return object->map;
    return NULL;
}

// Needs the journal's lock: before 3.12, each call of Py_GetVersion rewrites its result.
static COLD void layout_choose(void)
{
    if (python.layout)
        return;
    const struct python_layout *layout = layout_for_version(python.version(), python.object_prefix);
    if (layout && (layout->code_version || hashes_function))
        python.layout = layout;
    else
        presence = PYTHON_ABSENT;
}

// Finalising frees the states of threads that are still running, but leaves their frames. So a
// pointer from the state is good if finalising had not begun by the time that it had been read.
static void thread_describe(struct python_thread *thread)
{
    const struct python_layout *layout = python.layout;
    uintptr_t state = layout && !python.is_finalizing() ? (uintptr_t)python.this_thread() : 0;
    if (!state)
        return;
    uintptr_t slot = thread_frame_slot(NULL, layout, state);
    if (layout->thread_cframe && python.is_finalizing())
        return;
    uintptr_t frame = reader_word(NULL, slot);
    if (!python.is_finalizing())
        *thread = (struct python_thread){layout, state, frame};
}

// Another thread may have mapped the library and not yet relocated it, or be about to unmap it.
// Once we know that this thread has frames, it stays.
static void thread_describe_held(void *thread)
{
    if (presence != PYTHON_DLOPENED ||
        !(reader_word(NULL, python.type_type + python.object_prefix + TYPE_FLAGS) & TYPE_IS_READY))
        return;
    layout_choose();
    thread_describe(thread);
}

bool interpreter_this_thread(struct python_thread *thread)
{
    enum presence seen = presence;
    if (seen == PYTHON_ABSENT)
        return false;
    thread->state = 0;
    if (seen == PYTHON_DLOPENED) {
        objects_hold(thread_describe_held, thread);
        return thread->state;
    }
    if (!python.layout && python.main_interpreter()) {
        journal_lock();
        layout_choose();
        journal_unlock();
    }
    thread_describe(thread);
    return thread->state;
}

static void first_state_read(void *state)
{
    void *interpreter = presence && !python.is_finalizing() ? python.main_interpreter() : NULL;
    *(uintptr_t *)state = interpreter ? (uintptr_t)python.first_thread(interpreter) : 0;
}

// A thread without frames does not keep the library mapped.
uintptr_t interpreter_first_state(void)
{
    uintptr_t state = 0;
    if (presence == PYTHON_PERMANENT)
        first_state_read(&state);
    else
        objects_hold(first_state_read, &state);
    return state;
}

static void runtime_describe(void *context)
{
    void *interpreter =
        presence && python.layout && !python.is_finalizing() ? python.main_interpreter() : NULL;
    if (interpreter)
        *(struct python_runtime *)context = (struct python_runtime){
            python.layout, python.runtime, python.runtime_bytes, (uintptr_t)interpreter,
            (uintptr_t)python.first_thread(interpreter)};
}

struct python_runtime interpreter_runtime(void)
{
    struct python_runtime runtime = {0};
    // This chooses the layout.
    if (!python.layout)
        interpreter_this_thread(&(struct python_thread){0});
    if (presence == PYTHON_PERMANENT)
        runtime_describe(&runtime);
    else if (presence == PYTHON_DLOPENED)
        objects_hold(runtime_describe, &runtime);
    return runtime;
}

static void version_copy(void *version)
{
    bool is_relocated = python.loaded_at_start || !linkmap_load_lock().is_held_elsewhere;
    if (!python.object || presence || !python.version || !is_relocated)
        return;
    const char *text = python.version();
    snprintf(version, PYTHON_VERSION_BYTES, "%.*s", (int)strcspn(text, " "), text);
}

bool interpreter_is_unreadable(char version[PYTHON_VERSION_BYTES])
{
    version[0] = '\0';
    interpreter_runtime();
    objects_hold(version_copy, version);
    return version[0];
}
