// C++ names as people read them. The results are newly allocated.
#pragma once

// A copy of `name` if it is not mangled, or is over the limit of 16 KiB.
char *name_demangle(const char *name);
