// PyTorch's operators and their shapes, from a RecordFunction callback. It is added at the first
// launch, so only a process that runs kernels has it, and switched by the threads that launch.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "preload/base/dynamic.h"
#include "preload/base/hot.h"
#include "preload/base/linkmap.h"
#include "preload/core/objects.h"
#include "preload/core/source.h"
#include "preload/record/general.h"
#include "preload/record/settings.h"
#include "preload/sources/torch/callback_lock.h"
#include "preload/sources/torch/formulas.h"
#include "preload/sources/torch/schedule.h"

#define SOURCE_NAME "PyTorch's operators"
#define ONLY_CUBLAS ", so only its calls to cuBLAS have shapes"
// The form of a callback cannot be proved before it is used, so later releases are left alone.
// The version is in the two highest bytes of aoti_torch_abi_version, which old releases lack.
#define NEWEST_RELEASE (2 << 8 | 16)
#define NEWEST_RELEASE_NAME "2.16"
#define VERSION_SHIFT 48
// With this many tries and launches, and still no proof, the layout is unknown.
#define TRIES_MAX 500
#define LAUNCHES_UNPROVEN_MAX 1000
// So many launches after a window opens, they may still be those of an operator that began before.
#define LAUNCHES_OF_ONE_OPERATOR 16

// at::RecordFunctionCallback. Its `start` returns a std::unique_ptr, through a hidden pointer that
// is its first argument on x86-64 only.
struct callback {
    void *(*start)(void **context, const void *call);
    void (*end)(const void *call, void *context);
    double probability;
    bool scopes[10]; // the first is that of operators
    bool needs_inputs, needs_outputs, needs_ids;
};

struct library {
    uint64_t (*add)(struct callback callback);
    void (*remove)(uint64_t handle);
    void (*enable)(uint64_t handle);
    void (*disable)(uint64_t handle);
    const char *(*name)(const void *call);
    size_t (*input_count)(const void *call);
    uint64_t (*version)(void); // may be NULL
    const void *tensor_vtable;
    bool has_symbolic_flags; // as releases from 2.1 do
};

enum state {
    STATE_ABSENT = 0,
    STATE_LOADED,
    STATE_ADDED,
    STATE_ENDED,
};

// Written with the link map held and the journal locked, before the state is STATE_LOADED.
static struct library torch;
static uint32_t torch_object, c10_object;
// A forked child ends it.
static _Atomic enum state state;
// Guarded by `is_busy`. A launch that finds that set is passed over.
static atomic_flag is_busy;
static struct schedule schedule;
static uint64_t handle;
static bool is_enabled;
static uint64_t followed_in_row;

// What a collective or an extension launches is not the work of the operator around it.
static bool is_foreign(const char *name)
{
    return strncmp(name, "aten::", strlen("aten::")) != 0 && strstr(name, "::");
}

static void *operator_start(void **context, const void *call)
{
    *context = NULL;
    const char *name = state == STATE_ADDED ? torch.name(call) : NULL;
    const struct formula *formula = name ? formula_find(name) : NULL;
    struct operation operation = {0};
    if (formula && !layout_is_proven())
        layout_try(call, torch.input_count(call));
    else if (formula && formula_apply(formula, call_inputs(call), &operation))
        operation_begin(call, &operation, false);
    else if (name && operation_is_open() && (formula || is_foreign(name)))
        operation_begin(call, &(struct operation){0}, false);
    return context;
}

static void operator_end(const void *call, void *context)
{
    (void)context;
    operation_end(call);
}

static void operators_end(void)
{
    state = STATE_ENDED;
}

// NULL if there is none.
static const char *obstacle_find(void)
{
#ifdef __x86_64__
    if (!torch.remove || !torch.enable || !torch.disable || !torch.name || !torch.input_count ||
        !torch.tensor_vtable || !torch.has_symbolic_flags)
        return "this release lacks functions that 2.1 has" ONLY_CUBLAS;
    if (torch.version && torch.version() >> VERSION_SHIFT > NEWEST_RELEASE)
        return "this release is newer than " NEWEST_RELEASE_NAME ONLY_CUBLAS;
    return NULL;
#else
    return "on this processor, only calls to cuBLAS have shapes";
#endif
}

// A fork must not find the list of callbacks half changed, and the first use of its thread-local
// part takes the loader's lock.
static COLD bool switching_begin(void)
{
    struct load_lock lock = linkmap_load_lock();
    return !lock.is_held_here && !lock.is_held_elsewhere && linkmap_enter();
}

