// Which machine answers for each process, and sealing what those machines answered.
#pragma once

#include "analyzer/model/recording.h"

// Sets every process's `machine`.
void machines_assign(struct recording *recording);
// The name of a new seal file.
char *machine_seal_name(const struct machine *machine);
// Stores in the trace's directory what has been asked of this machine about unsealed runs.
bool machines_seal(struct recording *recording, struct error *err);
