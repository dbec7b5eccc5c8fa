// Choosing what stands in for a function of the driver or of CUPTI.
#pragma once

#include <stdbool.h>

#include "preload/loader/objects.h"

// Which library's hooked function this could be; ROLE_OTHER if none.
enum object_role lookup_role(const char *symbol);
// The thunk for an exported symbol, or `real`. Needs the journal's lock.
void *lookup_wrap(const char *symbol, void *real);