// Gives an obstacle, or NULL.
static const char *callback_register(void)
{
    formulas_init();
    values_init(torch.tensor_vtable);
    state = STATE_ADDED;
    handle = torch.add((struct callback){operator_start, operator_end, .probability = 1,
                                         .scopes = {true}, .needs_inputs = true});
    if (!callback_lock_find(operator_start)) {
        torch.remove(handle);
        return "this release keeps its callbacks in an unknown way" ONLY_CUBLAS;
    }
    is_enabled = true;
    // PyTorch's list of callbacks exists by now, so this runs before it is destroyed.
    atexit(operators_end);
    return NULL;
}

static COLD void callback_add(void)
{
    if (!switching_begin())
        return;
    const char *obstacle = obstacle_find() ?: callback_register();
    linkmap_leave();
    if (obstacle) {
        operators_end();
        general_limit(SOURCE_NAME, obstacle);
    }
}

static void callback_switch(bool is_wanted)
{
    if (is_wanted == is_enabled || !switching_begin())
        return;
    (is_wanted ? torch.enable : torch.disable)(handle);
    is_enabled = is_wanted;
    linkmap_leave();
}

static void schedule_follow(const struct event_launch *launch, bool is_new)
{
    bool is_proven = layout_is_proven();
    bool is_wanted = schedule_next(&schedule, launch, is_enabled && is_proven, is_new);
    bool gives_up =
        !is_proven && layout_tries() >= TRIES_MAX && schedule.launches >= LAUNCHES_UNPROVEN_MAX;
    callback_switch(!gives_up && (is_wanted || settings.shapes == SHAPES_ALL));
    if (gives_up && !is_enabled) {
        operators_end();
        general_limit(SOURCE_NAME,
                      "this release lays out its tensors in an unknown way" ONLY_CUBLAS);
    }
}

static HOT bool launch_watch(const struct event_launch *launch, bool is_new)
{
    if (state == STATE_ENDED || atomic_flag_test_and_set(&is_busy))
        return false;
    followed_in_row = is_enabled && layout_is_proven() ? followed_in_row + 1 : 0;
    bool was_followed = followed_in_row > LAUNCHES_OF_ONE_OPERATOR;
    if (state == STATE_LOADED)
        callback_add();
    if (state == STATE_ADDED)
        schedule_follow(launch, is_new);
    atomic_flag_clear_explicit(&is_busy, memory_order_release);
    return was_followed;
}

static bool has_soname(const struct object *object, const char *soname)
{
    const char *own = dynamic_string(object->map, DT_SONAME);
    return own && strcmp(own, soname) == 0;
}

static void object_added(const struct object *object)
{
    const struct link_map *map = object->map;
    if (state > STATE_LOADED || object->namespace)
        return;
    if (has_soname(object, "libc10.so") && !torch.tensor_vtable) {
        torch.tensor_vtable = dynamic_variable(map, "_ZTVN3c1010TensorImplE", &(size_t){0});
        torch.has_symbolic_flags = dynamic_function(map, "_ZNK3c107SymBool10guard_boolEPKcl");
        c10_object = object->number;
    } else if (has_soname(object, "libtorch_cpu.so") && !torch.add) {
        torch.add = dynamic_function(map, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
        torch.remove = dynamic_function(map, "_ZN2at14removeCallbackEm");
        torch.enable = dynamic_function(map, "_ZN2at16reenableCallbackEm");
        torch.disable = dynamic_function(map, "_ZN2at15disableCallbackEm");
        torch.name = dynamic_function(map, "_ZNK2at14RecordFunction4nameEv");
        torch.input_count = dynamic_function(map, "_ZNK2at14RecordFunction10num_inputsEv");
        torch.version = dynamic_function(map, "aoti_torch_abi_version");
        torch_object = object->number;
        callback_lock_expect(object);
    }
    if (torch.add && c10_object) {
        state = STATE_LOADED;
        operation_watcher = settings.shapes == SHAPES_OFF ? NULL : launch_watch;
    }
}

static void object_removed(const struct object *object)
{
    if (object->number != torch_object && object->number != c10_object)
        return;
    operators_end();
    callback_lock_expect(NULL);
}

static void operators_after_fork(void)
{
    if (state == STATE_ADDED)
        operators_end();
}

SOURCE(operators_source) = {.after_fork = operators_after_fork,
                            .object_added = object_added,
                            .object_removed = object_removed};
