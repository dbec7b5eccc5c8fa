// A short report, to paste into a bug tracker.
#pragma once

#include <stdio.h>

#include "analyzer/checks/report.h"

void markdown_print(FILE *out, const struct report *report);
