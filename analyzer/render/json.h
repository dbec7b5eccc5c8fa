// Helpers for JSON output.
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "analyzer/base/list.h"

// null for NULL. JSON cannot hold invalid UTF-8, so those bytes are written as \xNN.
json_t *json_text(const char *text);
json_t *json_texts(const string_list *texts);
json_t *json_count(uint64_t count);
// Prints the document and releases it.
void json_print(FILE *out, json_t *document);
