// The GPU architectures that a file holds code for.
#pragma once

#include "analyzer/system/machine.h"

// As nvcc names them, sorted: "compute_80" is PTX, "sm_80" machine code. None if unknown.
const string_list *machine_gpu_code(struct machine *machine, const char *path);
