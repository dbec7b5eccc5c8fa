// A stack that was seen before costs one walk, which hashes it, and one look-up. Only a new one
// takes the journal's lock, to have its names and lines read.
#include "preload/stack/python.h"

#include "preload/core/source.h"
#include "preload/record/journal.h"
#include "preload/stack/python/autograd.h"
#include "preload/stack/python/forward.h"
#include "preload/stack/python/numbers.h"

static void python_object_added(const struct object *object)
{
    interpreter_object_added(object);
    autograd_object_added(object);
    forward_object_added(object);
}

static void python_object_removed(const struct object *object)
{
    interpreter_object_removed(object);
    autograd_object_removed(object);
    forward_object_removed(object);
}

SOURCE(python_source) = {.object_added = python_object_added,
                         .object_removed = python_object_removed};

FRAMES_INLINE uint64_t frames_key(const struct python_layout *layout, uintptr_t frame,
                                  struct trail *trail, uint64_t key)
{
    struct walk walk = {.layout = layout, .frame = frame, .trail = trail};
    for (struct position position; walk_next(&walk, &position);)
        key = cache_key(key, position.stamp);
    trail_end(trail, walk.depth);
    return cache_key(key, walk.frame != 0);
}

// Unrolled, the loop gives each version a walk of its own, with constant offsets.
static __attribute__((hot, noinline)) uint64_t stack_key(const struct python_thread *thread,
                                                         uint32_t caller)
{
    struct trail *trail = trail_fetch();
    uint64_t key = cache_code_key(ASK_STACK, caller);
#pragma GCC unroll 16
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (python_layouts[i].minor == thread->layout->minor &&
            python_layouts[i].object_prefix == thread->layout->object_prefix)
            key = frames_key(&python_layouts[i], thread->frame, trail, key);
    return key;
}

uint64_t python_stack_key(void)
{
    struct python_thread thread;
    if (!interpreter_this_thread(&thread))
        return 0;
    uint32_t caller = autograd_caller(&thread);
    return thread.frame ? stack_key(&thread, caller) : caller;
}

uint32_t python_stack_record(void)
{
    struct python_thread thread;
    if (!interpreter_this_thread(&thread))
        return 0;
    uint32_t caller = autograd_caller(&thread);
    if (!thread.frame)
        return caller;
    uint64_t key = stack_key(&thread, caller);
    uint32_t number;
    if (cache_get(key, &number))
        return number;
    journal_lock();
    number =
        numbers_for_stack((struct walk){.layout = thread.layout, .frame = thread.frame}, caller);
    journal_flush();
    journal_unlock();
    cache_put(key, number);
    return number;
}
