// Findings and fixes, as text and as JSON.
#pragma once

#include "analyzer/checks/finding.h"
#include "analyzer/render/json.h"

// What to type, or for a notebook what to put in its kernel.json.
string_list fix_lines(const struct fix *fix);
// Each is followed by an empty line.
void findings_print(FILE *out, const finding_list *findings);
void fix_print_lines(FILE *out, const struct fix *fix, int indent);

json_t *findings_json(const finding_list *findings);
json_t *fix_json(const struct fix *fix); // null for NULL
