// The cores that this program may use.
#pragma once

#include <sched.h>
#include <stddef.h>

static inline size_t cores_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}
