// A str or a bytes has a field for its hash, which Python fills in when it first needs it. So it is
// the one mark of an object's content that is quick to read and is reset when the address is
// reused.
#pragma once

#include <stdint.h>

#include "preload/stack/python/reader.h"

#define HASH_UNKNOWN UINT64_MAX

// The interpreter's _Py_HashBytes, which needs no GIL. Written with the journal locked, before any
// walk of that interpreter's frames. A forked child keeps it.
extern uint64_t (*hashes_function)(const void *data, size_t size);

// Python's hash of an object with this content. Without a reader it is also stored in the object.
uint64_t hashes_fill(struct reader *reader, uintptr_t object, uintptr_t data, uint64_t size);
