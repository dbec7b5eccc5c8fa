// The difference between two runs, as text and as JSON.
#pragma once

#include "analyzer/diff/diff.h"
#include "analyzer/render/json.h"

void diff_print(FILE *out, const struct diff *diff);
json_t *diff_json(const struct diff *diff);
