// The diagnosis of library loading in a trace, or in a running process.
#pragma once

#include "analyzer/checks/report.h"

void check_loading(struct report *report, const struct recording *recording);
