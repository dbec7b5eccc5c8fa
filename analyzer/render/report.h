// A whole report, as text and as JSON.
#pragma once

#include "analyzer/checks/report.h"
#include "analyzer/render/json.h"

void report_print(FILE *out, const struct report *report);
// Parts of that.
void report_heading_print(FILE *out, const struct report *report);
void report_fix_print(FILE *out, const struct report *report);
void report_health_print(FILE *out, const struct report *report);
// What was lost or is not known, one sentence each, in a new list.
string_list report_health(const struct report *report);
json_t *report_json(const struct report *report);
