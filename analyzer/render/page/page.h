// A report as one HTML file that needs nothing else. web/ holds what runs in the browser, and
// web/data.d.ts describes what this folder gives it.
#pragma once

#include <stdio.h>

#include "analyzer/checks/report.h"

// The report must be of a trace.
void page_write(FILE *out, const struct report *report);
