// Findings and fixes, as text and as JSON.
#pragma once

#include "analyzer/checks/finding.h"
#include "analyzer/render/json.h"

// Each is followed by an empty line.
void findings_print(FILE *out, const finding_list *findings);
void fix_print_lines(FILE *out, const struct fix *fix, int indent);

json_t *findings_json(const finding_list *findings);
json_t *fix_json(const struct fix *fix); // null for NULL
