// What the GPU's figures do not cover, why, and how to get the rest.
#pragma once

#include "analyzer/gpu/summary.h"

// A sentence each.
string_list gpu_caveats(const struct gpu_summary *summary);
