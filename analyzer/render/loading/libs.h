// What a process loaded, and by which rule.
#pragma once

#include "analyzer/loader/linker.h"
#include "analyzer/render/json.h"

void libs_print(FILE *out, const struct linker *linker, bool as_tree);
json_t *libs_json(const struct linker *linker);
