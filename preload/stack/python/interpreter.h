// The process's Python interpreter: finding it, and asking it what needs no GIL.
#pragma once

#include "preload/loader/objects.h"
#include "preload/stack/python/layout.h"

void interpreter_object_added(const struct object *object);
void interpreter_object_removed(const struct object *object);

// The calling thread, as Python knows it.
struct python_thread {
    const struct python_layout *layout;
    uintptr_t state;       // its PyThreadState
    uintptr_t frame;       // the innermost; 0 if it runs no Python
    uintptr_t first_state; // of all threads; to be followed with a reader only
};

// False if Python is absent, unknown or finalising, or does not know this thread.
bool interpreter_this_thread(struct python_thread *thread);
