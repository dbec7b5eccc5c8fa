// A process, in words and as JSON.
#pragma once

#include "analyzer/model/process.h"
#include "analyzer/render/json.h"

// Its command line as one would type it, cut short if it is long.
char *process_command(const struct process *process);
json_t *process_json(const struct process *process);
